"""Waiting for a deleted namespace to go."""

import re
from contextlib import suppress

from .._model.errors import LabError
from .._model.objects import Object, condition
from .._util.kube import ApiError, Kube
from .._util.waiting import attempts
from .ledger import release


def await_removal(kube: Kube, name: str, seconds: float = 90, hurry: bool = False) -> None:
    """Kubernetes begins only after 5 s. To `hurry`, the lab does that work, and kills the pods."""
    holding, kinds = "", kube.deletable_kinds() if hurry else []
    for _ in attempts(seconds):
        namespace = kube.get("Namespace", name)
        if not namespace:
            return
        if hurry:
            _empty_and_finalize(kube, namespace, kinds)
        holding = condition(namespace, "NamespaceFinalizersRemaining").get("message", "")
        if "argocd.argoproj.io" in holding:  # a hook that started as its app was deleted
            content = condition(namespace, "NamespaceContentRemaining").get("message", "")
            for kind in re.findall(r"(\S+?)\.? has \d+ resource", content):
                for obj in kube.list(kind, name):
                    release(kube, obj)
    raise LabError(
        f"The namespace {name} is still being deleted after {seconds:g} s. {holding}\n"
        f"`kubectl describe namespace {name}` shows what holds it."
    )


def _empty_and_finalize(kube: Kube, namespace: Object, kinds: list[str]) -> None:
    name = namespace["metadata"]["name"]
    with suppress(ApiError):  # Kubernetes may be at it too
        left = [(kind, obj) for kind in kinds for obj in kube.list(kind, name)]
        for kind, obj in left:
            kube.delete(kind, obj["metadata"]["name"], name, gracePeriodSeconds=0)
        if not left:
            path = f"{kube.path('Namespace', name, None)}/finalize"
            kube.call("PUT", path, {**namespace, "spec": {"finalizers": []}})
