"""`argocd-lab report`."""

import sys
from argparse import Namespace
from pathlib import Path

from .._model.errors import LabError
from .._output import baseline, page, results_file, shards
from .._output.grid import Grid
from .._output.terminal import print_json, print_text


def report(arguments: Namespace) -> int:
    """Return 1 if the shards of a check are not ok. Other results have had their verdict."""
    results = shards.merged(results_file.load(arguments.paths))
    checks, grid = [run for run in results if run.get("shards")], Grid(results)
    since = _since_baseline(grid, arguments.baseline) if arguments.baseline else None
    if arguments.json and not since and len(checks) != 1:
        raise LabError("--json needs --baseline, or the shards of one check on one version.")
    if not (checks or grid.runs or arguments.output):
        raise LabError(
            "These results are not shards of a check, so they can only be written as an HTML "
            "page. Add --output FILE.html."
        )
    if arguments.output:
        page.write(results, arguments.output, since)
        print(f"argocd-lab: wrote {arguments.output}", file=sys.stderr)
    texts = [run.markdown() for run in (since, grid if grid.runs else None) if run]
    texts += map(shards.verdict_text, checks)
    if arguments.json:
        print_json({"format": results_file.RESULTS_FORMAT, **since.data()} if since else checks[0])
    elif texts:
        print_text("\n\n".join(texts))
    return int(not all(run["ok"] for run in checks))


def _since_baseline(grid: Grid, folder: Path) -> baseline.SinceBaseline:
    earlier = Grid(results_file.load([folder]))
    if not (grid.runs and earlier.runs):
        raise LabError(
            f"--baseline compares the results of tests, and {folder if grid.runs else 'DIR'} holds "
            "none. They come from `argocd-lab matrix --out DIR` or `pytest --lab-results FILE`."
        )
    return baseline.compare(grid, earlier)
