"""What the lab sets in an Argo CD that it installs itself, alike on every backend."""

import os
import secrets
from collections.abc import Sequence

from ..._model import names
from ..._model.objects import Object, manifest
from ..._model.settings import Settings

CONTROLLER = "argocd-application-controller"  # also its service account
APP_NAMESPACES = "application.namespaces"
IN_CLUSTER_ENABLED = "cluster.inClusterEnabled"
# On kind, Argo CD runs in the cluster that a check syncs to. So it lives in a namespace of its own,
# and syncs an app of the namespace team-a as one of lab--team-a, where no parent app can write.
NAMESPACE_ON_KIND, PREFIX_ON_KIND = "argocd-lab", "lab--"

NOT_JUDGED = "not judged"  # the message of a health that the lab has overridden
# Otherwise each of these would hold back every later wave of a check.
NEVER_HEALTHY_HERE = (
    "Service",
    "networking.k8s.io_Ingress",
    "autoscaling_HorizontalPodAutoscaler",
    "apiregistration.k8s.io_APIService",
    "argoproj.io_ApplicationSet",
)

_OPERATIONS = "ARGOCD_APPLICATION_CONTROLLER_OPERATION_PROCESSORS"
_AT_ONCE = str(min(20, max(4, 2 * (os.cpu_count() or 1))))
# These shorten delays. None changes what Argo CD decides.
_FAST = {
    "ARGOCD_APPLICATION_CONTROLLER_SELF_HEAL_TIMEOUT_SECONDS": "1",
    "ARGOCD_APPLICATION_CONTROLLER_SELF_HEAL_BACKOFF_TIMEOUT_SECONDS": "1",
    "ARGOCD_APPLICATION_CONTROLLER_SELF_HEAL_BACKOFF_FACTOR": "1",
    "ARGOCD_CLUSTER_CACHE_EVENTS_PROCESSING_INTERVAL": "10ms",
    "ARGOCD_K8S_CLIENT_QPS": "500",
    # An app holds one of these while it pauses between waves.
    _OPERATIONS: "25",
}
# Argo CD pauses after each wave, so that it does not judge the wave by the health from before its
# change. Only what is new has no such health.
_NO_PAUSE_BETWEEN_WAVES = {"ARGOCD_SYNC_WAVE_DELAY": "0"}
_NO_EVENTS = {"ARGOCD_ENABLE_K8S_EVENT": "none"}  # a check reads none of Argo CD's
# More at once only cost memory, and an app that waits its turn is compared once for many events.
_FEWER_AT_ONCE = {"ARGOCD_APPLICATION_CONTROLLER_STATUS_PROCESSORS": _AT_ONCE}
# With a platform's CRDs, the controller takes gigabytes. Without any, these would only cost time.
SAVING_MEMORY = {"ARGOCD_APPLICATION_CONTROLLER_KUBECTL_PARALLELISM_LIMIT": _AT_ONCE, "GOGC": "100"}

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
        variables[_OPERATIONS] = _AT_ONCE
    if settings.for_check:
        variables["ARGOCD_APPLICATION_CONTROLLER_PERSIST_RESOURCE_HEALTH"] = "true"
        variables["ARGOCD_APPLICATION_NAMESPACES"] = (
            _app_namespaces(settings) if settings.backend == "embedded" else f"{PREFIX_ON_KIND}*"
        )
        variables |= _NO_EVENTS | _FEWER_AT_ONCE
    return variables


def server_environment(settings: Settings) -> dict[str, str]:
    if not settings.for_check:
        return {}
    namespaces = _app_namespaces(settings)
    if settings.backend != "embedded":
        namespaces += f",{PREFIX_ON_KIND}*"
    return {
        "ARGOCD_APPLICATION_NAMESPACES": namespaces,
        "ARGOCD_K8S_CLIENT_QPS": "500",
        **_NO_EVENTS,
    }


def _app_namespaces(settings: Settings) -> str:
    """Return where Argo CD takes Applications from: as in production or, if unknown, anywhere."""
    return settings.argocd_params.get(APP_NAMESPACES, "*")


def trusting_the_gateway(certificate: str, settings: Settings) -> dict[str, str]:
    """Return the variables with which the repo-server takes the gateway for any server."""
    variables = {
        "SSL_CERT_FILE": certificate,
        "SSL_CERT_DIR": os.devnull,
        "GIT_SSL_CAINFO": certificate,
        # The gateway has a deadline of its own, after which it answers from its cache.
        "ARGOCD_GIT_REQUEST_TIMEOUT": "90s",
    }
    if settings.for_check:  # a test's git:// URLs name the lab's own git daemon
        # Kustomize has git fetch a remote base, and Argo CD a submodule.
        variables["GIT_CONFIG_PARAMETERS"] = " ".join(
            f"'url.{alias}.insteadOf={start}'" for start, alias in names.ALIASES_FOR_GIT.items()
        )
    return variables


def session_key() -> dict[str, str]:
    """Return a new key that signs logins.

    For argocd-secret. Without it, the controller's cache misses every edit of argocd-cm.
    """
    return {"server.secretkey": secrets.token_urlsafe(32)}


def config_map_additions(settings: Settings) -> dict[str, str]:
    if not settings.for_check:
        return {**_FOR_LESSONS, **settings.argocd_cm}
    # Renders use Argo CD's own cluster, so production's word on that waits until the sync.
    of_production = {k: v for k, v in settings.argocd_cm.items() if k != IN_CLUSTER_ENABLED}
    return {**always_healthy(NEVER_HEALTHY_HERE), **of_production}


def always_healthy(kinds: Sequence[str]) -> dict[str, str]:
    """Return the keys of argocd-cm that make these kinds Healthy. Each is spelt group_Kind."""
    script = f'return {{status = "Healthy", message = "{NOT_JUDGED}"}}'
    return {f"resource.customizations.health.{kind}": script for kind in kinds}


def default_project(settings: Settings, namespace: str) -> Object:
    more = {"sourceNamespaces": ["*"]} if settings.for_check else {}
    return open_project("default", namespace, **more)


def open_project(name: str, namespace: str, **more: object) -> Object:
    """Return a project that permits everything, like the `default` of a new Argo CD."""
    spec = {
        "sourceRepos": ["*"],
        "destinations": [{"server": "*", "namespace": "*"}],
        "clusterResourceWhitelist": [{"group": "*", "kind": "*"}],
        **more,
    }
    return manifest("argoproj.io/v1alpha1", "AppProject", name, namespace, spec=spec)
