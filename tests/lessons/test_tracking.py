"""No Helm release exists.

Argo CD runs `helm template` and applies the result itself, so Helm knows nothing of the app.
Argo CD marks what it owns: with a label up to 2.x, and with an annotation from 3.0.
"""

import pytest
from lesson_tools import helm_releases, live, names, synced, tracking_marks

pytestmark = pytest.mark.tracking


def test_argo_cd_leaves_no_helm_release_where_helm_install_leaves_one(lab):
    app = synced(lab, "charts/web")
    assert lab.observe("release Secrets", len(helm_releases(app))) == 0
    assert lab.helm("list", "-n", app.namespace, "--short").stdout.split() == []

    lab.helm("install", "by-hand", "charts/web", "-n", app.namespace)
    assert len(helm_releases(app)) == 1
    assert lab.helm("list", "-n", app.namespace, "--short").stdout.split() == ["by-hand"]


def test_the_release_name_defaults_to_the_applications_name(lab):
    app = synced(lab, "charts/web")
    assert names(app, "Deployment") == [f"{app.name}-web"]

    control = synced(lab, "charts/web", helm={"releaseName": "chosen"})
    assert names(control, "Deployment") == ["chosen-web"]


@pytest.mark.lab_needs("default-tracking")
def test_the_tracking_mark_is_a_label_before_3_0_and_an_annotation_since(lab):
    app = synced(lab, "charts/web")
    marks = tracking_marks(live(app, "ConfigMap", f"{app.name}-greeting"))
    lab.observe("tracked by", [kind for kind, mark in marks.items() if mark])
    if lab.version >= "3.0":
        tracking_id = f"{app.name}:/ConfigMap:{app.namespace}/{app.name}-greeting"
        assert marks == {"annotation": tracking_id, "label": None}
    else:
        assert marks == {"annotation": None, "label": app.name}

    lab.kubectl("create", "configmap", "by-hand", "-n", app.namespace)
    assert tracking_marks(live(app, "ConfigMap", "by-hand")) == {"annotation": None, "label": None}
