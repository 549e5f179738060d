"""The outputs that `check`, `diff` and `upgrade` share."""

import os
import sys
from pathlib import Path

from .._model.errors import LabError
from .._model.objects import Object
from .._model.results import Comparison
from .._output.diff_views import diff_data, diff_review, diff_text
from .._output.results_file import write
from .._output.review import Review, as_plain_text, github_annotations, junit, markdown
from .._output.terminal import print_json, print_text, print_verdict
from .._repo.next_commit import describe_checkout
from .._repo.repository import Repository
from .flags import OutputOptions


def present_comparison(options: OutputOptions, repository: Repository, result: Comparison) -> int:
    """Return the exit status."""
    if not (result.apps or result.sets or result.exit_status):
        raise LabError("No Application was found. `argocd-lab check` says what it leaves out.")
    data = diff_data(result)
    review = diff_review(result, data, options.verbose)
    present(options, repository, data, diff_text(review), review)
    return result.exit_status


def present(
    options: OutputOptions, repository: Repository, data: Object, text: str, review: Review
) -> None:
    root = repository.root
    if options.json or options.lab_report:
        data = {**data, "repo": describe_checkout(root)}
    if options.json:
        print_json(data)
    elif options.github:
        print_text(as_plain_text(text))
    else:
        print_verdict(text)
    if options.markdown:
        write(markdown(review), options.markdown)
    if options.junit:
        write(junit(review), options.junit)
    if options.lab_report:
        from .._output import page

        page.write([data], options.lab_report)
    if options.github:
        workspace = Path(os.environ.get("GITHUB_WORKSPACE") or root).resolve()
        for line in github_annotations(review, root, workspace):
            print(line, file=sys.stderr if options.json else sys.stdout)
        if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
            write(markdown(review), Path(summary), mode="a")
