"""`argocd-lab diff`."""

from argparse import Namespace
from dataclasses import replace

from .._diff.two_trees import compare
from .._model.errors import LabError
from .._repo.snapshot_precedence import without_what_is_declared
from .._state import locations
from .._util.progress import progress_display
from . import parser
from .outputs import present_comparison
from .project import lab_settings, open_project
from .watch import is_warm, once_or_on_each_save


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
        settings = replace(lab_settings(arguments, request, tree), only_renders=True)
        with project.start_lab(settings, progress, is_warm(arguments)) as lab:
            earlier = project.earlier(base, tree)
            project.refuse_without_apps(tree, earlier)
            request = without_what_is_declared(request, earlier)
            result = compare(earlier, tree, lab, repository, request)
    return present_comparison(arguments, repository, result)
