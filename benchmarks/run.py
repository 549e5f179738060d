"""Measures whole processes with a warm cache, each beside its yardstick from the same run."""

import argparse
import os
import statistics
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import measures

# The title, what is measured, its yardstick, and the most that their ratio may be.
ROWS = [
    ("one test, start to exit", "one test", "by hand", 1 / 20),
    ("one test on a kept lab", "kept lab", "by hand", None),
    ("`diff` of one changed app among 200, no lab running", "cold diff", "by hand", 1 / 12),
    ("the same, on a warm lab", "warm diff", "by hand", 1 / 40),
    ("`check --from` of one changed app among 200, warm", "warm check", "by hand", 1 / 20),
    ("`diff` with all of 200 Helm apps changed, warm", "diff of all", "helm loop", 1.5),
    ("`check` of 200 apps", "200 apps", "20 apps", 10),
    ("its memory", "200 apps, MiB", "20 apps, MiB", 2),
    ("`check` of 1,000 apps", "1000 apps", "100 apps", 11),
    ("`check` of one app of 1,000 ConfigMaps", "check of ConfigMaps", "kubectl apply", 4),
    ("six core lessons, `-n 2`", "core lessons", "by hand", 0.45),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--baseline", metavar="COMMAND", help="what a person does without the lab")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=measures.MEASURES, default=measures.MEASURES)
    options = parser.parse_args()
    samples: dict[str, list[float]] = defaultdict(list)
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # compiled modules belong to a warm cache
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_STATE_HOME"] = folder  # so that no lab of the user's is used or ended
        measures.run(measures.ONE_TEST)
        try:
            for number in range(1, options.rounds + 1):
                parts = [measures.by_hand(options.baseline)] if options.baseline else []
                parts += [measures.MEASURES[name](Path(folder)) for name in options.only]
                for name, value in (sample for part in parts for sample in part):
                    print(f"round {number}: {name}: {value:.2f}", file=sys.stderr, flush=True)
                    samples[name].append(value)
        finally:
            measures.run([*measures.LAB, "down", "--all"])
    print_table({name: statistics.median(values) for name, values in samples.items()})


def print_table(median: dict[str, float]) -> None:
    def figure(name: str) -> str:
        return f"{median[name]:.0f} MiB" if name.endswith("MiB") else f"{median[name]:.1f} s"

    def ratio(value: float) -> str:
        return f"{1 / value:.1f} times sooner" if value < 0.2 else f"{value:.2f} times"

    print("| case | median | against | ratio | target |\n|---|---|---|---|---|")
    for title, name, yardstick, most in (row for row in ROWS if row[1] in median):
        cells = ["", "", ""]
        if yardstick in median:
            value = median[name] / median[yardstick]
            target = f"{ratio(most)}: {'met' if value <= most else 'missed'}" if most else ""
            cells = [
                f"{yardstick.removesuffix(', MiB')}: {figure(yardstick)}",
                ratio(value),
                target,
            ]
        print(f"| {title} | {figure(name)} | {' | '.join(cells)} |")
    if "plugin" in median:
        print(f"| the lab's memory after one test | {figure('one test, MiB')} | | | |")
        print(f"| the same after the core lessons | {figure('core lessons, MiB')} | | | |")
        print(
            f"| the plugin's cost to a run with no lab | {median['plugin'] * 1000:.0f} ms | | | |"
        )


if __name__ == "__main__":
    main()
