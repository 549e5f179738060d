"""`argocd-lab check` and `argocd-lab explain`."""

from argparse import Namespace
from dataclasses import replace

from .._apps import entry_points
from .._check.evaluate import evaluate
from .._client import command_lab
from .._explain import from_file
from .._model.errors import LabError
from .._output.check_json import run_data
from .._output.check_text import run_review, run_text
from .._output.explanation_text import explanation_text
from .._output.terminal import print_json, print_text
from .._state import locations
from .._util import helm_keys
from .._util.progress import progress_display
from .outputs import present
from .project import lab_settings, open_project, refuse_unsafe
from .watch import is_warm, once_or_on_each_save


def check(arguments: Namespace) -> int:
    return once_or_on_each_save(_check, arguments)


def _check(arguments: Namespace) -> int:
    with progress_display() as progress, locations.temporary_folder() as temporary:
        project = open_project(arguments, arguments.paths, temporary)
        repository, request, tree = project.repository, project.request(arguments), project.tree()
        base = arguments.earlier and repository.base(arguments.earlier, arguments.merge_base)
        if not base:
            project.refuse_without_apps(tree)
        entry_points.refuse_wrong_call(tree)
        settings, notices = lab_settings(arguments, project.config, tree)
        settings = replace(settings, only_installs=not base)
        refuse_unsafe(arguments, settings)
        with command_lab.start(
            settings, repository.root, temporary, progress, is_warm(arguments)
        ) as own:
            earlier = project.earlier(base, tree) if base else None
            project.refuse_without_apps(tree, earlier)
            run = replace(evaluate(tree, own, repository, request, earlier), notices=tuple(notices))
            own.connection.folder.refuse_full_disk()
    if not (run.apps or run.sets or run.shard or not run.ok):
        left_out = (f"{each.location}: {each.reason}" for each in run.skipped)
        raise LabError("\n".join(["No Application was found.", *left_out]))
    present(arguments, repository, run_data(run), run_text(run), run_review(run))
    return int(not run.ok)


def explain(arguments: Namespace) -> int:
    helm_keys.parse(arguments.key)  # a wrong call should not cost a lab
    with locations.temporary_folder() as temporary:
        project = open_project(arguments, [arguments.file], temporary)
        tree = project.tree()
        app = from_file.choose_app(tree, str(arguments.file), arguments.app)
        settings = replace(lab_settings(arguments, project.config, tree)[0], only_renders=True)
        answer = from_file.explain(
            app, arguments.key, project.repository, tree, project.sources, settings
        )
    print_json(answer) if arguments.json else print_text(explanation_text(answer))
    return 0
