"""Empty volumes in place of the user's storage, so that a pod with a claim can be scheduled."""

import threading
from contextlib import suppress

from .._model.objects import Object, dig, manifest
from .._util.kube import ApiError, Kube
from .._util.waiting import attempts

_SECONDS_FOR_THE_BINDER = 2


def provision(kube: Kube, stopped: threading.Event) -> None:
    """Gives each claim a volume, and removes that with the claim, until `stopped` is set."""
    for event in kube.follow("PersistentVolumeClaim", None, stopped):
        claim = event["object"]
        with suppress(ApiError):  # the claim's own status says that it is not bound
            if event["type"] == "DELETED":
                kube.delete("PersistentVolume", _own_name(claim))
            elif _is_left_pending(kube, claim) and not kube.live(volume := _volume_for(claim)):
                kube.apply(volume)


def _is_left_pending(kube: Kube, claim: Object) -> bool:
    """Whether the claim waits, although Kubernetes could have bound one of the user's volumes."""
    for _ in attempts(_SECONDS_FOR_THE_BINDER):
        if dig(claim, "status", "phase") != "Pending":
            return False
        if all(dig(volume, "spec", "claimRef") for volume in kube.list("PersistentVolume")):
            break
        claim = kube.live(claim) or {}
    return bool(claim) and dig(kube.live(claim), "status", "phase") == "Pending"


def _own_name(claim: Object) -> str:
    return f"simulated-{claim['metadata']['uid']}"


def _volume_for(claim: Object) -> Object:
    wanted, metadata = claim["spec"], claim["metadata"]
    name = wanted.get("volumeName") or _own_name(claim)
    copied = ("accessModes", "storageClassName", "volumeMode")
    spec = {
        "capacity": wanted["resources"]["requests"],
        "claimRef": {key: metadata[key] for key in ("name", "namespace", "uid")},
        "hostPath": {"path": f"/tmp/{name}", "type": "DirectoryOrCreate"},  # on the node
        **{key: wanted[key] for key in copied if key in wanted},
    }
    return manifest("v1", "PersistentVolume", name, spec=spec)
