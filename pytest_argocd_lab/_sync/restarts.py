"""Replacing running pods after a change that only their successors would feel.

A running pod does not miss a deleted Secret, and no new quota ends it. Production finds out at the
next rollout or node drain.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence

from .._model import pods
from .._model.objects import CLAIM, Object, condition, dig, is_terminating
from .._util.kube import Kube
from .._util.waiting import attempts
from .policies import POLICIES

_SECONDS_TO_CREATE = 3  # a StatefulSet's status does not say that a pod was refused

Rules = dict[tuple[str, str, str], object]  # by namespace, kind and name


def rules_for_pods(kube: Kube) -> Rules:
    rules: Rules = {}
    for kind in filter(kube.serves, POLICIES):
        for obj in kube.list(kind):
            rules[obj["metadata"].get("namespace", ""), kind, obj["metadata"]["name"]] = obj.get(
                "spec"
            )
    for metadata in (namespace["metadata"] for namespace in kube.list("Namespace")):
        rules[metadata["name"], "Namespace", ""] = metadata.get("labels")
    return rules


def restart_affected(kube: Kube, earlier: Rules, patience: float) -> bool:
    """Restart the pods that lack something or have new rules. Return whether there were any."""
    changed = [key for key, rule in rules_for_pods(kube).items() if earlier.get(key) != rule]
    ruled = {key[0] for key in changed if key[1] != "Namespace" or key in earlier}
    with_quota = {quota["metadata"]["namespace"] for quota in kube.list("ResourceQuota")}
    lacks_something, turns = _lacking(kube), defaultdict(list)
    for pod in kube.list("Pod", fieldSelector="status.phase=Running"):
        namespace, owners = pod["metadata"]["namespace"], pod["metadata"].get("ownerReferences", [])
        is_replaced = any(owner["kind"] not in ("Job", "Node") for owner in owners)
        is_the_users = not namespace.startswith(("kube-", "argocd-lab", "local-path-"))  # on kind
        if is_replaced and is_the_users and (ruled & {"", namespace} or lacks_something(pod)):
            turns[(namespace, owners[0]["name"]) if namespace in with_quota else ()].append(pod)
    for _, group in sorted(turns.items()):
        _restart(kube, group, patience)
    return bool(turns)


def workload_of(kube: Kube, obj: Object | None) -> Object | None:
    """Return the topmost owner of a pod. None if the pod is on its way out."""
    while obj and not is_terminating(obj):
        if not (owners := obj["metadata"].get("ownerReferences")):
            return obj
        metadata = {"name": owners[0]["name"], "namespace": obj["metadata"]["namespace"]}
        obj = kube.live({**owners[0], "metadata": metadata})
    return None


def _lacking(kube: Kube) -> Callable[[Object], bool]:
    present = {
        (kind, obj["metadata"]["namespace"], obj["metadata"]["name"]): {
            *obj.get("data", ()),
            *obj.get("binaryData", ()),
        }
        for kind in ("Secret", "ConfigMap", "ServiceAccount")
        for obj in kube.list(kind)
    }
    return lambda pod: any(
        (has := present.get((kind, pod["metadata"]["namespace"], name))) is None or not keys <= has
        for kind, name, keys in pods.references(pod["spec"])
        if kind != CLAIM and name != "kube-root-ca.crt"
    )


def _restart(kube: Kube, group: Sequence[Object], patience: float) -> None:
    for metadata in (pod["metadata"] for pod in group):
        kube.delete("Pod", metadata["name"], metadata["namespace"], gracePeriodSeconds=0)
    waiting = list(group)
    for spent in attempts(patience):
        waiting = [pod for pod in waiting if not _has_reacted(kube, pod, spent)]
        if not waiting:
            return


def _has_reacted(kube: Kube, deleted: Object, spent: float) -> bool:
    """Whether a pod's workload has tried to replace it, and no longer counts it as ready."""
    if not ((workload := workload_of(kube, deleted)) and (selector := pods.pod_selector(workload))):
        return True
    own = kube.list("Pod", deleted["metadata"]["namespace"], labelSelector=selector)
    status = workload.get("status", {})
    wanted = status.get("desiredNumberScheduled") or dig(workload, "spec", "replicas", default=0)
    has_tried = (
        len(own) >= wanted or condition(workload, "ReplicaFailure") or spent > _SECONDS_TO_CREATE
    )
    ready = sum(condition(pod, "Ready").get("status") == "True" for pod in own)
    return bool(has_tried) and status.get("readyReplicas", status.get("numberReady", 0)) <= ready
