"""`argocd-lab report`."""

import sys
from argparse import Namespace

from .._results import page, store
from .._results.grid import Grid
from .output import print_text


def report(arguments: Namespace) -> int:
    results = store.load(arguments.paths)
    page.write(results, arguments.output)
    if (grid := Grid(results)).runs:
        print_text(grid.markdown())
    print(f"argocd-lab: wrote {arguments.output}", file=sys.stderr)
    return 0
