"""A learner's grade as text."""

from .._model.objects import Object


def grade_text(result: Object) -> str:
    steps, lines = result["steps"], []
    for step in steps:
        head = f"{step['step']}. {step['name']}: "
        if step["passed"] or step["attempted"]:
            lines += [head + ("passed" if step["passed"] else "NOT PASSED")]
            lines += [f"   {line}" for line in _details(step)]
        else:
            lines.append(f"{head}not attempted")
            if step["step"] == result["next"]:  # a learner can be stuck before writing any file
                lines += [f"   {line}" for line in _app_lines(step["app"])]
    lines.append(f"{sum(step['passed'] for step in steps)} of {len(steps)} steps passed")
    if result["next"]:
        step = steps[result["next"] - 1]
        verb = "mend" if step["attempted"] else "do"
        lines.append(
            f"Next: {verb} step {step['step']}, {step['name']}. "
            "`argocd-lab learn walkthrough` shows it."
        )
    return "\n".join(lines)


def _details(step: Object) -> list[str]:
    if step["passed"]:
        return list(step["notes"])
    lines = [step["problem"], f"Wanted:  {step['wanted']}", f"Saw:     {step['saw']}"]
    lines += _app_lines(step["app"])
    if step["fix"]:
        lines.append(f"Fix:     {step['fix']}")
    return lines


def _app_lines(app: Object | None) -> list[str]:
    if not app:
        return []
    messages = (f"         {message}" for message in app["messages"])
    return [f"Argo CD: {app['name']} is {app['state']}", *messages]
