"""The health of the kinds that a check counts as Healthy, such as an autoscaler or a Service.

The lab lacks what makes these Healthy, and overrides their health so that later waves go on. An
upgrade can change that health too, so the lab lifts its overrides for a moment and asks Argo CD.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from .._backends.argocd_settings import NEVER_HEALTHY_HERE, NOT_JUDGED, always_healthy
from .._client.command_lab import CommandLab
from .._client.handle import Handle
from .._model import application
from .._model.comparison import Effect, Topic
from .._model.errors import LabError
from .._model.keys import AppKey, ResourceKey
from .._model.objects import Object, dig
from .._render.renderer import side_by_side
from .._sync.submitted import Synced
from .._util.waiting import attempts
from .app_snapshots import Snapshot

_AUTOSCALER = "HorizontalPodAutoscaler"


@dataclass(frozen=True)
class Health:
    status: str | None
    live_status: Object | None


Healths = Mapping[ResourceKey, Health]


def true_health(
    lab: CommandLab, apps: Mapping[AppKey, Synced], snapshots: Mapping[AppKey, Snapshot]
) -> dict[AppKey, Healths]:
    overrides = {
        key: script
        for key, script in always_healthy(NEVER_HEALTHY_HERE).items()
        if key not in lab.settings.argocd_cm
    }
    keys = [key for key in apps if _overridden(snapshots[key].entries)]
    if not keys:
        return {}
    lab.patch_argocd_cm(dict.fromkeys(overrides))
    found = side_by_side(
        lambda key: _ask(Handle(lab.workspace, apps[key].app), snapshots[key]), keys, str
    )
    lab.patch_argocd_cm(overrides)
    return dict(zip(keys, found, strict=True))


def changes_of_true_health(old: Healths, new: Healths) -> Iterator[Effect]:
    for key in sorted(old.keys() & new.keys()):
        before, after = old[key], new[key]
        has_moved_on = before.status == "Progressing" and before.live_status != after.live_status
        if before.status != after.status and not has_moved_on:
            lack = "metrics" if key.kind == _AUTOSCALER else "what would make it ready"
            message = (
                f"It goes from {before.status or 'no health'} to {after.status or 'no health'}, "
                f"and its app's health follows. In the lab it lacks {lack}, so production sees "
                "this change only while it has the same lack there."
            )
            yield Effect(Topic.HEALTH, key, message, before.status, after.status, is_uncertain=True)


def _overridden(entries: Mapping[ResourceKey, Object]) -> list[ResourceKey]:
    return [
        key
        for key, entry in entries.items()
        if f"{key.group}_{key.kind}".lstrip("_") in NEVER_HEALTHY_HERE
        and dig(entry, "health", "message") == NOT_JUDGED
    ]


def _ask(handle: Handle, snapshot: Snapshot) -> Healths:
    wanted = _overridden(snapshot.entries)
    for _ in attempts(60):
        live = {key: dig(handle.kube.live(snapshot.entries[key]), "status") for key in wanted}
        if any(key.kind == _AUTOSCALER and _is_undecided(live[key]) for key in wanted):
            continue
        app = handle.refresh(timeout=180)
        entries = {snapshot.observed.key(entry): entry for entry in application.resources(app)}
        health = {key: dig(entries.get(key), "health", "status") for key in wanted}
        if not _overridden(entries):
            return {key: Health(health[key], live[key]) for key in wanted}
    raise LabError(f"Argo CD did not state the health of the resources of {handle.name}.")


def _is_undecided(status: Object | None) -> bool:
    """Whether Kubernetes has yet to try the autoscaler's metrics."""
    conditions = {entry["type"]: entry["status"] for entry in dig(status, "conditions", default=[])}
    return status is not None and not (
        "ScalingActive" in conditions or conditions.get("AbleToScale") == "False"
    )
