"""What goes with a deleted Application.

By itself, nothing: the Application is only a record. The resources finalizer is what makes
Argo CD delete the resources first.
"""

from lesson_tools import stays


def test_only_under_the_finalizer_do_the_resources_go_and_the_namespace_stays(lab):
    lab.repo.push("scenarios/deletion")
    app, control = lab.app("scenarios/deletion"), lab.app("scenarios/deletion")
    app.wait_synced()
    control.wait_synced()

    app.delete(cascade=True)  # adds resources-finalizer.argocd.argoproj.io, then deletes
    assert lab.observe("with the finalizer", app.names("ConfigMap", "note")) == []
    assert app.field(f"Namespace/{app.namespace}", "/status/phase") == "Active"

    control.delete(cascade=False)  # as `kubectl delete` does
    stays(lab, lambda: control.get("ConfigMap", "note"))
