"""`argocd-lab matrix`."""

import sys
from argparse import Namespace
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

from .._model.objects import Object
from .._model.settings import Settings
from .._output import page, results_file
from .._output.grid import Grid
from .._output.terminal import print_json, print_text
from .._state import locations
from .._util.files import read_json
from .._util.processes import spawn
from .._util.progress import progress_display
from .versions import settings_of_each

_PASSED_ON = (
    "lab_backend",
    "lab_timing",
    "kubernetes_version",
    "lab_context",
    "lab_allow_host",
    "kubeconfig",
    "cluster_name",
    "kind_image",
)


def matrix(arguments: Namespace) -> int:
    with progress_display() as progress:
        wanted, notices = settings_of_each(arguments, progress)
    for notice in notices:
        print(f"argocd-lab: {notice}", file=sys.stderr)
    if arguments.list:
        names = [settings.binary or str(settings.version) for settings in wanted]
        listing = {"format": results_file.RESULTS_FORMAT, "versions": names, "notices": notices}
        print_json(listing) if arguments.json else print_text("\n".join(names))
        return 0
    given = vars(arguments)
    options = [f"--{key.replace('_', '-')}={given[key]}" for key in _PASSED_ON if given[key]]
    options += [
        f"--{key.replace('_', '-')}" for key in ("lab_no_sandbox", "built_in") if given[key]
    ]
    options += arguments.for_pytest
    runs = []
    for settings, name in zip(wanted, _distinct_names(wanted), strict=True):
        with locations.temporary_folder() as folder:
            logs = [f"--lab-logs={arguments.out / f'{name}-logs'}"] if arguments.out else []
            results = _run(settings, [*options, *logs], folder)
            results["notices"] += notices
            if name != settings.version:
                results["build"] = settings.binary
            if arguments.out:
                stem = arguments.out / f"{results['backend']}-{name}"
                results_file.save(results, Path(f"{stem}.json"))
                results_file.write(_junit(folder / "junit.xml", results), Path(f"{stem}.xml"))
        runs.append(results)
    if arguments.lab_report:
        page.write(runs, arguments.lab_report)
    for path in filter(None, [arguments.out, arguments.lab_report]):
        print(f"argocd-lab: wrote {path}", file=sys.stderr)
    if arguments.json:
        print_json({"format": results_file.RESULTS_FORMAT, "runs": runs})
    else:
        print_text(Grid(runs).markdown())
    if any(run["error"] for run in runs):
        return 2
    return int(any(test["outcome"] in ("failed", "error") for run in runs for test in run["tests"]))


def _distinct_names(wanted: list[Settings]) -> list[str]:
    """Return the version of each. A build gets a number too, if another run has its version."""
    counts = Counter(settings.version for settings in wanted)
    return [
        f"{settings.version}"
        + f"-build-{number}" * bool(settings.binary and counts[settings.version] > 1)
        for number, settings in enumerate(wanted, 1)
    ]


def _run(settings: Settings, options: list[str], folder: Path) -> Object:
    print(f"argocd-lab: the lessons on Argo CD {settings.version}", file=sys.stderr, flush=True)
    own = [
        f"--argocd-version={settings.version}",
        *([f"--argocd-binary={settings.binary}"] if settings.binary else []),
        f"--lab-results={folder / 'results.json'}",
        f"--junitxml={folder / 'junit.xml'}",
    ]
    command = [sys.executable, "-P", "-m", "pytest_argocd_lab", "lessons", *options, *own]
    with spawn(command, None, stdout=sys.stderr) as process:
        try:
            status = process.wait()
        finally:  # when interrupted: the run must not outlive this command, or its folder
            process.terminate()
            process.wait()
    asked = {
        "argocd_version": settings.version,
        "backend": settings.backend,
        "timing": settings.timing,
    }
    missing = results_file.new_results(
        asked, f"pytest ended with status {status}, and no results", tests=[]
    )
    results: Object = read_json(folder / "results.json", missing)
    return results


def _junit(path: Path, results: Object) -> str:
    """pytest's file for a lab that did not start is empty, which CI would show as a pass."""
    root = ElementTree.parse(path).getroot() if path.exists() else ElementTree.Element("testsuites")
    if results["error"]:
        suite = ElementTree.SubElement(root, "testsuite", name="argocd-lab", tests="1", errors="1")
        case = ElementTree.SubElement(
            suite, "testcase", classname="argocd-lab", name="the lab runs"
        )
        text = "".join(filter(lambda char: char.isprintable() or char == "\n", results["error"]))
        ElementTree.SubElement(case, "error", message=text.splitlines()[0]).text = text
    return ElementTree.tostring(root, encoding="unicode")
