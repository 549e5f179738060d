"""What the lab sets in an Argo CD that it installs itself, alike on every backend."""

import secrets

from .._model.objects import Object, manifest
from .._model.settings import Settings

# A check syncs an app of the namespace team-a as one of lab--team-a, where no parent can write.
APP_NAMESPACE_PREFIX = "lab--"
OPEN_PROJECT = "argocd-lab-open"  # in a check, where `default` may be the user's

# These shorten delays. None changes what Argo CD decides.
_FAST = {
    "ARGOCD_APPLICATION_CONTROLLER_SELF_HEAL_TIMEOUT_SECONDS": "1",
    "ARGOCD_APPLICATION_CONTROLLER_SELF_HEAL_BACKOFF_TIMEOUT_SECONDS": "1",
    "ARGOCD_APPLICATION_CONTROLLER_SELF_HEAL_BACKOFF_FACTOR": "1",
    "ARGOCD_CLUSTER_CACHE_EVENTS_PROCESSING_INTERVAL": "10ms",
    "ARGOCD_K8S_CLIENT_QPS": "500",
    # An app holds one of these while it pauses between waves.
    "ARGOCD_APPLICATION_CONTROLLER_OPERATION_PROCESSORS": "25",
}
# Argo CD pauses after each wave, so that it does not judge the wave by the health from before its
# change. Only what is new has no such health.
_NO_PAUSE_BETWEEN_WAVES = {"ARGOCD_SYNC_WAVE_DELAY": "0"}
_NO_EVENTS = {"ARGOCD_ENABLE_K8S_EVENT": "none"}  # a check reads none of Argo CD's

# Editing argocd-cm later would disturb every app. This touches only a kind of the health lesson.
_FOR_LESSONS = {
    "resource.customizations.health.scripted.argocd-lab.test_Gadget": (
        'return {status = obj.spec.state.health, message = "read from spec.state"}'
    )
}


def controller_environment(settings: Settings) -> dict[str, str]:
    variables = dict(_FAST) if settings.timing == "fast" else {}
    if settings.timing == "fast" and settings.only_installs:
        variables |= _NO_PAUSE_BETWEEN_WAVES
    if settings.for_check:
        variables["ARGOCD_APPLICATION_CONTROLLER_PERSIST_RESOURCE_HEALTH"] = "true"
        variables["ARGOCD_APPLICATION_NAMESPACES"] = f"{APP_NAMESPACE_PREFIX}*"
        variables |= _NO_EVENTS
    return variables


def server_environment(settings: Settings) -> dict[str, str]:
    """In a check, argocd-server decides what a project permits, for an app in any namespace."""
    if not settings.for_check:
        return {}
    return {"ARGOCD_APPLICATION_NAMESPACES": "*", "ARGOCD_K8S_CLIENT_QPS": "500", **_NO_EVENTS}


def session_key() -> dict[str, str]:
    """For argocd-secret. Without it, the controller's cache misses every edit of argocd-cm."""
    return {"server.secretkey": secrets.token_urlsafe(32)}


def config_map_additions(settings: Settings) -> dict[str, str]:
    return {**_FOR_LESSONS, **settings.argocd_cm}


def open_project(name: str, namespace: str, **more: object) -> Object:
    """Return a project that permits everything, like the `default` of a new Argo CD."""
    spec = {
        "sourceRepos": ["*"],
        "destinations": [{"server": "*", "namespace": "*"}],
        "clusterResourceWhitelist": [{"group": "*", "kind": "*"}],
        **more,
    }
    return manifest("argoproj.io/v1alpha1", "AppProject", name, namespace, spec=spec)
