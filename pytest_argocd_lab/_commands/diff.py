"""`argocd-lab diff`."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from importlib import import_module

from .._change.two_trees import compare
from .._lab import locations
from .._model.errors import LabError
from .._production.snapshot_files import without_what_is_declared
from .._util.progress import progress_display
from .flags import GateOptions, flag
from .outputs import present_comparison
from .project import open_project
from .watch import once_or_on_each_save


@dataclass(frozen=True, kw_only=True)
class DiffOptions(GateOptions):
    earlier: str | None = flag(
        "compare your working tree with the merge base of REF and HEAD (default: the remote's "
        "default branch, such as origin/main)",
        "REF",
        names=["--from"],
    )


def diff(options: DiffOptions) -> int:
    if not options.abilities.runs_processes:
        raise LabError(
            "`diff` needs the embedded backend, since elsewhere it cannot see that a Secret has "
            "changed. Pass --lab-backend embedded, on Linux."
        )
    return once_or_on_each_save(_diff, options)


def _diff(options: DiffOptions) -> int:
    with (
        progress_display() as progress,
        locations.temporary_folder() as temporary,
        ThreadPoolExecutor() as meanwhile,  # git is a process, so Python can work beside it
    ):
        meanwhile.submit(import_module, "cryptography.x509")
        project = open_project("diff", options, temporary, options)
        repository, request = project.repository, project.request()
        base = repository.base(options.earlier, not options.no_merge_base)
        checkout = meanwhile.submit(repository.tree_at, base)
        tree = project.tree()
        settings = replace(project.lab_settings(request, tree), only_renders=True)
        with project.start_lab(settings, progress, options.is_warm) as lab:
            earlier = project.earlier(checkout.result(), tree)
            project.refuse_without_apps(tree, earlier)
            request = without_what_is_declared(request, earlier)
            meanwhile.submit(import_module, "redis")  # only the second render needs it
            result = compare(earlier, tree, lab, repository, request)
            lab.discard(earlier.root)
    return present_comparison(options, repository, result)
