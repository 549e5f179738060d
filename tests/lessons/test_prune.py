"""What is deleted when it leaves Git.

Only what Argo CD tracks is ever pruned, and only when a sync is told to prune. What was written
into a pruned object is gone for good.
"""

from lesson_tools import awaiting_prune, stays

PATH = "scenarios/prune"
WITHOUT_STORE = {f"{PATH}/store.yaml": None}


def test_with_prune_off_a_removed_resource_stays_until_a_manual_prune(lab):
    lab.repo.push(PATH)
    app = lab.app(PATH)
    app.wait_synced()

    lab.repo.commit(WITHOUT_STORE)
    app.refresh()
    assert lab.observe("without prune", app.sync_status) == "OutOfSync"
    assert awaiting_prune(app) == ["store"]
    app.sync()
    app.wait_for(phase="Succeeded")
    assert app.get("ConfigMap", "store")

    app.sync(prune=True)
    app.wait_synced()
    assert app.get("ConfigMap", "store") is None


def test_automated_prune_deletes_it_and_never_what_is_untracked(lab):
    lab.repo.push(PATH)
    app = lab.app(PATH, prune=True)
    app.wait_synced()
    create = ["create", "-n", app.namespace]
    lab.kubectl(*create, "secret", "generic", "by-hand")
    lab.kubectl(*create, "deployment", "by-hand", "--image=nginx:1.27-alpine", "--replicas=0")

    lab.repo.commit(WITHOUT_STORE)
    app.wait_synced()
    assert app.get("ConfigMap", "store") is None
    assert (app.names("Secret"), app.names("Deployment")) == (["by-hand"], ["by-hand"])
    assert [resource["name"] for resource in app.status["resources"]] == ["keep"]


def test_automated_prune_refuses_an_empty_render_unless_it_is_allowed(lab):
    lab.repo.push(PATH)
    app = lab.app(PATH, prune=True)
    app.wait_synced()

    lab.repo.commit(WITHOUT_STORE | {f"{PATH}/keep.yaml": None, f"{PATH}/README.md": "Empty.\n"})
    assert "wipe out all resources" in app.wait_failed()
    assert lab.observe("conditions", app.conditions) == ["SyncError"]
    stays(lab, lambda: app.get("ConfigMap", "keep"))

    app.update({"syncPolicy": {"automated": {"allowEmpty": True}}})
    app.wait_synced()
    assert app.get("ConfigMap", "keep") is None


def test_pruning_and_recreating_does_not_bring_the_data_back(lab):
    lab.repo.push(PATH)
    app = lab.app(PATH, prune=True)
    app.wait_synced()
    for name in ("keep", "store"):
        lab.kubectl("patch", "-n", app.namespace, "configmap", name, "-p", "data: {written: live}")

    removal = lab.repo.commit(WITHOUT_STORE)
    app.wait_synced()
    lab.repo.revert(removal)
    app.wait_synced()
    assert app.field("ConfigMap/store", "/data/written") is None
    assert app.field("ConfigMap/keep", "/data/written") == "live"
