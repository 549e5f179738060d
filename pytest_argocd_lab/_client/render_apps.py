"""The Applications that exist only so that argocd-server renders them."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy

from .._model.application import SKIP_RECONCILE
from .._model.objects import APPLICATION, Object
from .._state.access import LabAccess
from .argocd_api import ArgoCDApi

_LABEL = "argocd-lab/only-rendered"


class RenderApps:
    """No two threads may use one name at once."""

    def __init__(self, lab: LabAccess, api: ArgoCDApi) -> None:
        self._lab, self._api = lab, api
        # A command that never syncs lets each stay, since most are rendered several times.
        self.may_stay = False
        self._staying: dict[tuple[str, str], tuple[str, Object]] = {}  # the given and stored spec
        self._dry_runs: dict[str, tuple[Object, list[str]]] = {}

    def create(self, name: str, namespace: str, spec: Object) -> Object:
        """Have argocd-server check and create an Application that no controller touches."""
        metadata = {
            "name": name,
            "namespace": namespace,
            "labels": {_LABEL: "true"},
            "annotations": {SKIP_RECONCILE: "true"},
        }
        body = {"metadata": metadata, "spec": spec}
        return self._api.call("POST", "applications?validate=false", body)

    def delete(self, name: str, namespace: str) -> None:
        self._staying.pop((namespace, name), None)
        self._lab.argocd_kube.delete(APPLICATION, name, namespace)

    @contextmanager
    def existing(self, name: str, namespace: str, spec: Object) -> Iterator[Object]:
        """Have this Application for the length of a `with` block. Yield its stored spec."""
        key, given = (namespace, name), json.dumps(spec, sort_keys=True)
        if key in self._staying and self._staying[key][0] != given:
            self.delete(name, namespace)
        if key not in self._staying:
            self._staying[key] = given, self.create(name, namespace, spec)["spec"]
        try:
            yield deepcopy(self._staying[key][1])
        finally:
            if not self.may_stay:
                self.delete(name, namespace)

    def dry_run(
        self, obj: Object, create: Callable[[], tuple[Object, list[str]]]
    ) -> tuple[Object, list[str]]:
        """Return what `create` does, which needs the object's name to be free."""
        if (text := json.dumps(obj, sort_keys=True)) not in self._dry_runs:
            namespace, name = obj["metadata"]["namespace"], obj["metadata"].get("name")
            if obj["kind"] == "Application" and (namespace, name) in self._staying:
                self.delete(name, namespace)
            self._dry_runs[text] = create()
        return deepcopy(self._dry_runs[text])

    def delete_all(self) -> None:
        kube = self._lab.argocd_kube
        for namespace in {namespace for namespace, _ in self._staying}:
            path = kube.path(APPLICATION, None, namespace)
            kube.call("DELETE", path, query={"labelSelector": _LABEL}, timeout=300)
        self._staying.clear()
