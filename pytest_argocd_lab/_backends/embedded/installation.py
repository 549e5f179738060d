"""What Argo CD expects to find in its cluster, where no manifest installed it."""

import json

from ..._model.objects import CRD, Object, condition, labelled, manifest
from ..._model.settings import Settings
from ..._model.version import Version
from ..._tools import manifests
from ..._util.kube import Kube
from .. import argocd_settings
from . import crds

CONTROLLER = "argocd-application-controller"
GPG_KEYS = "argocd-gpg-keys-cm"
_PART_OF = {"app.kubernetes.io/part-of": "argocd"}
_RBAC = "rbac.authorization.k8s.io"
# For each object that it applies, Argo CD parses the API's OpenAPI v3 anew, only to learn that the
# API validates fields. Where it may not read that, it learns the same from v2, once for each sync.
_BUT_OPENAPI_V3 = ["/api*", "/healthz", "/livez", "/readyz", "/version*", "/openapi/v2", "/metrics"]

# From 3.0, upstream's manifests keep Argo CD from watching or applying these kinds.
_EXCLUDED = {
    "": "Endpoints",
    "discovery.k8s.io": "EndpointSlice",
    "coordination.k8s.io": "Lease",
    "authentication.k8s.io": "SelfSubjectReview TokenReview",
    "authorization.k8s.io": "LocalSubjectAccessReview SelfSubjectAccessReview "
    "SelfSubjectRulesReview SubjectAccessReview",
    "certificates.k8s.io": "CertificateSigningRequest",
    "cert-manager.io": "CertificateRequest",
    "cilium.io": "CiliumIdentity CiliumEndpoint CiliumEndpointSlice",
    "kyverno.io reports.kyverno.io wgpolicyk8s.io": "PolicyReport ClusterPolicyReport "
    "EphemeralReport ClusterEphemeralReport AdmissionReport ClusterAdmissionReport "
    "BackgroundScanReport ClusterBackgroundScanReport UpdateRequest",
}


def create_crds(kube: Kube, version: str) -> None:
    upstream = manifests.provided(version) or []
    definitions = [obj for obj in upstream if obj["kind"] == "CustomResourceDefinition"]
    for definition in definitions or crds.compact(version):
        kube.apply(definition, force="true")


def crds_are_served(kube: Kube) -> bool:
    definitions = kube.list(CRD)
    return all(condition(each, "Established").get("status") == "True" for each in definitions)


def create_installation(kube: Kube, settings: Settings, version: str) -> str:
    """Creates the objects, and returns a token of the controller's service account."""
    namespace = settings.argocd_namespace
    for obj in _installation(settings, version):
        kube.apply(labelled(obj, _PART_OF))
    if settings.timing == "fast":
        rules = [{"nonResourceURLs": _BUT_OPENAPI_V3[:-1], "verbs": ["get"]}]
        fixed = {"annotations": {"rbac.authorization.kubernetes.io/autoupdate": "false"}}
        patch = {"metadata": fixed, "rules": rules}
        kube.patch(f"ClusterRole.{_RBAC}", "system:discovery", None, patch)
    request = {"spec": {"expirationSeconds": 365 * 24 * 3600}}
    answer = kube.call(
        "POST", kube.path("ServiceAccount", CONTROLLER, namespace) + "/token", request
    )
    return str(answer["status"]["token"])


def upgrade_installation(kube: Kube, settings: Settings, version: str) -> None:
    """Applies what differs between the manifests of two versions."""
    create_crds(kube, version)
    kube.apply(labelled(_argocd_cm(settings, version), _PART_OF))


def _argocd_cm(settings: Settings, version: str) -> Object:
    config = argocd_settings.config_map_additions(settings)
    if Version(version).major >= 3:
        rules = [
            {"apiGroups": groups.split(" "), "kinds": kinds.split()}
            for groups, kinds in _EXCLUDED.items()
        ]
        config = {"resource.exclusions": json.dumps(rules), **config}
    return manifest("v1", "ConfigMap", "argocd-cm", settings.argocd_namespace, data=config)


def _installation(settings: Settings, version: str) -> list[Object]:
    namespace = settings.argocd_namespace
    everything = [
        {"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]},
        {
            "nonResourceURLs": _BUT_OPENAPI_V3 if settings.timing == "fast" else ["*"],
            "verbs": ["*"],
        },
    ]
    session_key = argocd_settings.session_key()
    return [
        manifest("v1", "Namespace", namespace),
        manifest("v1", "ServiceAccount", CONTROLLER, namespace),
        manifest(f"{_RBAC}/v1", "ClusterRole", CONTROLLER, rules=everything),
        manifest(
            f"{_RBAC}/v1",
            "ClusterRoleBinding",
            CONTROLLER,
            roleRef={"apiGroup": _RBAC, "kind": "ClusterRole", "name": CONTROLLER},
            subjects=[{"kind": "ServiceAccount", "name": CONTROLLER, "namespace": namespace}],
        ),
        _argocd_cm(settings, version),
        manifest("v1", "ConfigMap", "argocd-rbac-cm", namespace),
        manifest("v1", "ConfigMap", GPG_KEYS, namespace),
        manifest("v1", "ConfigMap", "argocd-tls-certs-cm", namespace),
        manifest("v1", "ConfigMap", "argocd-ssh-known-hosts-cm", namespace),
        manifest("v1", "Secret", "argocd-secret", namespace, stringData=session_key),
        argocd_settings.open_project("default", namespace),
    ]
