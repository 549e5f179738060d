"""`argocd-lab diff`."""

from argparse import Namespace
from dataclasses import replace

from .._client import command_lab
from .._compare.comparer import compare
from .._model.errors import LabError
from .._repo import production_settings
from .._state import locations
from .._util.progress import progress_display
from . import parser
from .outputs import present_comparison
from .project import lab_settings, open_project
from .watch import is_warm, once_or_on_each_save

_NEW_ARGOCD_CM = "the change edits argocd-cm; both sides were rendered with the new one"


def diff(arguments: Namespace) -> int:
    if parser.backend(arguments) != "embedded":
        raise LabError(
            "`diff` needs the embedded backend, since elsewhere it cannot see that a Secret has "
            "changed. Pass --lab-backend embedded, on Linux."
        )
    return once_or_on_each_save(_diff, arguments)


def _diff(arguments: Namespace) -> int:
    with progress_display() as progress, locations.temporary_folder() as temporary:
        project = open_project(arguments, arguments.paths, temporary)
        repository, request, tree = project.repository, project.request(arguments), project.tree()
        base = repository.base(arguments.earlier, arguments.merge_base)
        settings, notices = lab_settings(arguments, project.config, tree)
        settings = replace(settings, only_renders=True)
        with command_lab.start(
            settings, repository.root, temporary, progress, is_warm(arguments)
        ) as own:
            earlier = project.earlier(base, tree)
            project.refuse_without_apps(tree, earlier)
            if (
                not arguments.argocd_cm
                and production_settings.found_in(earlier)[0] != settings.argocd_cm
            ):
                notices.append(_NEW_ARGOCD_CM)
            result = compare(earlier, tree, own, repository, request)
            own.note_only_rendered([*request.applied, *request.sources.logins])
    return present_comparison(arguments, repository, replace(result, notices=tuple(notices)))
