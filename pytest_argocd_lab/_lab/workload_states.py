"""A look at the pods of an app's hooks and workloads."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache

from .._model import application
from .._model.application import IN_CLUSTER
from .._model.keys import ResourceKey
from .._model.objects import CLAIM, Object, dig, is_terminating, resource_version
from .._model.pods import (
    AWAITS_A_CONSUMER,
    HELD_BY_A_POD,
    PodFailure,
    failing_probe,
    failure_of,
    uses,
)
from .._util.kube import ApiError
from .backends.volumes import awaits_a_consumer
from .handle import Handle


@dataclass(frozen=True)
class Workloads:
    failures: Mapping[ResourceKey, PodFailure] = field(default_factory=dict)
    failing_probes: Mapping[ResourceKey, str] = field(default_factory=dict)
    given_up: tuple[ResourceKey, ...] = ()


def look_at_workloads(
    handle: Handle,
    app: Object,
    with_logs: bool,
    attempt: Object | None = None,
    cluster: str = IN_CLUSTER,
) -> Workloads:
    """Looks at those not known to be healthy. `attempt` is the operation whose hooks count."""
    results = dig(
        attempt or application.operation_state(app), "syncResult", "resources", default=[]
    )
    hooks = [
        result
        for result in results
        if result.get("hookType") and result.get("hookPhase") != "Succeeded"
    ]
    unhealthy = [
        entry
        for entry in (application.resources(app) if application.health(app) != "Healthy" else [])
        if dig(entry, "health", "status") not in ("Healthy", "Missing")
        and not (entry.get("hook") or entry.get("requiresPruning"))
    ]
    applied = {application.label(result) for result in results if result.get("status") == "Synced"}
    warnings_in = cache(lambda namespace: warnings(handle, namespace))
    failures, probes, given_up = {}, {}, []
    for entry in hooks + unhealthy:
        live = handle.kube.live(entry) if entry["kind"] in application.WORKLOADS else None
        if not live:
            continue
        key, pods = ResourceKey.of(entry, cluster), handle.pods_of(live)
        events = warnings_in(key.namespace)
        # While it waits for its turn in a sync, it still shows the faults of an earlier commit.
        is_current = entry.get("status") != "OutOfSync" or application.label(entry) in applied
        if is_current and (failure := failure_of(live, _of_this_spec(live, pods), events)):
            failures[key] = _with_log(handle, key, failure) if with_logs else failure
        if probe := failing_probe(pods, events):
            probes[key] = probe
        if is_current and _has_given_up(live):
            given_up.append(key)
    # A claim that is being deleted can hold up the sync too.
    claims = hooks + unhealthy
    if application.is_operating(app):
        claims += [
            e for e in application.resources(app) if e.get("requiresPruning") or e.get("hook")
        ]
    for entry in (entry for entry in claims if entry["kind"] == CLAIM):
        if (live := handle.kube.live(entry)) and (failure := _failure_of_claim(handle, live)):
            failures[ResourceKey.of(entry, cluster)] = failure
    return Workloads(failures, probes, tuple(given_up))


def warnings(handle: Handle, namespace: str | None) -> list[Object]:
    """Return a namespace's warning events, oldest first."""
    if not namespace:
        return []
    events = handle.kube.list("Event", namespace, fieldSelector="type=Warning")
    return sorted(events, key=resource_version)


def _failure_of_claim(handle: Handle, claim: Object) -> PodFailure | None:
    name, namespace = claim["metadata"]["name"], claim["metadata"]["namespace"]
    is_waiting = awaits_a_consumer(handle.kube, claim)
    if not (is_waiting or is_terminating(claim)):
        return None
    pods = (pod for pod in handle.kube.list("Pod", namespace) if not is_terminating(pod))
    is_used = any(uses(pod, CLAIM, name) for pod in pods)
    if is_terminating(claim):
        return PodFailure(HELD_BY_A_POD, "a pod still mounts it") if is_used else None
    message = "its StorageClass binds it only once a pod mounts it, and no pod does so far"
    return None if is_used else PodFailure(AWAITS_A_CONSUMER, message)


def _of_this_spec(workload: Object, pods: list[Object]) -> list[Object]:
    """Leaves out the pods of an earlier rollout that had other images."""
    spec = json.dumps(workload["spec"])
    current = [
        pod
        for pod in pods
        if any(json.dumps(container["image"]) in spec for container in pod["spec"]["containers"])
    ]
    return current or pods[-1:]


def _with_log(handle: Handle, key: ResourceKey, failure: PodFailure) -> PodFailure:
    if not (failure.has_exited and failure.pod and failure.container):
        return failure
    try:
        log = handle.kube.logs(failure.pod, key.namespace, failure.container, tailLines="20")
    except ApiError:  # the pod has just gone
        return failure
    return replace(failure, log=log)


def _has_given_up(workload: Object) -> bool:
    status = workload.get("status", {})
    if status.get("observedGeneration", 1 << 62) < workload["metadata"].get("generation", 0):
        return False
    return status.get("phase") == "Failed" or any(
        entry.get("reason") == "ProgressDeadlineExceeded"
        or (entry["type"], entry["status"]) == ("Failed", "True")
        for entry in status.get("conditions", [])
    )
