"""The order of a sync.

PreSync hooks run first. Then the waves are applied from the lowest number up, and each must be
healthy before the next begins. Nothing waits for the last wave.
"""

import pytest
from lesson_tools import (
    NO_RETRY,
    await_held_pod,
    await_held_sync,
    held_unready,
    images_of_ready_pods,
    release,
    stays,
    true_conditions,
)

from pytest_argocd_lab import eventually

FAILING_SMOKE = {"waves/smoke.yaml": ("echo smoke ok", "exit 1")}


def milestones(app):
    """When each object was created, completed or became available, in the order of events."""
    seen = []
    for obj in app.changes("Job", "ConfigMap", "Deployment"):
        name = obj["metadata"]["name"].partition("-")[0]
        reached = [kind for kind in true_conditions(obj) if kind in ("Complete", "Available")]
        seen += [f"{name} {word.lower()}" for word in ("created", *reached) if name != "kube"]
    return list(dict.fromkeys(seen))


def test_the_hook_runs_first_and_the_waves_follow_in_order(lab):
    lab.repo.push("waves")
    app = lab.app("waves")
    app.wait_synced()

    steps = {(s["resource"].partition("-")[0], s["phase"], s["wave"]) for s in app.timeline()}
    assert steps >= {
        ("Job/migrate", "PreSync", 0),
        ("ConfigMap/settings", "Sync", -1),
        ("Deployment/app", "Sync", 0),
        ("Job/smoke", "Sync", 1),
    }, "see the hook and sync-wave annotations in waves/"
    assert lab.observe("order", milestones(app)) == [
        "migrate created",
        "migrate complete",
        "settings created",
        "app created",
        "app available",
        "smoke created",
        "smoke complete",
    ]
    assert app.logs("Job", app.names("Job", "migrate-")[0]) == "migrate ok\n"
    assert app.logs("Job", "smoke") == "smoke ok\n"
    images = sorted(pod["spec"]["containers"][0]["image"] for pod in app.list("Pod"))
    assert images == ["busybox:1.36", "busybox:1.36", "nginx:1.27-alpine"]


def test_an_unready_wave_holds_back_the_next(lab):
    lab.repo.push("waves")
    lab.repo.replace(held_unready("waves/app.yaml"))
    app = lab.app("waves")
    await_held_sync(app)
    stays(lab, lambda: app.names("Job", "smoke") == [])

    release(lab, app)
    app.wait_synced()
    assert app.names("Job", "smoke") == ["smoke"]


def test_within_one_wave_nothing_is_held_back(lab):
    same_wave = {"waves/smoke.yaml": ('sync-wave: "1"', 'sync-wave: "0"')}
    lab.repo.push("waves")
    lab.repo.replace(held_unready("waves/app.yaml") | same_wave)
    app = lab.app("waves")
    await_held_pod(app)

    eventually(lambda: app.get("Job", "smoke"))
    assert "app available" not in milestones(app)


@pytest.mark.myth("A sync waits for every wave to be healthy.")
def test_the_last_wave_is_not_awaited(lab):
    lab.repo.push("waves")
    lab.repo.replace(FAILING_SMOKE)
    app = lab.app("waves")

    eventually(lambda: app.health == "Degraded" and app.phase != "Running")
    seen = lab.observe("operation and health", (app.phase, app.health))
    assert seen == ("Succeeded", "Degraded")
    assert app.field("Job/smoke", "/status/failed") == 1, "see backoffLimit in waves/smoke.yaml"


def test_a_failing_wave_with_another_after_it_fails_the_operation(lab):
    lab.repo.push("waves")
    lab.repo.replace(FAILING_SMOKE | {"waves/config.yaml": ('"-1"', '"2"')})
    app = lab.app("waves", spec=NO_RETRY)

    app.wait_failed()
    assert app.phase == "Failed"
    assert app.get("ConfigMap", "settings") is None


def add_storage_that_waits_for_a_pod(lab):
    """A class and one volume of it, so that the cluster needs no provisioner."""
    name = "waves-bound-late"
    named = {"metadata": {"name": name}}
    late = {"provisioner": "argocd-lab.test/none", "volumeBindingMode": "WaitForFirstConsumer"}
    volume = {
        "storageClassName": name,
        "accessModes": ["ReadWriteOnce"],
        "capacity": {"storage": "1Mi"},
        "hostPath": {"path": f"/tmp/{name}", "type": "DirectoryOrCreate"},
    }
    lab.apply({"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass"} | named | late)
    lab.apply({"apiVersion": "v1", "kind": "PersistentVolume", "spec": volume} | named)


def test_a_wait_for_first_consumer_claim_a_wave_before_its_pod_holds_the_sync(lab):
    add_storage_that_waits_for_a_pod(lab)
    lab.repo.push("scenarios/waves")
    app = lab.app("scenarios/waves")

    waiting = "waiting for healthy state of /PersistentVolumeClaim/data"
    eventually(lambda: app.field("/status/operationState/message") == waiting)
    eventually(lambda: "WaitForFirstConsumer" in [event["reason"] for event in app.list("Event")])
    stays(lab, lambda: (app.phase, app.names("Pod")) == ("Running", []))
    assert (
        lab.observe("claim", app.field("PersistentVolumeClaim/data", "/status/phase")) == "Pending"
    )

    lab.repo.replace({"scenarios/waves/claim.yaml": ('"-1"', '"0"')})  # the pod's wave
    app.refresh()
    app.terminate()
    app.wait_synced()
    assert app.field("PersistentVolumeClaim/data", "/status/phase") == "Bound"
    assert images_of_ready_pods(app) == ["nginx:1.27-alpine"]
