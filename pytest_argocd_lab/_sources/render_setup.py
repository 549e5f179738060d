"""What Argo CD needs before it renders an app under that app's own project and namespace."""

import threading
from collections.abc import Sequence

from .._backends.argocd_settings import open_project
from .._client.command_lab import CommandLab
from .._model.application import IN_CLUSTER
from .._model.errors import LabError
from .._model.keys import AppKey
from .._model.names import is_namespace, is_object_name
from .._model.objects import Object, manifest
from .._util.kube import ApiError
from .._util.waiting import attempts
from .rewrite import in_own_cluster

_preparing = threading.Lock()


def for_rendering(lab: CommandLab, apps: Sequence[tuple[AppKey, Object]]) -> list[Object]:
    """Create the apps' projects and namespaces, and return each app as it is to be rendered.

    These projects permit everything. What production's permit is for the controller to say.
    """
    home = lab.connection.namespace
    ready = [_placed(key, app, home) for key, app in apps]
    with _preparing:
        for namespace in {app["metadata"]["namespace"] for app in ready} - {home}:
            lab.apply_for_argocd(manifest("v1", "Namespace", namespace))
        new = [
            name
            for name in {app["spec"]["project"] for app in ready} - {"default"}
            if lab.apply_for_argocd(open_project(name, home, sourceNamespaces=["*"]))
        ]
        if new:
            _await_project(lab, new[-1])
    return ready


def _placed(key: AppKey, app: Object, home: str) -> Object:
    """An invalid name is left for the sync, where Argo CD says what is wrong with it."""
    is_elsewhere = not key.is_in_the_control_plane and is_namespace(key.namespace)
    project = app["spec"].get("project")
    return {
        **app,
        "metadata": {**app["metadata"], "namespace": key.namespace if is_elsewhere else home},
        "spec": {
            **in_own_cluster(app)["spec"],
            "project": project if is_object_name(project) else "default",
        },
    }


def _await_project(lab: CommandLab, project: str) -> None:
    """Wait until argocd-server knows this project, and with it all that were made before."""
    connection, name = lab.connection, lab.workspace.unique("probe")
    source = {"repoURL": "https://probe.invalid", "path": "."}
    spec = {"project": project, "source": source, "destination": {"server": IN_CLUSTER}}
    for _ in attempts(60, longest=0.05):
        try:
            connection.render_apps.create(name, connection.namespace, spec)
        except ApiError as error:
            refusal = error
        else:
            connection.render_apps.delete(name, connection.namespace)
            return
    raise LabError(f"argocd-server accepts no Application: {refusal}")
