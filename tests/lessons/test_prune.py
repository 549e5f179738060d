"""What is deleted when it leaves Git.

Only what Argo CD tracks is ever pruned, and only when a sync is told to prune. What was written
into a pruned object is gone for good.
"""

import pytest
from lesson_tools import (
    awaiting_prune,
    conditions,
    data,
    finish_sync,
    names,
    patch,
    stays,
    sync_status,
    synced,
)

pytestmark = pytest.mark.prune

PATH = "scenarios/prune"
WITHOUT_STORE = {f"{PATH}/store.yaml": None}


def test_with_prune_off_a_removed_resource_stays_until_a_manual_prune(lab):
    app = synced(lab, PATH)
    lab.repo.commit(WITHOUT_STORE)
    app.refresh()
    assert (sync_status(app), awaiting_prune(app)) == ("OutOfSync", ["store"])
    assert finish_sync(app) == "Succeeded"
    assert app.get("ConfigMap", "store")

    app.sync(prune=True)
    app.wait_synced()
    assert app.get("ConfigMap", "store") is None


def test_automated_prune_deletes_it_and_never_what_is_untracked(lab):
    app = synced(lab, PATH, prune=True)
    lab.kubectl("create", "-n", app.namespace, "secret", "generic", "by-hand")
    lab.kubectl(
        "create",
        "-n",
        app.namespace,
        "deployment",
        "by-hand",
        "--image=nginx:1.27-alpine",
        "--replicas=0",
    )

    lab.repo.commit(WITHOUT_STORE)
    app.wait_synced()
    assert app.get("ConfigMap", "store") is None
    assert (names(app, "Secret"), names(app, "Deployment")) == (["by-hand"], ["by-hand"])
    assert [resource["name"] for resource in app.status["resources"]] == ["keep"]


def test_automated_prune_refuses_an_empty_render_unless_it_is_allowed(lab):
    app = synced(lab, PATH, prune=True)
    lab.repo.commit(WITHOUT_STORE | {f"{PATH}/keep.yaml": None, f"{PATH}/README.md": "Empty.\n"})
    assert "wipe out all resources" in app.wait_failed()
    assert lab.observe("conditions", conditions(app)) == ["SyncError"]
    stays(lab, lambda: app.get("ConfigMap", "keep"))

    app.update({"syncPolicy": {"automated": {"allowEmpty": True}}})
    app.wait_synced()
    assert app.get("ConfigMap", "keep") is None


def test_pruning_and_recreating_does_not_bring_the_data_back(lab):
    app = synced(lab, PATH, prune=True)
    for name in ("keep", "store"):
        patch(lab, app, f"configmap/{name}", {"data": {"written": "at run time"}})

    removal = lab.repo.commit(WITHOUT_STORE)
    app.wait_synced()
    lab.repo.revert(removal)
    app.wait_synced()
    assert "written" not in data(app, "store")
    assert "written" in data(app, "keep")
