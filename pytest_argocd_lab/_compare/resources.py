"""The resources of a render by their keys, in a form in which only a real change differs."""

import base64
import json
import re
from collections.abc import Callable, Iterable
from copy import deepcopy
from dataclasses import replace
from typing import Any

from .._model.application import TRACKING_ID, remove_annotations
from .._model.keys import ResourceKey
from .._model.objects import Object, dig, qualified_kind

Resources = dict[ResourceKey, Object]


def by_key(
    manifests: Iterable[Object], namespace: str, is_namespaced: Callable[[str], bool]
) -> Resources:
    """Return the resources. `namespace` is the app's, for those that name none."""
    resources: Resources = {}
    for obj in sorted(map(normalized, manifests), key=_order):
        key = ResourceKey.of(obj, namespace=namespace)
        if not is_namespaced(key.qualified_kind):
            key = replace(key, namespace="")
        name = key.name or f"{dig(obj, 'metadata', 'generateName', default='')}*"
        key, number = replace(key, name=name), 1
        while key in resources:
            number += 1
            key = replace(key, name=f"{name} ({number})")
        resources[key] = obj
    return resources


def _order(obj: Object) -> str:
    """Resources of one name keep their order, since the last wins. The nameless have none."""
    return "" if dig(obj, "metadata", "name") else json.dumps(obj, sort_keys=True)


def normalized(manifest: Object) -> Object:
    """Return it without Argo CD's annotation, and a Secret with its data as plain text.

    The instance label stays: it is the user's own, unless Argo CD tracks by label.
    """
    obj = deepcopy(manifest)
    remove_annotations(obj, TRACKING_ID)
    metadata = dig(obj, "metadata", default={})
    for name in [word for word in ("labels", "annotations") if not metadata.get(word, True)]:
        del metadata[name]
    if qualified_kind(obj) == "Secret":
        data, plain = obj.pop("data", None) or {}, obj.pop("stringData", None) or {}
        if isinstance(data, dict) and isinstance(plain, dict):
            obj["data"] = dict(_decoded(*entry) for entry in data.items()) | plain
        else:
            obj["data"] = {"(not a map)": json.dumps([data, plain])}
    if qualified_kind(obj) in ("ConfigMap", "Secret") and isinstance(obj.get("data"), dict):
        # Here a key with no value is stored as an empty text, and is not left out.
        obj["data"] = {name: "" if value is None else value for name, value in obj["data"].items()}
    return obj


def _decoded(name: str, value: Any) -> tuple[str, Any]:
    """Return an entry of a Secret's data. Plain text there differs from the same in stringData."""
    try:
        encoded = re.sub(r"[\r\n]", "", "" if value is None else value)
        return name, base64.b64decode(encoded, validate=True).decode(errors="backslashreplace")
    except (ValueError, TypeError):
        return f"{name} (not base64)", value
