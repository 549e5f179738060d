"""Findings about what is still OutOfSync after a sync."""

import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

from .._model import application
from .._model.findings import Finding, Stage
from .._model.fixes import Fix
from .._model.keys import ResourceKey
from .._model.objects import APPLICATION, Object, dig
from .._model.observed import Difference, Observed
from .._model.patches import SYNC_OPTIONS, FieldPath, Patch
from .._util import pointers
from .annotations import about_unknown_field

_ARGO = "argocd-controller"
_DROPPED = "The API server drops it, so the app stays OutOfSync."
_SHARED = "Another app applies this resource too."
_RESPECTS = "RespectIgnoreDifferences=true"


def about_drift(observed: Observed) -> Iterator[Finding]:
    """Yield one finding for each resource that is OutOfSync, but for those that await pruning."""
    by_resource: dict[ResourceKey, list[Difference]] = defaultdict(list)
    for difference in observed.differences:
        by_resource[difference.resource].append(difference)
    for entry in application.resources(observed.app):
        if entry.get("status") != "OutOfSync" or entry.get("requiresPruning"):
            continue
        key = observed.key(entry)
        if (
            key.kind == "Job"
            and dig(observed.manifest(key), "spec", "ttlSecondsAfterFinished") is not None
        ):
            continue  # it has its finding, whether or not it has gone yet
        if not (differences := by_resource[key]):
            yield Finding(
                Stage.DRIFT, key, "OutOfSync, and Argo CD names no field that differs.", ""
            )
            continue
        for unknown in observed.unknown_fields.get(key, ()):
            if explained := [d for d in by_resource[key] if _is_about(d, unknown.path)]:
                yield about_unknown_field(
                    Stage.DRIFT, key, unknown, _DROPPED, observed.manifest(key)
                )
                # Beside an unknown field, Argo CD no longer takes an absent field for 0 or false.
                differences = [
                    d
                    for d in differences
                    if d not in explained and (d.live is not None or d.desired)
                ]
        if not differences:
            continue
        is_shared = _is_shared(observed, key)
        if not is_shared and any(_varies(observed, difference) for difference in differences):
            yield _about_varying(observed, key, differences)
            continue
        lines = [describe(difference) for difference in differences[:5]]
        lines += [f"and {len(differences) - 5} more fields"] if len(differences) > 5 else []
        cause, fix = (_SHARED, "") if is_shared else _cause(observed, differences[0])
        message = f"OutOfSync: {'; '.join(lines)}. {cause}".strip()
        field = pointers.field_path(differences[0].field or "")
        others = [
            option for option in application.sync_options(observed.app) if option != _RESPECTS
        ]
        edits: dict[str, tuple[Patch, ...]] = {
            Fix.STOP_RESPECTING: (Patch(SYNC_OPTIONS, others),),
            Fix.REPLICAS: (Patch(field, None, key),),
        }
        patches = edits.get(fix, ())
        yield Finding(
            Stage.DRIFT, key, message, fix, field, facts=_fields(differences), patches=patches
        )


def _is_shared(observed: Observed, key: ResourceKey) -> bool:
    return any(
        entry["type"] == "SharedResourceWarning" and entry["message"].startswith(f"{key.label} ")
        for entry in dig(observed.app, "status", "conditions", default=[])
    )


def _is_about(difference: Difference, path: FieldPath) -> bool:
    """Whether the cluster lacks that field, or differs in a list that holds it."""
    differing = pointers.field_path(difference.field or "")
    return bool(differing) and path[: len(differing)] == differing


def describe(difference: Difference) -> str:
    if not difference.field:
        return f"it is {difference.live} in the cluster and {difference.desired} in Git"
    live, desired = (
        json.dumps(value, ensure_ascii=False)[:80]
        for value in (difference.live, difference.desired)
    )
    writer = f" (last written by {difference.manager})" if difference.manager else ""
    return f"{difference.field} is {live}{writer}, and Git renders {desired}"


def _varies(observed: Observed, difference: Difference) -> bool:
    """Whether two renders differ there, or Argo CD has applied another value of the same commit."""
    key, field = difference.resource, difference.field
    if not field:
        return any(
            other.kind == key.kind and "" in varying for other, varying in observed.varying.items()
        )
    if any(f"{pointer}/".startswith(f"{field}/") for pointer in observed.varying.get(key, ())):
        return True
    return (
        _has_synced_this(observed.app)
        and _RESPECTS not in application.sync_options(observed.app)
        and key.kind != "Secret"
        and difference.manager == _ARGO
        and difference.live is not None
        and _is_as_applied(observed, difference) is True
    )


def _about_varying(observed: Observed, key: ResourceKey, differences: list[Difference]) -> Finding:
    """Return the finding for fields that differ on each render.

    The values are left out, since they would differ on each run.
    """
    fields = [d.field for d in differences if d.field and _varies(observed, d)]
    if not fields:
        return Finding(
            Stage.DRIFT, key, "OutOfSync: its name is new on each render.", Fix.FIXED_NAME
        )
    message = (
        f"OutOfSync: {', '.join(fields[:5])} is new on each render of the same commit, as a random "
        "or time-based template value is."
    )
    field = pointers.field_path(fields[0])
    return Finding(Stage.DRIFT, key, message, Fix.FIXED_VALUE, field, facts=_fields(differences))


def _fields(differences: list[Difference]) -> frozenset[str]:
    return frozenset(difference.field or "" for difference in differences)


def _cause(observed: Observed, difference: Difference) -> tuple[str, str]:
    """Return why the field differs, and the fix. Both are empty where nothing shows why."""
    key, manager = difference.resource, difference.manager
    if difference.field == "/spec/replicas" and (scaler := _autoscaler_of(observed, key)):
        return f"The autoscaler (HPA) {scaler} sets it.", Fix.REPLICAS
    if not _has_synced_this(observed.app):
        return "No sync has applied this commit and spec yet.", ""
    if not difference.field:
        return _cause_of_absence(observed, key)
    if key.qualified_kind == APPLICATION and difference.live is None:
        cause = "Argo CD drops this from an Application, since it is empty, a default or unknown."
        return cause, Fix.DROPPED_FROM_CHILD
    if manager not in (_ARGO, None):
        return f"{manager} changed it after the sync.", ""
    if key.kind == "Secret":
        return "", ""
    is_as_applied = _is_as_applied(observed, difference)
    if is_as_applied is not False and _is_in_a_respected_list(observed, difference):
        cause = (
            "With RespectIgnoreDifferences, Argo CD applies the live state of a whole list of a "
            "custom resource when one field in it is ignored."
        )
        return cause, Fix.STOP_RESPECTING
    if is_as_applied is False and (cause := _about_repeated_entry(observed, difference)):
        return cause, ""
    if is_as_applied is False:
        return "The API server has stored something other than what Argo CD applied.", Fix.AS_STORED
    return "", ""


def _about_repeated_entry(observed: Observed, difference: Difference) -> str:
    """Explain a list in which an apply has confused two entries of one name."""
    key, steps = difference.resource, (difference.field or "").split("/")
    if key.is_custom or "volumeMounts" in steps:  # their entries are not merged by name
        return ""
    for size in range(len(steps), 1, -1):
        desired, live = (
            _names(pointers.value_at(obj, "/".join(steps[:size])))
            for obj in (observed.manifest(key), observed.live.get(key))
        )
        if twice := next((name for name in desired if desired.count(name) > 1), None):
            return (
                f"{steps[size - 1]} has {twice} twice, and an apply cannot tell the two apart. "
                "Keep one, and then sync twice: the first sync removes both."
            )
        if size == len(steps) and (dropped := [name for name in desired if name not in live]):
            return (
                f"The apply has dropped {dropped[0]}. It does so if the list had that name twice "
                "before, and the next sync then brings the entry back."
            )
    return ""


def _names(entries: object) -> list[str]:
    named = entries if isinstance(entries, list) else []
    return [str(name) for entry in named if (name := dig(entry, "name"))]


def _cause_of_absence(observed: Observed, key: ResourceKey) -> tuple[str, str]:
    if key.label not in map(application.label, application.sync_results(observed.app)):
        return "The sync did not apply it.", ""
    return "This resource was deleted after the sync.", ""


def _is_as_applied(observed: Observed, difference: Difference) -> bool | None:
    """Whether the live field is what Argo CD sent. Only a client-side apply records that."""
    live, field = observed.live.get(difference.resource), difference.field or ""
    with suppress(ValueError):
        applied = json.loads(application.annotation(live, application.LAST_APPLIED))
        return bool(pointers.value_at(applied, field) == pointers.value_at(live, field))
    return None


def _is_in_a_respected_list(observed: Observed, difference: Difference) -> bool:
    has_an_index = any(isinstance(s, int) for s in pointers.field_path(difference.field or ""))
    return (
        _RESPECTS in application.sync_options(observed.app)
        and difference.resource.is_custom
        and (has_an_index or isinstance(difference.desired, list))
    )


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
