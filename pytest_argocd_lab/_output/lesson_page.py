"""A lesson's page, from the results of its runs: as data for the report, and as Markdown."""

import json
from dataclasses import dataclass
from pathlib import Path

from .._model.objects import Object
from . import grid as grids

SHELL_FUNCTIONS = Path(__file__).with_name("templates") / "by_hand.sh"
BY_HAND = (
    "Each block of commands starts with `begin`, in a shell that has these functions. Git needs "
    "your name and email, as for any commit. `argocd-lab down` ends the lab."
)


@dataclass(frozen=True)
class Claim:
    test: Object
    runs: list[tuple[Object, Object]]  # each with its result of the test, oldest version first

    @property
    def commands(self) -> str | None:
        """Those of the newest version on which the claim held."""
        held = [test for _, test in self.runs if test["outcome"] == "passed"]
        return held[-1].get("commands") if held else None

    @property
    def answers(self) -> list[tuple[str, list[str]]]:
        """What the runs saw, each with the titles of those that saw just that."""
        grouped: dict[str, list[str]] = {}
        for run, test in self.runs:
            seen = (f"{name}: `{json.dumps(value)}`" for name, value in test["observed"].items())
            text = {"passed": "; ".join(["holds", *seen]), "skipped": f"skipped: {test['message']}"}
            grouped.setdefault(text.get(test["outcome"], "FAILED"), []).append(grids.title(run))
        return list(grouped.items())


@dataclass(frozen=True)
class Lesson:
    name: str
    claims: list[Claim]

    @property
    def about(self) -> str:
        return str(self.claims[0].test["about"])

    @property
    def files(self) -> dict[str, str]:
        tests = (test for claim in self.claims for _, test in claim.runs)
        return dict(sorted(pair for test in tests for pair in test.get("files", {}).items()))


def lessons(grid: grids.Grid) -> list[Lesson]:
    """Return those of the project's lessons that the runs have."""
    by_name: dict[str, list[Claim]] = {}
    for pairs in grid.by_test():
        by_name.setdefault(pairs[0][1]["lesson"], []).append(Claim(pairs[0][1], pairs))
    every = (Lesson(name, claims) for name, claims in by_name.items())
    return [lesson for lesson in every if any(claim.commands for claim in lesson.claims)]


def markdown(lesson: Lesson) -> str:
    title, _, about = lesson.about.partition("\n\n")
    digest = next(t["digest"] for c in lesson.claims for _, t in c.runs if t.get("digest"))
    parts = [
        f"<!-- `make pages` wrote this from runs of test_{lesson.name}.py, at {digest}. -->",
        f"# {lesson.name}: {title.removesuffix('.')}",
        about,
        "## The claims",
        f"Each is a test: `argocd-lab lessons -m {lesson.name}`.",
    ]
    for claim in lesson.claims:
        parts.append(f"### {grids.claim(claim.test)}")
        parts += [f"The myth: “{claim.test['myth']}”"] * bool(claim.test["myth"])
        parts.append("\n".join(f"- {', '.join(runs)}: {text}" for text, runs in claim.answers))
    parts.append("## The files")
    for name, text in lesson.files.items():
        parts += [f"`{name}`:", f"```yaml\n{text}```"]
    parts += ["## By hand", BY_HAND, f"```sh\n{SHELL_FUNCTIONS.read_text(encoding='utf-8')}```"]
    for claim in (claim for claim in lesson.claims if claim.commands):
        parts += [f"### {grids.claim(claim.test)}", f"```sh\n{claim.commands}\n```"]
    return "\n\n".join(parts) + "\n"
