"""Changing argocd-cm for one test. That disturbs every app, so no other test runs meanwhile."""

import fcntl
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from .._model.objects import dig
from .._state.folder import LabFolder
from .workspace import Workspace


@contextmanager
def turn(folder: LabFolder, is_alone: bool) -> Iterator[None]:
    """Waits until a test may run, and holds that right."""
    with (folder.path / "tests.lock").open("ab") as running:
        with (folder.path / "queue.lock").open("ab") as queue:  # so that none overtakes
            fcntl.flock(queue, fcntl.LOCK_EX)
            fcntl.flock(running, fcntl.LOCK_EX if is_alone else fcntl.LOCK_SH)
        yield


def change_argocd_cm(workspace: Workspace, data: Mapping[str, str]) -> None:
    """Sets keys until the workspace is closed."""
    place = ("ConfigMap", "argocd-cm", workspace.connection.namespace)
    present = dig(workspace.kube.get(*place), "data", default={})
    workspace.ledger.argocd_cm = {
        key: present.get(key) for key in data
    } | workspace.ledger.argocd_cm
    workspace.save()
    workspace.kube.patch(*place, {"data": dict(data)})
