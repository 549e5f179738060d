"""`argocd-lab report`."""

import sys
from argparse import Namespace

from .._output import lesson_page, page, results_file
from .._output.grid import Grid
from .._output.terminal import print_text


def report(arguments: Namespace) -> int:
    results = results_file.load(arguments.paths)
    page.write(results, arguments.output)
    if (grid := Grid(results)).runs:
        print_text(grid.markdown())
    for lesson in lesson_page.lessons(grid) if arguments.pages else ():
        results_file.write(lesson_page.markdown(lesson), arguments.pages / f"{lesson.name}.md")
    print(f"argocd-lab: wrote {arguments.output}", file=sys.stderr)
    return 0
