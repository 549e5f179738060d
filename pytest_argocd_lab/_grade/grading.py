"""Grading all steps."""

from collections.abc import Callable, Iterable
from pathlib import Path

from .._model.objects import Object
from . import helm_steps, kust_steps, report_step, wave_steps
from .evidence import Evidence, StepFailed
from .work import Work

GRADE_FORMAT = 1
# Each raises StepFailed, and may yield notes on what it could judge only in part.
# A step counts as attempted once the first file that it asks for is there.
STEPS: dict[str, tuple[Callable[[Evidence, Work], Iterable[str] | None], str]] = {
    "chart and app": (helm_steps.chart_and_app, "app-src-helm.yaml"),
    "precedence": (helm_steps.precedence, "precedence.json"),
    "tracking": (helm_steps.tracking, "tracking.json"),
    "kustomize": (kust_steps.kustomize, "app-src-kust.yaml"),
    "waves": (wave_steps.waves, "app-src-waves.yaml"),
    "failed hook": (wave_steps.failed_hook, "failed-hook.json"),
    "ignore": (kust_steps.ignore, "ignore.json"),
    "report": (report_step.report, "report.json"),
}


def grade(folder: Path, work: Work) -> Object:
    files, steps = Evidence(folder), []
    for number, (name, (step, file)) in enumerate(STEPS.items(), 1):
        try:
            problem, notes = None, list(step(files, work) or [])
        except StepFailed as wrong:
            problem, notes = str(wrong), []
        steps.append(
            {
                "step": number,
                "name": name,
                "passed": not problem,
                "attempted": (folder / file).exists(),
                "problem": problem,
                "notes": notes,
            }
        )
    first = next((step["step"] for step in steps if not step["passed"]), None)
    return {"format": GRADE_FORMAT, "passed": not first, "next": first, "steps": steps}
