"""What goes with a deleted Application.

By itself, nothing: the Application is only a record. The resources finalizer is what makes
Argo CD delete the resources first.
"""

import pytest
from lesson_tools import stays, synced

pytestmark = pytest.mark.deletion


def test_without_the_finalizer_the_resources_stay(lab):
    app = synced(lab, "scenarios/deletion")
    lab.kubectl("delete", "-n", lab.argocd_namespace, "applications.argoproj.io", app.name)
    stays(lab, lambda: app.get("ConfigMap", "note"))


def test_with_the_finalizer_they_go_and_the_namespace_stays(lab):
    app = synced(lab, "scenarios/deletion")
    app.delete(cascade=True)  # adds resources-finalizer.argocd.argoproj.io, then deletes
    assert app.get("ConfigMap", "note") is None
    assert app.get("Namespace", app.namespace)["status"]["phase"] == "Active"
