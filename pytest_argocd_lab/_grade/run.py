"""Grading all steps."""

from pathlib import Path

from .._objects import Object
from .evidence import Evidence, Wrong
from .steps import STEPS
from .work import Work

GRADE_FORMAT = 1


def grade(folder: Path, work: Work) -> Object:
    files, steps = Evidence(folder), []
    for number, (name, step) in enumerate(STEPS.items(), 1):
        try:
            problem, notes = None, list(step(files, work) or [])
        except Wrong as wrong:
            problem, notes = str(wrong), []
        steps.append(
            {
                "step": number,
                "name": name,
                "passed": not problem,
                "problem": problem,
                "notes": notes,
            }
        )
    return {"format": GRADE_FORMAT, "passed": all(step["passed"] for step in steps), "steps": steps}
