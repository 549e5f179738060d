"""The Kubernetes API as plain dicts."""

from __future__ import annotations

import builtins
import json
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from threading import Event
from typing import Any
from urllib.parse import quote, urlencode

import urllib3

from .._model.errors import LabError
from .._model.objects import Object, qualified_kind, uid_and_generation
from . import yaml_writer
from .kube_transport import ApiRefusal, ApiRequest, Transport
from .waiting import attempts

MANAGER = "argocd-lab"
_WATCH_RETRY_SECONDS = 30
_LASTING_WATCH_SECONDS = 2  # one that lasted so long had been accepted


class ApiError(LabError):
    """`status` is the HTTP status, or 0 when the server gave no answer."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class WatchRefused(LabError):
    def __init__(self, kind: str, cause: str) -> None:
        super().__init__(f"The Kubernetes API refuses the lab's watch on {kind}: {cause}")


class UnknownKind(LabError):
    pass


@dataclass(frozen=True)
class _Resource:
    base: str
    plural: str
    namespaced: bool

    def path(self, name: str | None, namespace: str | None) -> str:
        scope = ["namespaces", namespace] if self.namespaced and namespace else []
        parts = [*scope, self.plural, *([] if name is None else [name])]
        return "/".join([self.base, *(quote(part, safe="") for part in parts)])


class Kube:
    def __init__(
        self, transport: Transport, explain_silence: Callable[[], None] = lambda: None
    ) -> None:
        """`explain_silence` may raise a better error when the server gives no answer."""
        self._explain_silence, self._transport = explain_silence, transport
        self._resources: dict[str, _Resource] = {}

    def get(self, kind: str, name: str, namespace: str | None = None) -> Object | None:
        return self._unless_absent("GET", self.path(kind, name, namespace))

    def live(self, obj: Object) -> Object | None:
        """Return the present state of a manifest, or of an entry in an Application's status."""
        identity, kind = obj.get("metadata", obj), qualified_kind(obj)
        if not (identity.get("name") and self.serves(kind)):
            return None
        return self.get(kind, identity["name"], identity.get("namespace"))

    def list(self, kind: str, namespace: str | None = None, **query: str) -> builtins.list[Object]:
        """List the objects of a kind. With a `limit`, it asks for one page after the other."""
        objects = []
        while True:
            page = self.call("GET", self.path(kind, None, namespace), query=query)
            heading = {"apiVersion": page["apiVersion"], "kind": page["kind"].removesuffix("List")}
            objects += [{**heading, **item} for item in page["items"]]
            if not (rest := page["metadata"].get("continue")):
                return objects
            query["continue"] = rest

    def generations(self, kind: str) -> frozenset[tuple[str, int]]:
        """Return each object's UID and generation, for which the server sends no spec."""
        accept = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
        page = self.call("GET", self.path(kind, None, None), headers={"Accept": accept})
        return frozenset(map(uid_and_generation, page["items"] or ()))

    def create(self, obj: Object, **query: str) -> Object:
        return self.call("POST", self._path_of(obj, None), obj, _strict(query))

    def apply(self, obj: Object, **query: str) -> Object:
        path = self._path_of(obj, obj["metadata"]["name"])
        # JSON is quicker to write and nearly always YAML too, but for its escapes of an emoji.
        body = yaml_writer.dump(obj) if "\\ud" in (text := json.dumps(obj)) else text
        content_type = (
            "application/apply-patch+yaml; charset=utf-8"  # the client leaves it as it is
        )
        return self.call("PATCH", path, body.encode(), _strict(query), content_type)

    def patch(
        self, kind: str, name: str, namespace: str | None, patch: Object, status: bool = False
    ) -> Object | None:
        """Patch an object.

        A JSON merge patch; for the status, a strategic one. None if the object is gone.
        """
        path = self.path(kind, name, namespace) + ("/status" if status else "")
        flavour = "strategic-merge" if status else "merge"
        content_type = f"application/{flavour}-patch+json"
        return self._unless_absent("PATCH", path, patch, _strict({}), content_type)

    def remove_finalizers(self, obj: Object, names: Collection[str]) -> None:
        """Remove some of an object's finalizers.

        The patch replaces the whole list, from which a controller may take another meanwhile.
        """
        live: Object | None = obj
        while live and {*names} & {*(metadata := live["metadata"]).get("finalizers", ())}:
            left = [name for name in metadata["finalizers"] if name not in names]
            patch = {
                "metadata": {"finalizers": left, "resourceVersion": metadata["resourceVersion"]}
            }
            try:
                self.patch(qualified_kind(obj), metadata["name"], metadata.get("namespace"), patch)
                return
            except ApiError as error:
                if error.status != 409:
                    raise
            live = self.live(obj)

    def delete(self, kind: str, name: str, namespace: str | None = None, **options: Any) -> None:
        body = {"propagationPolicy": "Background", **options}
        self._unless_absent("DELETE", self.path(kind, name, namespace), body)

    def logs(self, pod: str, namespace: str, container: str, **query: str) -> str:
        path = self.path("Pod", pod, namespace) + "/log"
        answer = self._request("GET", path, None, {"container": container, **query})
        return str(answer.data.decode(errors="replace"))

    def watch(self, kind: str, namespace: str | None = None, **query: str) -> Iterator[Object]:
        path = self.path(kind, None, namespace)
        stream = self._request("GET", path, None, {"watch": "true", **query}, timeout=None)
        try:
            yield from map(json.loads, stream)
        except (urllib3.exceptions.HTTPError, ValueError) as error:
            raise ApiError(0, f"The Kubernetes API ended a watch: {error}") from None
        finally:
            stream.close()

    def follow(
        self, kind: str, namespace: str | None = None, until: Event | None = None, **query: str
    ) -> Iterator[Object]:
        """Yield the events of a watch that outlasts interruptions.

        After one, each object is ADDED again. If the API keeps refusing the watch, that is raised.
        """
        while True:
            for _ in attempts(_WATCH_RETRY_SECONDS, longest=1):
                if until and until.is_set():
                    return
                began, refusal = time.monotonic(), "it ends at once"
                try:
                    for event in self.watch(kind, namespace, **query):
                        if event["type"] == "ERROR":
                            refusal = event["object"].get("message", refusal)
                        else:
                            yield event
                except ApiError as error:
                    refusal = str(error)
                    if error.status in (400, 401, 403, 404):
                        raise WatchRefused(kind, refusal) from None
                if time.monotonic() - began > _LASTING_WATCH_SECONDS:
                    break
            else:
                raise WatchRefused(kind, refusal)

    def call(
        self,
        method: str,
        path: str,
        body: Object | bytes | None = None,
        query: dict[str, str] | None = None,
        content_type: str = "application/json",
        headers: dict[str, str] | None = None,
        timeout: float = 30,
    ) -> Object:
        answer = self._request(method, path, body, query, content_type, timeout, headers)
        data: Object = json.loads(answer.data)
        return data

    def warnings_for(self, obj: Object) -> builtins.list[str]:
        """Return what the API server tells each client that uses this kind in this version."""
        path = self._path_of({**obj, "metadata": {}}, None)
        answer = self._request("GET", path, None, {"limit": "1"})
        answer.drain_conn()
        texts = (text.partition(' - "')[2][:-1] for text in answer.headers.getlist("Warning"))
        return [text.replace('\\"', '"') for text in texts]

    def is_ready(self, but_for: Iterable[str] = ()) -> bool:
        path = "/readyz?" + urlencode([("exclude", check) for check in but_for])
        try:
            return bool(self._request("GET", path.rstrip("?"), None, None, timeout=5).data == b"ok")
        except ApiError:
            return False

    def schema(self, method: str = "GET") -> bytes:
        """Return the OpenAPI schema of all kinds, in the form in which Argo CD asks for it."""
        protobuf = {"Accept": "application/com.github.proto-openapi.spec.v2@v1.0+protobuf"}
        return bytes(
            self._request(method, "/openapi/v2", None, None, timeout=120, headers=protobuf).data
        )

    def request_schema(self) -> None:
        with suppress(ApiError):
            self.schema("HEAD")

    def deletable_kinds(self) -> builtins.list[str]:
        """Return each kind that a namespace can hold."""
        kinds = {}
        for base, entry in self._served(""):
            if entry["namespaced"] and {"list", "delete"} <= {*entry["verbs"]}:
                group = base.split("/")[2] if base.startswith("/apis/") else ""
                kinds[f"{entry['kind']}.{group}".rstrip(".")] = _Resource(base, entry["name"], True)
        self._resources = kinds | self._resources
        return [*kinds]

    def forget_kinds(self) -> None:
        self._resources.clear()

    def serves(self, kind: str) -> bool:
        try:
            return bool(self.path(kind, None, None))
        except UnknownKind:
            return False

    def served_versions(self, kind: str) -> tuple[str, ...]:
        """Return each apiVersion in which the cluster has a kind of this name, in any group."""
        return tuple(
            base.partition("/api/")[2] or base.removeprefix("/apis/")
            for base, entry in self._served("")
            if entry["kind"] == kind
        )

    def plural(self, kind: str) -> str:
        return self._resource(kind).plural

    def is_namespaced(self, kind: str) -> bool:
        return self._resource(kind).namespaced

    def path(self, kind: str, name: str | None, namespace: str | None) -> str:
        if name == "":
            raise LabError(f"The name of the {kind} is empty.")
        return self._resource(kind).path(name, namespace)

    def _path_of(self, obj: Object, name: str | None) -> str:
        """Return an object's path in the API.

        In the manifest's own API version, which may not be the preferred one.
        """
        base = f"/{'apis' if '/' in obj['apiVersion'] else 'api'}/{obj['apiVersion']}"
        resource = replace(self._resource(qualified_kind(obj)), base=base)
        return resource.path(name, obj["metadata"].get("namespace"))

    def _resource(self, kind: str) -> _Resource:
        if kind not in self._resources:
            self._resources[kind] = self._discover(kind)
        return self._resources[kind]

    def _discover(self, kind: str) -> _Resource:
        """Finds a kind by what kubectl accepts: also a plural or a short name, and with a group."""
        wanted, _, group = kind.lower().partition(".")
        for base, entry in self._served(group):
            if wanted in [entry["kind"].lower(), entry["name"], *entry.get("shortNames", [])]:
                return _Resource(base, entry["name"], entry["namespaced"])
        raise UnknownKind(
            f"The cluster has no kind {kind!r}. Check the spelling, or apply its CRD first."
        )

    def _served(self, group: str) -> Iterator[tuple[str, Object]]:
        bases = [] if group else ["/api/v1"]
        for served in self.call("GET", "/apis")["groups"]:
            if group in ("", served["name"]):
                bases += [f"/apis/{version['groupVersion']}" for version in served["versions"]]
        for base in bases:
            try:
                resources = self.call("GET", base)["resources"]
            except ApiError as error:
                if error.status in (404, 503):  # an extension server that is down
                    continue
                raise
            yield from ((base, entry) for entry in resources if "/" not in entry["name"])

    def _unless_absent(self, method: str, path: str, *arguments: Any) -> Object | None:
        try:
            return self.call(method, path, *arguments)
        except ApiError as error:
            if error.status == 404:
                return None
            raise

    def _request(
        self,
        method: str,
        path: str,
        body: Object | bytes | None,
        query: dict[str, str] | None,
        content_type: str = "application/json",
        timeout: float | None = 30,
        headers: dict[str, str] | None = None,
    ) -> Any:
        request = ApiRequest(method, path, body, query or {}, content_type, headers or {}, timeout)
        try:
            return self._transport.send(request)
        except ApiRefusal as error:
            if not error.status or error.status >= 500:
                self._explain_silence()
            raise ApiError(error.status, _message(error.text)) from None
        except urllib3.exceptions.HTTPError as error:
            self._explain_silence()
            raise ApiError(0, f"The Kubernetes API does not answer: {error}") from None


def _strict(query: dict[str, str]) -> dict[str, str]:
    return {"fieldManager": MANAGER, "fieldValidation": "Strict", **query}


def _message(text: str | bytes) -> str:
    try:
        return str(json.loads(text)["message"])
    except (TypeError, ValueError, KeyError):
        return text.decode(errors="replace") if isinstance(text, bytes) else text
