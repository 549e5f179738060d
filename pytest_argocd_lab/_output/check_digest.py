"""The results of a check in the order in which a reviewer wants them.

It is made from the JSON, so that the terminal, the comment and the page all show the same.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from .._model.application import IN_CLUSTER
from .._model.objects import Object
from .statements import some, titles_of


@dataclass(frozen=True)
class Count:
    state: str  # passed, failed, error or skipped, as a page marks it
    text: str


@dataclass(frozen=True)
class Gap:
    """One reason for which something was not judged."""

    reason: str
    resources: str
    apps: Sequence[str] = ()  # if several share it


def counts(check: Object) -> list[Count]:
    apps = [app for app in check["apps"] if not app.get("unchanged")]
    sets, files = check.get("sets", []), check.get("skipped", [])
    good = [app for app in apps if app["ok"]]
    is_ok = check.get("ok", len(good) == len(apps))
    passing = [*good, *(own for own in sets if own["ok"])]
    inherited = [any(gap.get("existing") for gap in own["not_judged"]) for own in passing]
    inherited_files = sum(bool(file.get("existing")) for file in files)
    file_or_files = "files" if inherited_files > 1 else "file"
    numbers = {
        Count("failed", "with findings"): sum(state_of(app) == "failed" for app in apps),
        Count("error", "not judged"): sum(state_of(app) == "error" for app in apps),
        Count("error", "not judged in part"): sum(bool(app["not_judged"]) for app in good),
        Count("skipped", "with existing findings"): sum(bool(app["findings"]) for app in good),
        Count("error", "not judged before the change either"): sum(inherited),
        Count("error", f"{file_or_files} not judged before the change either"): inherited_files,
        Count("skipped", "removed"): sum(bool(app.get("removed")) for app in apps),
        Count("skipped", "unchanged and not synced"): len(check["apps"]) - len(apps),
    }
    found = [Count("passed" if is_ok else "skipped", f"{len(good)} of {len(apps)} ok")]
    found += [Count(own.state, f"{n} {own.text}") for own, n in numbers.items() if n]
    if sets:
        worst = min(map(state_of, sets), key=["failed", "error", "passed"].index)
        found.append(
            Count(worst, f"{sum(own['ok'] for own in sets)} of {len(sets)} ApplicationSets ok")
        )
    if unchecked := sum(not file["ok"] for file in files):
        found.append(Count("error", f"{unchecked} file{'s' * (unchecked > 1)} not checked"))
    return found


def state_of(result: Object) -> str:
    if result["ok"]:
        return "passed"
    return "failed" if any(not own.get("existing") for own in result["findings"]) else "error"


def results_of(check: Object) -> tuple[list[Object], list[Gap]]:
    """Return the sets and the synced apps, and what several of them lack for one reason.

    Each result gains a `title`, a `state`, its `whereabouts` and its own `gaps`.
    """
    apps = [dict(app) for app in check["apps"] if not app.get("unchanged")]
    results = [*({**own, "is_a_set": True} for own in check.get("sets", [])), *apps]
    sharers: dict[str, list[Object]] = defaultdict(list)
    for result, title in zip(results, titles_of(results), strict=True):
        result.update(title=title, state=state_of(result))
        for reason in dict.fromkeys(gap["reason"] for gap in result["not_judged"]):
            sharers[reason].append(result)
    varying = {key for key in _places({}) if len({_places(app)[key] for app in apps}) > 1}
    for result in results:
        own = _places(result)
        result["whereabouts"] = ", ".join(own[key] for key in own if own[key] and key in varying)
        reasons = dict.fromkeys(gap["reason"] for gap in result["not_judged"])
        result["gaps"] = [_gap(text, [result]) for text in reasons if len(sharers[text]) == 1]
    return results, [_gap(reason, own) for reason, own in sharers.items() if len(own) > 1]


def _gap(reason: str, results: Sequence[Object]) -> Gap:
    gaps = (gap for result in results for gap in result["not_judged"] if gap["reason"] == reason)
    resources = some(dict.fromkeys(gap["resource"] for gap in gaps if gap["resource"]))
    return Gap(reason, resources, [own["title"] for own in results] if len(results) > 1 else ())


def _places(app: Object) -> dict[str, str]:
    namespace, cluster = app.get("destination_namespace"), app.get("cluster")
    cluster = "in-cluster" if cluster == IN_CLUSTER else cluster
    return {
        "file": app.get("file") or "",
        "home": f"Application in {app['namespace']}" if app.get("namespace") else "",
        "namespace": f"namespace {namespace}" if namespace else "",
        "cluster": f"cluster {cluster}" if cluster else "",
    }
