"""The order in which objects changed. Timestamps tie within a second, and watch events do not."""

from collections.abc import Iterable

from .._model.errors import LabError
from .._model.objects import Object, resource_version
from .handle import Handle


def changes(handle: Handle, kinds: Iterable[str]) -> list[Object]:
    states = [state for kind in kinds for state in _replay(handle, kind)]
    return sorted(states, key=resource_version)


def _replay(handle: Handle, kind: str) -> list[Object]:
    """From the app's creation up to the newest state that a present object has."""
    newest = max(map(resource_version, handle.kube.list(kind, handle.namespace)), default=0)
    states: list[Object] = []
    if newest <= int(handle.first_version):
        return states
    query = {"resourceVersion": handle.first_version, "timeoutSeconds": "30"}
    for event in handle.kube.watch(kind, handle.namespace, **query):
        if event["type"] == "ERROR":
            break
        states.append(event["object"])
        if resource_version(states[-1]) >= newest:
            return states
    raise LabError(
        f"The API server has forgotten the early changes of {kind}. Ask for them sooner."
    )
