"""Statements about hooks and health, with the reasons that the pods give."""

import re
from collections.abc import Iterator

from .._model import application
from .._model.findings import NotJudged, Stage, Statement
from .._model.keys import ResourceKey
from .._model.objects import Object, dig
from .._model.observed import Observed
from .._model.pods import PodFailure
from .._util.files import last_lines
from .fixes import with_fix

NEEDS_ITS_OPERATOR = "its operator does not run in the lab, so its health is unknown"
_NEEDS_OTHER_NODES = re.compile(
    r"node affinity|anti-affinity|pod affinity|topology spread|free ports|Insufficient \S+/"
)
_BEYOND_THE_LAB = {
    "Ingress.networking.k8s.io": "the lab has no ingress controller",
    "PersistentVolumeClaim": "the lab does not have your storage for this volume",
    "HorizontalPodAutoscaler.autoscaling": "the lab has no metrics, so only its replica bounds act",
    "APIService.apiregistration.k8s.io": "its server does not run in the lab",
}


def about_hooks(observed: Observed) -> Iterator[Statement]:
    is_running = "finishedAt" not in observed.attempt
    for result in dig(observed.attempt, "syncResult", "resources", default=[]):
        key, outcome = observed.key(result), result.get("hookPhase")
        if (
            not result.get("hookType")
            or result.get("status") == "SyncFailed"
            or outcome == "Succeeded"
        ):
            continue
        failure, hook = observed.pod_failures.get(key), f"The {result['hookType']} hook"
        if failure and _is_about_nodes(failure):
            yield NotJudged(key, f"the lab has one plain node: {_text(failure)}")
        elif failure:
            verb = "failed" if failure.has_exited else "cannot start"
            yield with_fix(Stage.HOOK, key, f"{hook} {verb}. {_text(failure)}")
        elif outcome in application.FAILED:
            log = observed.saved_logs.get(key, "")
            gone = PodFailure(f"{hook} failed", result.get("message", ""), log=log)
            yield with_fix(Stage.HOOK, key, _text(gone))
        elif is_running and key.is_custom:
            yield NotJudged(key, "its operator does not run in the lab, so this hook never ends")
        elif is_running:
            yield with_fix(Stage.HOOK, key, f"{hook} has not ended.")


def about_health(observed: Observed) -> Iterator[Statement]:
    for entry in (
        application.resources(observed.app) if application.health(observed.app) != "Healthy" else []
    ):
        key, health = observed.key(entry), entry.get("health", {})
        status, failure = health.get("status"), observed.pod_failures.get(key)
        is_unhealthy = failure or status in ("Progressing", "Degraded", "Unknown", "Suspended")
        if not is_unhealthy or entry.get("hook") or entry.get("requiresPruning"):
            continue
        if reason := beyond_the_lab(key, observed.live.get(key)) or _why_unjudged(
            key, status, failure
        ):
            yield NotJudged(key, reason)
        elif failure:
            yield with_fix(Stage.HEALTH, key, f"{status or 'Not healthy'}. {_text(failure)}")
        else:
            said = [status, health.get("message"), observed.failing_probes.get(key)]
            yield with_fix(Stage.HEALTH, key, ": ".join(filter(None, said)))


def beyond_the_lab(key: ResourceKey, live: Object | None) -> str | None:
    """Says why only a cloud, a controller or real load could make this resource healthy."""
    if key.qualified_kind == "Service" and dig(live, "spec", "type") == "LoadBalancer":
        return "the lab has no load balancer"
    return _BEYOND_THE_LAB.get(key.qualified_kind)


def _why_unjudged(key: ResourceKey, status: str | None, failure: PodFailure | None) -> str | None:
    if failure and _is_about_nodes(failure):
        return f"the lab has one plain node: {_text(failure)}"
    if status == "Suspended":
        return "it is suspended"
    if status == "Progressing" and key.is_custom:
        return NEEDS_ITS_OPERATOR
    return None


def _is_about_nodes(failure: PodFailure) -> bool:
    return failure.reason == "Unschedulable" and bool(_NEEDS_OTHER_NODES.search(failure.message))


def _text(failure: PodFailure) -> str:
    log = f"\nThe end of its log:\n{last_lines(failure.log, 8)}" if failure.log.strip() else ""
    return f"{failure.reason}: {failure.message}{log}"
