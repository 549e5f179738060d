"""The order of a sync.

PreSync hooks run first. Then the waves are applied from the lowest number up, and each must be
healthy before the next begins. Nothing waits for the last wave.
"""

import pytest
from lesson_tools import (
    await_held_pod,
    await_held_sync,
    edit,
    health,
    held_unready,
    milestones,
    names,
    phase,
    release,
    stays,
    synced,
)

from pytest_argocd_lab import eventually

pytestmark = pytest.mark.waves


def test_the_hook_runs_first_and_the_waves_follow_in_order(lab):
    app = synced(lab, "waves")

    steps = {
        (step["resource"].partition("-")[0], step["phase"], step["wave"]) for step in app.timeline()
    }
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
    assert app.logs("Job", names(app, "Job", "migrate-")[0]) == "migrate ok\n"
    assert app.logs("Job", "smoke") == "smoke ok\n"


def test_an_unready_wave_holds_back_the_next(lab):
    lab.repo.push("waves")
    lab.repo.commit(held_unready(lab.repo, "waves/app.yaml"))
    app = lab.app("waves")
    await_held_sync(app, "app")

    def smoke_waits():
        assert not app.get("Job", "smoke"), "waves/smoke.yaml needs a later wave than app.yaml"
        return True

    stays(lab, smoke_waits)
    release(lab, app)
    app.wait_synced()
    assert app.get("Job", "smoke")


def test_within_one_wave_nothing_is_held_back(lab):
    lab.repo.push("waves")
    same_wave = edit(lab.repo, "waves/smoke.yaml", 'sync-wave: "1"', 'sync-wave: "0"')
    lab.repo.commit(held_unready(lab.repo, "waves/app.yaml") | same_wave)
    app = lab.app("waves")
    await_held_pod(app)

    eventually(lambda: app.get("Job", "smoke"))
    assert "app available" not in milestones(app)


@pytest.mark.myth("A sync waits for every wave to be healthy.")
def test_the_last_wave_is_not_awaited(lab):
    lab.repo.push("waves")
    lab.repo.commit(edit(lab.repo, "waves/smoke.yaml", "echo smoke ok", "exit 1"))
    app = lab.app("waves")

    eventually(lambda: health(app) == "Degraded" and phase(app) != "Running")
    assert lab.observe("operation and health", (phase(app), health(app))) == (
        "Succeeded",
        "Degraded",
    )


def test_a_failing_wave_with_another_after_it_fails_the_operation(lab):
    lab.repo.push("waves")
    failing = edit(lab.repo, "waves/smoke.yaml", "echo smoke ok", "exit 1")
    lab.repo.commit(failing | edit(lab.repo, "waves/config.yaml", '"-1"', '"2"'))
    app = lab.app("waves", spec={"syncPolicy": {"retry": {"limit": 0}}})

    app.wait_failed()
    assert phase(app) == "Failed"
    assert app.get("ConfigMap", "settings") is None
