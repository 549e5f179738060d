"""The resources of a render by their keys, in a form in which only a real change differs."""

import base64
import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace

from .._model.application import TRACKING_ID
from .._model.keys import ResourceKey
from .._model.objects import Object, dig, qualified_kind
from .._project.rewrite import remove_annotations

Resources = dict[ResourceKey, Object]


def by_key(
    manifests: Iterable[Object], namespace: str, is_namespaced: Callable[[str], bool]
) -> Resources:
    """Returns the resources. `namespace` is the app's, for those that name none."""
    resources: Resources = {}
    for obj in sorted(map(normalized, manifests), key=lambda o: json.dumps(o, sort_keys=True)):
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


def normalized(manifest: Object) -> Object:
    """Returns it without Argo CD's annotation, and a Secret with its data as plain text.

    The instance label stays: it is the user's own, unless Argo CD tracks by label.
    """
    obj = deepcopy(manifest)
    remove_annotations(obj, TRACKING_ID)
    metadata = dig(obj, "metadata", default={})
    for name in [each for each in ("labels", "annotations") if not metadata.get(each, True)]:
        del metadata[name]
    if qualified_kind(obj) == "Secret":
        data, plain = obj.pop("data", None) or {}, obj.pop("stringData", None) or {}
        if isinstance(data, dict) and isinstance(plain, dict):
            obj["data"] = {name: _decoded(value) for name, value in data.items()} | plain
        else:
            obj["data"] = {"(not a map)": json.dumps([data, plain])}
    return obj


def _decoded(value: object) -> object:
    with suppress(ValueError, TypeError):
        encoded = str(value).replace("\n", "")
        return base64.b64decode(encoded, validate=True).decode(errors="backslashreplace")
    return value
