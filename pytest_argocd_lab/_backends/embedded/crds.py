"""Argo CD's CRDs: upstream's for the running version or, where those cannot be had, open ones."""

from pathlib import Path
from typing import Any

from ..._model.objects import Object, manifest
from ..._tools import manifests

_ANYTHING = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}


def definitions(upstream_manifest: Path | None) -> list[Object]:
    if not upstream_manifest:
        return [_open(*names) for names in _KINDS]
    objects = manifests.parse(upstream_manifest)
    return [_trimmed(obj) for obj in objects if obj["kind"] == "CustomResourceDefinition"]


def _trimmed(crd: Object) -> Object:
    """Return the CRD without what only slows the API server's start, which is most of it.

    That is the prose, the status, and each generator's copy of the schema of an Application.
    """
    for version in crd["spec"]["versions"]:
        schema = version["schema"]["openAPIV3Schema"]
        schema["properties"]["status"] = _ANYTHING
        version["schema"]["openAPIV3Schema"] = _without_repeats(schema, in_a_generator=False)
    return crd


def _without_repeats(schema: Any, in_a_generator: bool) -> Any:
    if not isinstance(schema, dict):
        return schema
    return {
        key: _ANYTHING
        if in_a_generator and key == "template"
        else _without_repeats(inner, in_a_generator or key == "generators")
        for key, inner in schema.items()
        if not (key == "description" and isinstance(inner, str))
    }


_KINDS = (("Application", "app"), ("AppProject", "appproj"), ("ApplicationSet", "appset"))


def _open(kind: str, short_name: str) -> Object:
    """Return a CRD that accepts any field."""
    plural = f"{kind.lower()}s"
    version: Object = {"name": "v1alpha1", "served": True, "storage": True}
    version["schema"] = {"openAPIV3Schema": _ANYTHING}
    if kind == "Application":
        version["additionalPrinterColumns"] = [
            {
                "name": f"{part.title()} Status",
                "type": "string",
                "jsonPath": f".status.{part}.status",
            }
            for part in ("sync", "health")
        ]
    if kind == "ApplicationSet":
        version["subresources"] = {"status": {}}
    spec = {
        "group": "argoproj.io",
        "scope": "Namespaced",
        "names": {"kind": kind, "plural": plural, "shortNames": [short_name, f"{short_name}s"]},
        "versions": [version],
    }
    name = f"{plural}.argoproj.io"
    return manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", name, spec=spec)
