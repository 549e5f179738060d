"""A learner's grade as text."""

from .._model.objects import Object


def grade_text(result: Object) -> str:
    steps, lines = result["steps"], []
    for step in steps:
        head = f"{step['step']}. {step['name']}: "
        if step["passed"] or step["attempted"]:
            details = filter(None, [step["problem"], *step["notes"]])
            lines += [head + ("passed" if step["passed"] else "NOT PASSED")]
            lines += [f"   {line}" for line in details]
        else:
            lines.append(f"{head}not attempted")
    lines.append(f"{sum(step['passed'] for step in steps)} of {len(steps)} steps passed")
    if result["next"]:
        step = steps[result["next"] - 1]
        verb = "mend" if step["attempted"] else "do"
        lines.append(
            f"Next: {verb} step {step['step']}, {step['name']}. "
            "`argocd-lab learn walkthrough` shows it."
        )
    return "\n".join(lines)
