"""`argocd-lab upgrade`."""

from argparse import Namespace
from dataclasses import replace

from .._apps import entry_points
from .._backends import backend
from .._model.comparison import Comparison
from .._model.errors import LabError
from .._model.settings import Settings
from .._model.version import Version
from .._state import locations
from .._state.shared_options import kubernetes_version, with_argo_cd
from .._tools import argocd, catalog
from .._upgrade.answer import with_answer
from .._upgrade.bisect import with_first_versions
from .._upgrade.breaking_changes import unread_notes
from .._upgrade.rehearse import Rehearsal, Release
from .._util.progress import progress_display
from . import parser
from .outputs import present_comparison
from .project import lab_settings, open_project, refuse_unsafe


def upgrade(arguments: Namespace) -> int:
    if parser.backend(arguments) != "embedded":
        raise LabError(
            f"`upgrade` cannot replace the programs of the {parser.backend(arguments)} backend. "
            "Pass --lab-backend embedded, on Linux."
        )
    first, last = _names(arguments)
    with progress_display() as progress, locations.temporary_folder() as temporary:
        project = open_project(arguments, arguments.paths, temporary)
        repository, request, tree = project.repository, project.request(arguments), project.tree()
        project.refuse_without_apps(tree)
        entry_points.refuse_wrong_call(tree)
        settings, notices = lab_settings(arguments, request, tree), []
        refuse_unsafe(arguments, settings)

        def fetched(release: Release) -> Release:
            backend("embedded").fetch(release.settings, progress)
            return release

        old, new = (_release(arguments, settings, name) for name in (first, last))
        _refuse_wrong_order(arguments, old, new)
        old, new = fetched(old), fetched(new)
        with project.start_lab(new.settings, progress) as lab:
            rehearsal = Rehearsal(lab, repository, tree, request)
            result = rehearsal.run(old, new)
            if arguments.bisect:
                steps = [*_between(arguments, old.version, new.version), new.version]
                notices.append(f"`since` names the first of {', '.join(steps)} that shows it")

                def upgrade_to(version: str) -> Comparison:
                    step = fetched(_release(arguments, settings, version))
                    return rehearsal.run(old, step, names_causes=False)

                result = with_first_versions(result, steps, upgrade_to)
    if arguments.argocd:
        notices += unread_notes(old.version, new.version)
        if old.settings.binary:
            notices.append(f"the old Argo CD is the build {old.settings.binary}")
    result = with_answer(replace(result, notices=(*result.notices, *notices)), new.title)
    return present_comparison(arguments, repository, result)


def _names(arguments: Namespace) -> list[str]:
    flag = "argocd" if arguments.argocd else "kubernetes"
    fixed = {"argocd": ["argocd_version", "argocd_binary"], "kubernetes": ["kubernetes_version"]}
    for name in (name for name in fixed[flag] if vars(arguments)[name]):
        raise LabError(f"--{flag} names both versions. Leave out --{name.replace('_', '-')}.")
    names: list[str] = vars(arguments)[flag]
    return names


def _release(arguments: Namespace, settings: Settings, name: str) -> Release:
    if arguments.argocd:
        own = with_argo_cd(settings, name)
        return Release("Argo CD", str(own.version), own)
    version = kubernetes_version(name)
    return Release("Kubernetes", version, replace(settings, kubernetes=version))


def _refuse_wrong_order(arguments: Namespace, old: Release, new: Release) -> None:
    """Two builds may state one version, such as upstream's and a vendor's."""
    are_two_builds = old.settings.binary != new.settings.binary
    first, last = Version(old.version), Version(new.version)
    if first > last or (first == last and not are_two_builds):
        flag = "argocd" if arguments.argocd else "kubernetes"
        raise LabError(
            f"--{flag} takes the older version first, and then a newer one. "
            f"These are {first} and {last}."
        )


def _between(arguments: Namespace, first: str, last: str) -> list[str]:
    """Return the available versions. Of Kubernetes, those are its minor versions."""
    if arguments.argocd:
        offered = argocd.available_versions()
    else:
        every = map(Version, catalog.available(catalog.kubernetes(None).package))
        offered, last = list(dict.fromkeys(version.line for version in every)), Version(last).line
    return [version for version in offered if Version(first) < version < Version(last)]
