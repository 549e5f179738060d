"""Findings about what is still OutOfSync after a sync."""

import json
from collections import defaultdict
from collections.abc import Iterator

from .._model import application
from .._model.findings import Finding, Stage
from .._model.keys import ResourceKey
from .._model.objects import APPLICATION, Object, dig
from .._model.observed import Difference, Observed
from .._util import pointers

_ARGO = "argocd-controller"
_IGNORE = "or list it in ignoreDifferences with the sync option RespectIgnoreDifferences=true"


def about_drift(observed: Observed) -> Iterator[Finding]:
    """Yield one finding for each resource that is OutOfSync, but for those that await pruning."""
    by_resource: dict[ResourceKey, list[Difference]] = defaultdict(list)
    for difference in observed.differences:
        by_resource[difference.resource].append(difference)
    for entry in application.resources(observed.app):
        if entry.get("status") != "OutOfSync" or entry.get("requiresPruning"):
            continue
        key = observed.key(entry)
        if not (own := by_resource[key]):
            yield Finding(
                Stage.DRIFT, key, "OutOfSync, and Argo CD names no field that differs.", ""
            )
            continue
        lines = [describe(difference) for difference in own[:5]]
        lines += [f"and {len(own) - 5} more fields"] * (len(own) > 5)
        cause, fix = _cause(observed, own[0])
        message = f"OutOfSync: {'; '.join(lines)}. {cause}"
        yield Finding(Stage.DRIFT, key, message, fix, pointers.field_path(own[0].field or ""))


def describe(difference: Difference) -> str:
    if not difference.field:
        return f"it is {difference.live} in the cluster and {difference.desired} in Git"
    live, desired = (
        json.dumps(value, ensure_ascii=False)[:80]
        for value in (difference.live, difference.desired)
    )
    writer = f" (last written by {difference.manager})" if difference.manager else ""
    return f"{difference.field} is {live}{writer}, and Git renders {desired}"


def _cause(observed: Observed, difference: Difference) -> tuple[str, str]:
    """Return why the field differs, and the fix."""
    key, manager = difference.resource, difference.manager
    if difference.field == "/spec/replicas" and (scaler := _autoscaler_of(observed, key)):
        return (
            f"The autoscaler (HPA) {scaler} sets it.",
            f"Leave replicas out of the manifest, {_IGNORE}.",
        )
    if not _has_synced_this(observed.app):
        return "No sync has applied this commit and spec yet.", "Sync the app."
    if not difference.field:
        return (
            "It was deleted after the sync, or its name changes with each render.",
            "Give it a fixed name. A Job with ttlSecondsAfterFinished should be a hook.",
        )
    if key.qualified_kind == APPLICATION and difference.live is None:
        return (
            "Argo CD drops this from an Application, since it is empty, a default or unknown.",
            "Remove it from the child Application.",
        )
    if difference.desired is None and manager in (_ARGO, None):
        return (
            "The API server adds this field, and Argo CD's comparison does not expect it.",
            "Write it into the manifest, or give the Application the annotation "
            "argocd.argoproj.io/compare-options: ServerSideDiff=true.",
        )
    if manager == _ARGO and difference.live is not None:
        return (
            "Argo CD itself wrote the live value, so the render changes from run to run, as with "
            "a random or time-based template value, or the API server rewrites it.",
            f"Make the value fixed, {_IGNORE}.",
        )
    if manager in (_ARGO, None):
        return (
            "The API server drops or rewrites this field.",
            "Check its spelling and indentation, and write it as the API stores it.",
        )
    return f"{manager} changed it after the sync.", f"Stop that, or leave it out of Git, {_IGNORE}."


def _has_synced_this(app: Object) -> bool:
    result = application.operation_state(app).get("syncResult", {})
    synced, current = (
        application.without_empties(application.sources(item)) for item in (result, app["spec"])
    )
    compared = application.revisions(dig(app, "status", "sync"))
    return bool(synced == current and application.revisions(result) == compared)


def _autoscaler_of(observed: Observed, key: ResourceKey) -> str | None:
    for scaler in observed.autoscalers:
        is_beside = scaler["metadata"]["namespace"] == key.namespace
        if is_beside and application.label(scaler["spec"]["scaleTargetRef"]) == key.label:
            return application.label(scaler)
    return None
