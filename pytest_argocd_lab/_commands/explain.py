"""`argocd-lab explain`."""

from argparse import Namespace
from dataclasses import replace

from .._explain import from_file
from .._output.explanation_text import explanation_text
from .._output.terminal import print_json, print_text
from .._state import locations
from .._util import helm_keys
from .._util.progress import progress_display
from .project import lab_settings, open_project


def explain(arguments: Namespace) -> int:
    helm_keys.parse(arguments.key)  # a wrong call should not cost a lab
    with progress_display() as progress, locations.temporary_folder() as temporary:
        project = open_project(arguments, [arguments.file], temporary)
        request, tree = project.request(arguments), project.tree()
        app = from_file.choose_app(tree, str(arguments.file), arguments.app)
        settings = replace(lab_settings(arguments, request, tree), only_renders=True)
        with project.start_lab(settings, progress) as lab:
            answer = from_file.explain(app, arguments.key, lab, project.repository, tree, request)
    print_json(answer) if arguments.json else print_text(explanation_text(answer))
    return 0
