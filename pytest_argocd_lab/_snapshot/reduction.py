"""What a snapshot keeps of each object. Each field is listed, so nothing else can get into it."""

from typing import Any

from .._model import application
from .._model.cluster_snapshot import OWNER
from .._model.config import Cluster
from .._model.objects import CLAIM, PROJECT, Object, dig, qualified_kind
from .._repo.known_clusters import cluster_of_secret
from .._util.masking import Masker

ADMISSION = "admissionregistration.k8s.io"
POLICY = f"ValidatingAdmissionPolicy.{ADMISSION}"
BINDING = f"ValidatingAdmissionPolicyBinding.{ADMISSION}"
_FIELDS = {
    "Namespace": (),
    "ServiceAccount": (),
    "Secret": (),
    "ConfigMap": (),
    CLAIM: (),
    "PersistentVolume": (),
    "ResourceQuota": ("spec",),
    "LimitRange": ("spec",),
    "StorageClass.storage.k8s.io": ("provisioner", "allowVolumeExpansion", "volumeBindingMode"),
    "IngressClass.networking.k8s.io": (),
    "PriorityClass.scheduling.k8s.io": ("value", "globalDefault", "preemptionPolicy"),
    "RuntimeClass.node.k8s.io": ("handler", "overhead"),
    POLICY: ("spec",),
    BINDING: ("spec",),
    f"ValidatingWebhookConfiguration.{ADMISSION}": (),
    f"MutatingWebhookConfiguration.{ADMISSION}": (),
    PROJECT: (),
}
KINDS = tuple(_FIELDS)
_OF_A_SPEC = {
    CLAIM: ("accessModes", "resources", "storageClassName", "volumeMode"),
    "PersistentVolume": ("storageClassName",),
    "IngressClass.networking.k8s.io": ("controller",),
}
_WITH_LABELS = ("Namespace", PROJECT)  # selectors and Pod Security go by those
_DECIDING_ANNOTATIONS = ("is-default-class", "api-approved.kubernetes.io")
_OF_NO_USE = ("helm.sh/release.v1", "bootstrap.kubernetes.io/token")  # types of Secrets
_HOLD_SCHEMAS = ("items", "additionalProperties", "not", "allOf", "anyOf", "oneOf")


def is_worth_keeping(obj: Object) -> bool:
    """Every cluster has the rest, or no app can use it."""
    label = application.label(obj)
    return not (
        "deletionTimestamp" in obj["metadata"]
        or label in ("ServiceAccount/default", "ConfigMap/kube-root-ca.crt")
        or label.startswith("PriorityClass/system-")
        or obj.get("type") in _OF_NO_USE
    )


def reduced(obj: Object) -> Object:
    kind = qualified_kind(obj)
    kept = _heading(obj) | _only(obj, _FIELDS[kind])
    if kind in ("Secret", "ConfigMap"):
        kept["keys"] = sorted({*dig(obj, "data", default={}), *dig(obj, "binaryData", default={})})
    elif kind in _OF_A_SPEC:
        kept["spec"] = _only(obj["spec"], _OF_A_SPEC[kind])
    elif kind == PROJECT:  # its roles hold the IDs of tokens, and decide no sync
        kept["spec"] = {key: value for key, value in obj["spec"].items() if key != "roles"}
        kept["spec"]["sourceRepos"] = Masker().value(obj["spec"].get("sourceRepos", []))
    elif "Webhook" in kind:
        kept["webhooks"] = [_only(hook, ("name", "rules")) for hook in obj.get("webhooks") or ()]
    return kept


def as_parameter(obj: Object) -> Object:
    """Return an object that an admission policy reads, with all that looks secret masked."""
    body = {key: value for key, value in obj.items() if key not in ("metadata", "status")}
    kept = {**_heading(obj), **Masker().value(body), "parameter": True}
    kept["metadata"] |= _only(obj["metadata"], ("labels",))
    return kept


def reduced_crd(crd: Object) -> Object:
    """Return it without its webhook, which the lab cannot call, and without descriptions."""
    versions = [
        _only(own, ("name", "served", "storage", "subresources", "deprecated"))
        | _only(own, ("deprecationWarning", "selectableFields"))
        | {"schema": {"openAPIV3Schema": _terse(_schema(own))}}
        for own in crd["spec"]["versions"]
    ]
    spec = _only(crd["spec"], ("group", "names", "scope")) | {"versions": versions}
    return {**_heading(crd), "spec": spec}


def cluster_without_login(secret: Object) -> Cluster:
    cluster, masker = cluster_of_secret(secret), Masker()
    server = cluster.server and masker.text(cluster.server)
    return Cluster(cluster.name, server, dict(cluster.labels), masker.value(cluster.annotations))


def _heading(obj: Object) -> Object:
    kind, metadata = qualified_kind(obj), _only(obj["metadata"], ("name", "namespace"))
    if kind in _WITH_LABELS and (labels := obj["metadata"].get("labels")):
        metadata["labels"] = labels
    annotations = {
        key: Masker().value(value, (key,))
        for key, value in dig(obj, "metadata", "annotations", default={}).items()
        if key.endswith(_DECIDING_ANNOTATIONS)
        or (kind == "Namespace" and key not in (application.LAST_APPLIED, application.TRACKING_ID))
    }
    if annotations:
        metadata["annotations"] = annotations
    heading = {**_only(obj, ("apiVersion", "kind")), "metadata": metadata}
    return {**heading, OWNER: owner} if (owner := _managing_app(obj)) else heading


def _managing_app(obj: Object) -> str | None:
    if tracking := application.annotation(obj, application.TRACKING_ID):
        return tracking.partition(":")[0]
    managers = {entry.get("manager") for entry in dig(obj, "metadata", "managedFields", default=[])}
    instance = dig(obj, "metadata", "labels", application.INSTANCE_LABEL)
    return instance if "argocd-controller" in managers else None


def _schema(version: Object) -> Object:
    anything = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    return dict(dig(version, "schema", "openAPIV3Schema", default=anything))


def _terse(schema: Any) -> Any:
    if not isinstance(schema, dict):
        return list(map(_terse, schema)) if isinstance(schema, list) else schema
    kept = {key: value for key, value in schema.items() if key not in ("description", "example")}
    kept |= {key: _terse(kept[key]) for key in _HOLD_SCHEMAS if key in kept}
    if "properties" in kept:
        kept["properties"] = {name: _terse(own) for name, own in kept["properties"].items()}
    return kept


def _only(obj: Object, keys: tuple[str, ...]) -> Object:
    return {key: obj[key] for key in keys if key in obj}
