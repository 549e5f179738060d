"""Measures whole processes with a warm cache, beside a baseline from the same run."""

import argparse
import os
import re
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

HERE = Path(__file__).parent
CORE = "precedence or tracking or kustomize or waves or hooks or ignore"


def timed(command: list[str], **variables: str) -> tuple[float, str]:
    start = time.monotonic()
    done = subprocess.run(
        command, env=os.environ | variables, cwd=HERE.parent, capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(f"{shlex.join(command)} failed:\n{done.stdout}{done.stderr}")
    return time.monotonic() - start, done.stdout


def pytest(*args: str) -> list[str]:
    return [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *args]


def case(name: str, *args: str) -> list[str]:
    return pytest(f"{HERE}/cases.py::test_{name}", *args)


def lab(command: str) -> None:
    timed([sys.executable, "-m", "pytest_argocd_lab", command])


def one_round(options: argparse.Namespace, samples: dict[str, list[float]]) -> None:
    if options.baseline:
        seconds, output = timed(shlex.split(options.baseline))
        last = output.split()[-1:] or [""]  # a baseline may state its own time, less its clean-up
        samples["baseline"].append(float(last[0]) if re.fullmatch(r"[\d.]+", last[0]) else seconds)
    if options.kind is not None:
        samples["kind"].append(
            timed([*shlex.split(options.kind), *case("one", "--lab-backend=kind")])[0]
        )
    samples["one"] += [timed(case("one"))[0] for _ in range(3)]

    core = pytest("tests/lessons", "-m", CORE, "-n", str(options.workers), "-p", "memory")
    seconds, output = timed(core, PYTHONPATH=str(HERE))
    samples["core"].append(seconds)
    for kind, size in re.findall(r"^lab (\w+) (\d+) MiB", output, re.MULTILINE):
        samples[kind].append(float(size))

    lab("up")
    try:
        timed(case("one"))  # a lab that is kept has synced before
        samples["attached"] += [timed(case("one"))[0] for _ in range(5)]
    finally:
        lab("down")
    for count in ("20", "200"):
        lab("up")
        try:
            samples[count].append(timed(case("many"), APPS=count)[0])
        finally:
            lab("down")

    for _ in range(10):
        plain = case("no_lab", "-p", "no:pytest-kind")
        samples["cost"].append(timed(plain)[0] - timed([*plain, "-p", "no:argocd-lab"])[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--baseline", metavar="COMMAND", help="what a person does without the lab")
    parser.add_argument(
        "--kind",
        nargs="?",
        const="",
        metavar="WRAPPER",
        help="also measure kind, under this command if one is given",
    )
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--workers", type=int, default=4)
    options = parser.parse_args()
    samples: dict[str, list[float]] = defaultdict(list)
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # compiled modules belong to a warm cache
    with tempfile.TemporaryDirectory() as state:
        os.environ["XDG_STATE_HOME"] = state  # so that no lab of the user's is used or ended
        timed(case("one"))
        for number in range(options.rounds):
            print(f"round {number + 1} of {options.rounds}", file=sys.stderr)
            one_round(options, samples)

    median = {name: statistics.median(values) for name, values in samples.items()}
    print("| measure | median | range | against the baseline |\n|---|---|---|---|")
    for name, title in {
        "baseline": "the baseline",
        "one": "one test, embedded",
        "attached": "one test, on a kept lab",
        "core": f"the six core lessons, -n {options.workers}",
        "kind": "one test, new kind cluster",
    }.items():
        if name in median:
            ratio = (
                f"{median['baseline'] / median[name]:.2f} times as fast" if options.baseline else ""
            )
            spread = f"{min(samples[name]):.2f} to {max(samples[name]):.2f} s"
            print(f"| {title} | {median[name]:.2f} s | {spread} | {ratio} |")
    print(
        f"| memory after the core lessons | {median['pss']:.0f} MiB PSS, {median['rss']:.0f} MiB "
        "RSS | | |"
    )
    scale = (
        f"{median['200']:.1f} s against {median['20']:.1f} s: {median['200'] / median['20']:.1f} "
        "times"
    )
    print(f"| 200 apps against 20 | {scale} | | |")
    print(f"| the plugin's cost with no lab | {median['cost'] * 1000:.0f} ms | | |")


if __name__ == "__main__":
    main()
