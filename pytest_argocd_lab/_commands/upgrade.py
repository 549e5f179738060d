"""`argocd-lab upgrade`."""

from argparse import Namespace
from dataclasses import replace

from .._backends import backend
from .._check import entry_points, lab
from .._model.errors import LabError
from .._model.pipeline import Declared
from .._model.settings import Settings
from .._model.version import Version
from .._project import discovery
from .._project.source_map import Sources
from .._state import locations
from .._state.options import kubernetes_version, release_name
from .._tools import argocd, catalog
from .._upgrade.bisect import with_first_versions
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
    first, last = _versions(arguments)
    with progress_display() as progress, locations.temporary_folder() as temporary:
        project = open_project(arguments, arguments.paths, temporary)
        repository, request, tree = project.repository, project.request(arguments), project.tree()
        project.refuse_without_apps(tree)
        entry_points.refuse_wrong_call(tree)
        settings, notices = lab_settings(arguments, project.config, tree)
        refuse_unsafe(arguments, settings)

        def release(version: str) -> Release:
            wanted = _release(arguments, settings, version)
            backend("embedded").fetch(wanted.settings, progress)
            return wanted

        old, new = release(first), release(last)
        with lab.start(new.settings, repository.root, temporary, progress) as own:
            sources = Sources(own.workspace, repository, tree, request.sources)
            rehearsal = Rehearsal(own, tree, sources, request, _named_argocd_cm(arguments))
            result = rehearsal.run(old, new)
            if arguments.bisect:
                steps = [*_between(arguments, first, last), last]
                notices.append(f"`since` names the first of {', '.join(steps)} that shows it")
                result = with_first_versions(
                    result, steps, lambda to: rehearsal.run(old, release(to))
                )
    return present_comparison(arguments, repository, replace(result, notices=tuple(notices)))


def _versions(arguments: Namespace) -> tuple[str, str]:
    flag = "argocd" if arguments.argocd else "kubernetes"
    fixed = {"argocd": ["argocd_version", "argocd_binary"], "kubernetes": ["kubernetes_version"]}
    for name in (name for name in fixed[flag] if vars(arguments)[name]):
        raise LabError(f"--{flag} names both versions. Leave out --{name.replace('_', '-')}.")
    read = release_name if arguments.argocd else kubernetes_version
    first, last = map(read, vars(arguments)[flag])
    if Version(first) >= Version(last):
        raise LabError(f"--{flag} takes the older version first, and then a newer one.")
    return first, last


def _release(arguments: Namespace, settings: Settings, version: str) -> Release:
    if arguments.argocd:
        return Release(f"Argo CD {version}", replace(settings, version=version, binary=None))
    return Release(f"Kubernetes {version}", replace(settings, kubernetes=version))


def _between(arguments: Namespace, first: str, last: str) -> list[str]:
    """Returns the available versions. Of Kubernetes, those are its minor versions."""
    if arguments.argocd:
        offered = argocd.available_versions()
    else:
        every = map(Version, catalog.available(catalog.kubernetes(None).package))
        offered = list(dict.fromkeys(f"{each.major}.{each.minor}" for each in every))
        last = ".".join(last.split(".")[:2])
    return [each for each in offered if Version(first) < each < Version(last)]


def _named_argocd_cm(arguments: Namespace) -> list[Declared]:
    files = [arguments.argocd_cm] if arguments.argocd_cm else []
    return [Declared(each, str(arguments.argocd_cm)) for each in discovery.read_manifests(files)]
