"""Naming the program that makes a render differ: Helm, Kustomize, Argo CD or Kubernetes.

The lab goes from the new programs back to the old ones, one program at a time. What differs between
two such steps is caused by the program that was replaced.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from .._model import application
from .._model.comparison import AppChange, ResourceChange
from .._model.findings import Note
from .._model.keys import AppKey
from .._model.objects import Object, dig
from .._model.record import Record
from .._model.settings import Settings
from .._tools import catalog


@dataclass(frozen=True)
class Program:
    name: str
    old: str
    new: str


def replaced_programs(old: Record, new: Record) -> list[Program]:
    """Return those that bear on a render. The last is the one that the user has upgraded."""
    programs = [
        Program(name, old.tools[name], new.tools[name])
        for name in ("Helm", "Kustomize", "Kubernetes")
        if old.tools[name] != new.tools[name]
    ]
    if old.tools["Kubernetes"] == new.tools["Kubernetes"]:
        programs.append(Program("Argo CD", old.argocd_version, new.argocd_version))
    return programs


def with_old(program: Program, settings: Settings, old: Record) -> Settings:
    """Return the settings with the Helm or the Kustomize of the old Argo CD."""
    helm, kustomize = catalog.bundled_with(old.argocd_version)
    if program.name == "Helm":
        return replace(settings, helm=helm, is_experiment=True)
    return replace(settings, kustomize=kustomize, is_experiment=True)


@dataclass(frozen=True)
class Step:
    """What replacing one program does."""

    program: Program
    apps: Mapping[AppKey, AppChange]
    broken: Collection[AppKey]  # the apps that no longer render


def with_causes(app: AppChange, steps: Sequence[Step], manifest: Object) -> AppChange:
    """Return the change with the cause of each resource's difference, and a note on each cause."""
    if not app.is_compared:
        breaking = [step.program for step in steps if app.key in step.broken]
        is_broken = bool(app.findings and breaking)
        notes = [_note(breaking[0], "makes its render fail", manifest)] if is_broken else []
        return replace(app, notes=(*notes, *app.notes))
    changes = {step.program: step.apps[app.key] for step in steps if app.key in step.apps}
    if not all(change.is_compared for change in changes.values()):
        return app  # the programs of two versions do not work together, which tells nothing

    def causes_of(resource: ResourceChange) -> tuple[str, ...]:
        return tuple(
            program.name
            for program, change in changes.items()
            if any(item.key == resource.key for item in change.resources)
        )

    resources = tuple(
        replace(resource, caused_by=causes_of(resource)) for resource in app.resources
    )
    named = {name for resource in resources for name in resource.caused_by}
    notes = [_note(e, "makes its render differ", manifest) for e in changes if e.name in named]
    return replace(app, resources=resources, notes=(*notes, *app.notes))


def _note(program: Program, effect: str, app: Object) -> Note:
    message = f"{program.name} {effect}: it goes from {program.old} to {program.new}."
    pins = (dig(source, "helm", "version") for source in application.sources(app.get("spec", {})))
    if program.name == "Helm" and (pin := next(filter(None, pins), None)):
        message += f" `helm.version: {pin}` does not keep the old Helm."
    return Note(None, message)
