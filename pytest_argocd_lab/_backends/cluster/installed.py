"""An Argo CD that is in the cluster already. The lab uses it as it is."""

from dataclasses import dataclass

from ..._model import lab_needs
from ..._model.errors import LabError
from ..._model.objects import Object, dig
from ..._state.folder import OWNER_LABEL
from ..._util.kube import Kube

_COMPONENT = "app.kubernetes.io/component=application-controller"


@dataclass(frozen=True)
class Installation:
    controller: Object
    unmet_needs: dict[str, str]

    @property
    def namespace(self) -> str:
        return str(self.controller["metadata"]["namespace"])


def find(kube: Kube) -> Installation | None:
    kinds = ("StatefulSet.apps", "Deployment.apps")
    controllers = [obj for kind in kinds for obj in kube.list(kind, labelSelector=_COMPONENT)]
    if not controllers:
        return None
    usual = [obj for obj in controllers if obj["metadata"]["namespace"] == "argocd"]
    if len(controllers) > 1 and not usual:
        namespaces = ", ".join(obj["metadata"]["namespace"] for obj in controllers)
        raise LabError(
            f"The cluster has several Argo CDs ({namespaces}). Use one that has at most one."
        )
    controller = (usual or controllers)[0]
    refuse_another_labs(controller)
    return Installation(controller, _unmet_needs(kube, controller["metadata"]["namespace"]))


def refuse_another_labs(obj: Object) -> None:
    if other := dig(obj, "metadata", "labels", OWNER_LABEL):
        raise LabError(
            f"The lab {other} is using this cluster, and a cluster holds one lab at a time. "
            f"Wait for its run, or end it with `argocd-lab down {other}`."
        )


def _unmet_needs(kube: Kube, namespace: str) -> dict[str, str]:
    unmet = {
        lab_needs.LESSON_SETTINGS: "the lab does not edit the argocd-cm of an Argo CD that it found"
    }
    config = dig(kube.get("ConfigMap", "argocd-cm", namespace), "data", default={})
    keys = ("application.resourceTrackingMethod", "application.instanceLabelKey", "installationID")
    if changed := [key for key in keys if config.get(key)]:
        unmet[lab_needs.DEFAULT_TRACKING] = f"this Argo CD sets {changed[0]}"
    if not dig(kube.get("Secret", "argocd-secret", namespace), "data", "server.secretkey"):
        unmet[lab_needs.ARGOCD_CLI] = (
            "`argocd --core` would write into argocd-secret, which the lab did not make"
        )
    return unmet
