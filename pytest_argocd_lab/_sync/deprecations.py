"""The API server's warnings about deprecated APIs. Argo CD gets them too, and shows none."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from .._model import application
from .._model.findings import Note
from .._model.keys import ResourceKey
from .._model.objects import Object
from .._model.pipeline import Rendered
from .._util.kube import ApiError, Kube, UnknownKind


class Deprecations:
    def __init__(self, kube: Kube, apps: Sequence[Rendered]) -> None:
        self._warnings: dict[tuple[str, str], list[str]] = {}
        examples = {_api(obj): obj for rendered in apps for obj in rendered.manifests or ()}
        for api, obj in examples.items():
            with suppress(ApiError, UnknownKind):  # what is not served has its finding
                self._warnings[api] = kube.warnings_for(obj) if api[0] else []

    def notes(self, rendered: Rendered) -> Iterator[Note]:
        namespace = application.destination_namespace(rendered.app.manifest)
        for obj in rendered.manifests or ():
            for warning in self._warnings.get(_api(obj), ()):
                key = ResourceKey.of(obj, rendered.app.cluster, namespace)
                yield Note(key, f"The API server warns: {warning}")


def _api(obj: Object) -> tuple[str, str]:
    return str(obj.get("apiVersion") or ""), str(obj["kind"])
