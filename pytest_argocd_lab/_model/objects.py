"""Kubernetes objects as plain dicts."""

from base64 import b64decode
from contextlib import suppress
from copy import deepcopy
from typing import Any

Object = dict[str, Any]
APPLICATION = "Application.argoproj.io"
APPLICATION_SET = "ApplicationSet.argoproj.io"
PROJECT = "AppProject.argoproj.io"
CLAIM = "PersistentVolumeClaim"
CRD = "CustomResourceDefinition.apiextensions.k8s.io"


def dig(data: Any, *keys: str, default: Any = None) -> Any:
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return default if data is None else data


def condition(obj: Object, kind: str) -> Object:
    conditions = dig(obj, "status", "conditions", default=[])
    return next((entry for entry in conditions if entry.get("type") == kind), {})


def resource_version(obj: Object) -> int:
    """Return it as a number. All kinds share the counter of the one etcd."""
    return int(obj["metadata"]["resourceVersion"])


def qualified_kind(obj: Object) -> str:
    """Return the "Kind.group" of a manifest, or of an entry in an Application's status."""
    group = obj.get("group") or str(obj.get("apiVersion", "")).rpartition("/")[0]
    return f"{obj['kind']}.{group}" if group else str(obj["kind"])


def manifest(
    api_version: str, kind: str, name: str, namespace: str | None = None, **fields: Any
) -> Object:
    metadata = {"name": name, **({"namespace": namespace} if namespace else {})}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def is_terminating(obj: Object) -> bool:
    return "deletionTimestamp" in obj["metadata"]


def labelled(obj: Object, labels: dict[str, str]) -> Object:
    merged = {**dig(obj, "metadata", "labels", default={}), **labels}
    return {**obj, "metadata": {**obj.get("metadata", {}), "labels": merged}}


def merge_patch(target: Any, patch: Any) -> Any:
    """RFC 7386: maps merge, null deletes, and anything else replaces."""
    if not isinstance(patch, dict):
        return patch
    merged = dict(target) if isinstance(target, dict) else {}
    for key, value in patch.items():
        if value is None:
            merged.pop(key, None)
        else:
            merged[key] = merge_patch(merged.get(key), value)
    return merged


def defined_kind(crd: Object) -> str:
    return f"{dig(crd, 'spec', 'names', 'kind')}.{dig(crd, 'spec', 'group')}"


def secret_text(secret: Object, key: str) -> str | None:
    """Return one value of a Secret's manifest. It is None if Argo CD has hidden it."""
    with suppress(ValueError, TypeError):
        text = dig(secret, "stringData", key)
        return str(text or b64decode(dig(secret, "data", key), validate=True).decode()).strip()
    return None


def selector_text(selector: Object) -> str:
    """Return a label selector in the form in which the API server takes it."""
    terms = [f"{name}={value}" for name, value in (selector.get("matchLabels") or {}).items()]
    for term in selector.get("matchExpressions") or ():
        name, values = term["key"], ",".join(term.get("values") or ())
        forms = {"In": f"{name} in ({values})", "NotIn": f"{name} notin ({values})"}
        terms.append({**forms, "Exists": name, "DoesNotExist": f"!{name}"}[term["operator"]])
    return ",".join(terms)


def is_secret(obj: Object) -> bool:
    return qualified_kind(obj) == "Secret"


_SET_BY_THE_SERVER = (
    "uid resourceVersion generation selfLink managedFields ownerReferences creationTimestamp "
    "deletionTimestamp deletionGracePeriodSeconds"
)
_JOB_LABELS = ("controller-uid", "batch.kubernetes.io/controller-uid")


def without_cluster_state(exported: Object) -> Object:
    """Return a copy without what its own cluster gave it, which another would refuse."""
    obj = deepcopy(exported)
    is_exported = bool(obj["metadata"].keys() & {"uid", "resourceVersion"})
    _drop(obj["metadata"], *_SET_BY_THE_SERVER.split())
    if not (is_exported or "clusterIPs" in dig(obj, "spec", default={})):
        return obj
    spec = obj["spec"] if isinstance(obj.get("spec"), dict) else {}
    obj.pop("status", None)
    # Or Argo CD would take it for a resource of an app that has left Git.
    dig(obj, "metadata", "annotations", default={}).pop("argocd.argoproj.io/tracking-id", None)
    if obj["kind"] == "Service":
        keys = ["clusterIPs", "ipFamilies", "ipFamilyPolicy", "healthCheckNodePort"]
        _drop(spec, *keys, *(["clusterIP"] if spec.get("clusterIP") != "None" else []))
        for port in spec.get("ports") or []:
            _drop(port, "nodePort")
    elif obj["kind"] == "Job" and not spec.get("manualSelector"):
        _drop(spec, "selector")
        _drop(dig(spec, "template", "metadata", "labels", default={}), *_JOB_LABELS)
    elif obj["kind"] == "Pod":
        _drop(spec, "nodeName", "priority", "preemptionPolicy")
    elif obj["kind"] == "PersistentVolume":
        _drop(dig(spec, "claimRef", default={}), "uid", "resourceVersion")
    elif obj["kind"] == "PersistentVolumeClaim":
        binding = ("pv.kubernetes.io/bind-completed", "pv.kubernetes.io/bound-by-controller")
        _drop(dig(obj, "metadata", "annotations", default={}), *binding)
    return obj


def _drop(holder: Object, *keys: str) -> None:
    for key in keys:
        holder.pop(key, None)


ANY_OBJECT = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
_FOR_READERS = ("description", "example", "title", "externalDocs")
_HOLD_SCHEMAS = (
    "openAPIV3Schema",
    "items",
    "additionalProperties",
    "not",
    "allOf",
    "anyOf",
    "oneOf",
)


def uid_and_generation(obj: Object) -> tuple[str, int]:
    """Return what differs whenever an object's spec does."""
    return obj["metadata"]["uid"], obj["metadata"]["generation"]


def served_versions(crd: Object) -> list[str]:
    return [version["name"] for version in crd["spec"]["versions"] if version.get("served")]


def without_schemas(crd: Object) -> Object:
    """Return a CRD that serves the same APIs, and accepts any object."""
    spec = {key: crd["spec"][key] for key in ("group", "names", "scope")}
    spec["versions"] = [
        {key: version[key] for key in ("name", "served", "storage")}
        | {"schema": {"openAPIV3Schema": ANY_OBJECT}}
        for version in crd["spec"]["versions"]
    ]
    stub = manifest(crd["apiVersion"], crd["kind"], crd["metadata"]["name"], spec=spec)
    stub["metadata"]["annotations"] = {"api-approved.kubernetes.io": "unapproved, simulated"}
    return stub


def without_descriptions(crd: Object) -> Object:
    """Return a CRD that accepts the same objects. Descriptions are most of a large one."""
    versions = [
        {**version, "schema": terse(version["schema"])} if dig(version, "schema") else version
        for version in dig(crd, "spec", "versions", default=[])
    ]
    return {**crd, "spec": {**crd["spec"], "versions": versions}}


def terse(schema: Any) -> Any:
    """Return a schema without its descriptions and examples."""
    if not isinstance(schema, dict):
        return list(map(terse, schema)) if isinstance(schema, list) else schema
    kept = {key: value for key, value in schema.items() if key not in _FOR_READERS}
    kept |= {key: terse(kept[key]) for key in _HOLD_SCHEMAS if key in kept}
    if isinstance(kept.get("properties"), dict):
        kept["properties"] = {name: terse(inner) for name, inner in kept["properties"].items()}
    return kept
