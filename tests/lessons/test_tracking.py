"""No Helm release exists.

Argo CD runs `helm template` and applies the result itself, so Helm knows nothing of the app.
Argo CD marks what it owns: with a label up to 2.x, and with an annotation from 3.0.
"""

import pytest

ANNOTATION = "/metadata/annotations/argocd.argoproj.io~1tracking-id"
LABEL = "/metadata/labels/app.kubernetes.io~1instance"


def test_argo_cd_leaves_no_helm_release_where_helm_install_leaves_one(lab):
    lab.repo.push("charts/web")
    app = lab.app("charts/web")
    app.wait_synced()
    assert lab.observe("Secrets", app.names("Secret")) == []
    assert lab.helm("list", "-n", app.namespace, "--short").stdout.split() == []

    lab.helm("install", "by-hand", "charts/web", "-n", app.namespace)
    assert app.field("Secret/sh.helm.release.v1.by-hand.v1", "/type") == "helm.sh/release.v1"
    assert lab.helm("list", "-n", app.namespace, "--short").stdout.split() == ["by-hand"]


def test_the_release_name_defaults_to_the_applications_name(lab):
    lab.repo.push("charts/web")
    app = lab.app("charts/web")
    control = lab.app("charts/web", helm={"releaseName": "chosen"})
    app.wait_synced()
    control.wait_synced()

    assert app.names("Deployment") == [f"{app.name}-web"]
    assert control.names("Deployment") == ["chosen-web"]


@pytest.mark.lab_needs("default-tracking")
def test_the_tracking_mark_is_a_label_before_3_0_and_an_annotation_since(lab):
    lab.repo.push("charts/web")
    app = lab.app("charts/web")
    app.wait_synced()

    greeting = f"ConfigMap/{app.name}-greeting"
    marks = {"annotation": app.field(greeting, ANNOTATION), "label": app.field(greeting, LABEL)}
    lab.observe("tracked by", [kind for kind, mark in marks.items() if mark])
    if lab.version >= "3.0":
        tracking_id = f"{app.name}:/ConfigMap:{app.namespace}/{app.name}-greeting"
        assert marks == {"annotation": tracking_id, "label": None}
    else:
        assert marks == {"annotation": None, "label": app.name}

    lab.kubectl("create", "configmap", "by-hand", "-n", app.namespace)
    assert app.field("ConfigMap/by-hand", ANNOTATION) is None
    assert app.field("ConfigMap/by-hand", LABEL) is None
