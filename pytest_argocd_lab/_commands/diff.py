"""`argocd-lab diff`."""

from argparse import Namespace
from dataclasses import replace

from .._check import lab
from .._diff.compare import compare
from .._model.errors import LabError
from .._project import argocd_cm
from .._state import locations
from .._util.progress import progress_display
from . import parser
from .outputs import present_comparison
from .project import lab_settings, open_project


def diff(arguments: Namespace) -> int:
    if parser.backend(arguments) != "embedded":
        raise LabError(
            "`diff` needs the embedded backend, since elsewhere it cannot see that a Secret has "
            "changed. Pass --lab-backend embedded, on Linux."
        )
    with progress_display() as progress, locations.temporary_folder() as temporary:
        project = open_project(arguments, arguments.paths, temporary)
        repository, request, tree = project.repository, project.request(arguments), project.tree()
        if arguments.earlier:
            earlier = repository.tree_at(arguments.earlier)
        else:
            sha, branch = repository.merge_base()
            title = f"the merge base with {branch} ({sha[:7]})"
            earlier = replace(repository.tree_at(sha), title=title)
        earlier = project.earlier(earlier, tree)
        project.refuse_without_apps(tree, earlier)
        settings, notices = lab_settings(arguments, project.config, tree)
        if not arguments.argocd_cm and argocd_cm.found_in(earlier)[0] != settings.argocd_cm:
            notices.append("the change edits argocd-cm; both sides were rendered with the new one")
        settings = replace(settings, only_renders=True)
        with lab.start(settings, repository.root, temporary, progress) as own:
            result = compare(earlier, tree, own, repository, request)
    return present_comparison(arguments, repository, replace(result, notices=tuple(notices)))
