"""One round of the benchmark. Each measure yields names with their seconds."""

import os
import re
import secrets
import shlex
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil
import repos

from pytest_argocd_lab._client.connection import Connection
from pytest_argocd_lab._state import keeper_requests, kept, locations

HERE = Path(__file__).parent
CORE = "precedence or tracking or kustomize or waves or hooks or ignore"
LAB = [sys.executable, "-m", "pytest_argocd_lab"]
PYTEST = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
ONE_TEST = [*PYTEST, f"{HERE}/cases.py::test_one"]

Samples = Iterator[tuple[str, float]]


def run(command: list[str], cwd: Path = HERE.parent, status: int = 0) -> tuple[float, str]:
    """Returns the seconds from start to exit, and the output."""
    start, env = time.monotonic(), os.environ | {"PYTHONPATH": str(HERE)}
    done = subprocess.run(command, env=env, cwd=cwd, capture_output=True, text=True)
    if done.returncode != status:
        sys.exit(f"{shlex.join(command)} failed:\n{done.stdout[-3000:]}{done.stderr[-3000:]}")
    return time.monotonic() - start, done.stdout


def by_hand(command: str) -> Samples:
    seconds, output = run(shlex.split(command))
    last = output.split()[-1:] or [""]  # a baseline may state its own time, less its clean-up
    yield "by hand", float(last[0]) if re.fullmatch(r"[\d.]+", last[0]) else seconds


def tests(_: Path) -> Samples:
    for _round in range(3):
        yield "one test", run(ONE_TEST)[0]
    yield "one test, MiB", _memory(run([*ONE_TEST, "-p", "memory"])[1])
    for workers in ("2", "8"):
        seconds, output = run([*PYTEST, "tests/lessons", "-m", CORE, "-n", workers, "-p", "memory"])
        yield f"core lessons, {workers}", seconds
        yield f"core lessons, {workers}, MiB", _memory(output)
    plain = [*PYTEST, f"{HERE}/cases.py::test_no_lab", "-p", "no:pytest-kind"]
    for _round in range(10):
        yield "plugin, ms", 1000 * (run(plain)[0] - run([*plain, "-p", "no:argocd-lab"])[0])


def changes(folder: Path) -> Samples:
    repo = _charts(folder, 200)
    repos.change(repo, 1, secrets.token_hex(4))
    for _round in range(3):
        yield "cold diff", run([*LAB, "diff"], repo, status=1)[0]
    check = [*LAB, "check", "--from=main", "--warm"]
    run(check, repo)
    for name, command, status in [
        ("warm check", check, 0),
        *[("warm diff", [*LAB, "diff", "--warm"], 1)] * 3,
    ]:
        repos.change(repo, 1, secrets.token_hex(4))
        _await_idle_lab()
        yield name, run(command, repo, status)[0]
    repos.change(repo, 200, secrets.token_hex(4))
    _await_idle_lab()
    yield "diff of all", run([*LAB, "diff", "--warm"], repo, status=1)[0]
    run([*LAB, "down"])
    after = _helm_loop(repo)
    repos.git(repo, "checkout", ".")
    before = _helm_loop(repo)
    yield from [("helm loop", before), ("helm loop, twice", before + after)]
    yield "render", run([*LAB, "render", f"--out={folder / secrets.token_hex(4)}"], repo)[0]


def scale(folder: Path) -> Samples:
    for count in (20, 200):
        yield from _check(folder, count)


def thousand(folder: Path) -> Samples:
    for count in (100, 1000):
        yield from _check(folder, count)
    yield "helm loop of 1000", _helm_loop(_charts(folder, 1000))


def config_maps(folder: Path) -> Samples:
    repo = folder / "maps"
    if not repo.exists():
        repos.of_config_maps(repo, 1000)
    yield "check of ConfigMaps", run([*LAB, "check"], repo)[0]
    run([*LAB, "up"])
    lab = kept.choose(None)
    kubectl = [lab.read_record().kubectl, f"--kubeconfig={lab.kubeconfig}", f"--cache-dir={folder}"]
    yield "kubectl apply", run([*kubectl, "apply", "--filename=maps"], repo)[0]
    run(ONE_TEST)  # a lab that is kept has synced before
    yield "kept lab", run(ONE_TEST)[0]
    run([*LAB, "down"])


def _check(folder: Path, count: int) -> Samples:
    """Also yields the peak of the memory of the command and its lab."""
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = psutil.Popen([*LAB, "check"], cwd=_charts(folder, count), **quiet)
    start, peak = time.monotonic(), 0
    while True:
        with suppress(psutil.TimeoutExpired):
            if process.wait(2):
                sys.exit(f"The check of {count} apps failed.")
            break
        with suppress(psutil.Error):
            own = [process, *process.children(recursive=True)]
            peak = max(peak, sum(each.memory_info().rss for each in own))
    yield from [(f"{count} apps", time.monotonic() - start), (f"{count} apps, MiB", peak >> 20)]


def _helm_loop(repo: Path) -> float:
    """Return the seconds that the lab's own Helm takes to render each chart in turn."""
    run([*LAB, "up"])
    helm = Connection(kept.choose(None)).commands.programs["helm"]
    run([*LAB, "down"])
    loop = ["sh", "-ec", 'for chart in charts/*; do "$0" template app "$chart"; done', helm]
    return run(loop, repo)[0]


def _charts(folder: Path, count: int) -> Path:
    repo = folder / str(count)
    return repo if repo.exists() else repos.of_charts(repo, count)


def _await_idle_lab() -> None:
    for lab in locations.folders(is_kept=True):
        keeper_requests.ask(lab, "clear")


def _memory(output: str) -> float:
    return float(re.findall(r"^lab pss (\d+) MiB", output, re.MULTILINE)[0])


MEASURES = {each.__name__: each for each in (tests, changes, scale, thousand, config_maps)}
