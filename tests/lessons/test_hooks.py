"""A failing hook blocks a sync.

Nothing after a failed PreSync hook is applied. Automated sync then retries the same commit for
about five minutes, and a commit that mends the hook has to wait behind those retries.
"""

import pytest
from lesson_tools import NO_RETRY, await_held_sync, held_unready, release, stays, true_conditions

from pytest_argocd_lab import eventually

GREEN = {"waves/config.yaml": ("mode: blue", "mode: green")}
FAILING_HOOK = {"waves/migrate.yaml": ("echo migrate ok", "echo migrate failed; exit 1")}
MENDED_HOOK = {"waves/migrate.yaml": ("echo migrate failed; exit 1", "echo migrate ok")}
EVERY_SECOND = {"backoff": {"duration": "1s", "factor": 1}}


def further_hook(lab, phase):
    """The file of a Job like the PreSync hook, for another phase and named after it."""
    job = (lab.repo.path / "waves/migrate.yaml").read_text()
    job = job.replace("generateName: migrate-", f"name: {phase.lower()}").replace("PreSync", phase)
    return {f"waves/{phase.lower()}.yaml": job}


def test_a_failing_presync_hook_keeps_the_change_from_going_live(lab):
    lab.repo.push("waves")
    app = lab.app("waves", spec=NO_RETRY)
    app.wait_synced()

    lab.repo.replace(GREEN | FAILING_HOOK)
    app.wait_failed()
    assert lab.observe("live mode", app.field("ConfigMap/settings", "/data/mode")) == "blue"
    assert lab.observe("phase with retry.limit 0", app.phase) == "Failed"
    (failed,) = (job for job in app.list("Job") if "Failed" in true_conditions(job))
    assert app.logs("Job", failed["metadata"]["name"]) == "migrate failed\n"
    assert failed["status"]["failed"] == 1, "see backoffLimit in waves/migrate.yaml"

    lab.repo.replace(MENDED_HOOK)
    app.wait_synced()
    assert app.field("ConfigMap/settings", "/data/mode") == "green"


@pytest.mark.myth("When a hook fails, the operation is Failed.")
def test_automated_sync_stays_running_with_a_limit_of_five_retries(lab):
    lab.repo.push("waves")
    lab.repo.replace(FAILING_HOOK)
    app, control = lab.app("waves"), lab.app("waves", spec=NO_RETRY)

    assert "Retrying attempt #1" in app.wait_failed()
    assert lab.observe("phase", app.phase) == "Running"
    assert lab.observe("limit", app.field("/status/operationState/operation/retry/limit")) == 5
    control.wait_failed()
    assert control.phase == "Failed"


def test_the_hook_runs_again_until_the_limit_of_retries_fails_the_operation(lab):
    lab.repo.push("waves")
    lab.repo.replace(FAILING_HOOK)
    app = lab.app("waves", spec={"syncPolicy": {"retry": {"limit": 2} | EVERY_SECOND}})

    eventually(lambda: app.phase == "Failed")
    assert lab.observe("retries", app.field("/status/operationState/retryCount")) == 2
    assert len({job["metadata"]["uid"] for job in app.changes("Job")}) > 1


def test_a_mended_hook_waits_behind_the_retries_until_they_are_terminated(lab):
    lab.repo.push("waves")
    bad = lab.repo.replace(GREEN | FAILING_HOOK)
    app = lab.app("waves", spec={"syncPolicy": {"retry": {"limit": 99} | EVERY_SECOND}})
    app.wait_failed()

    mended = lab.repo.replace(MENDED_HOOK)
    app.refresh()
    retries = app.field("/status/operationState/retryCount")  # two more: one began after the commit
    eventually(lambda: app.field("/status/operationState/retryCount") >= retries + 2)
    assert app.field("/status/sync/revision") == mended
    assert app.field("/status/operationState/operation/sync/revision") == bad
    assert app.get("ConfigMap", "settings") is None

    app.terminate()
    app.wait_synced()
    assert app.field("ConfigMap/settings", "/data/mode") == "green"


@pytest.mark.lab_needs("argocd-cli")
def test_argocd_app_terminate_op_ends_the_retrying_operation(lab):
    lab.repo.push("waves")
    bad = lab.repo.replace(GREEN | FAILING_HOOK)
    slow_retries = {"syncPolicy": {"retry": {"limit": 5, "backoff": {"duration": "3m"}}}}
    app, control = lab.app("waves", spec=slow_retries), lab.app("waves", spec=slow_retries)
    app.wait_failed()
    control.wait_failed()
    lab.repo.replace(MENDED_HOOK)
    app.refresh()
    control.refresh()

    lab.argocd("app", "terminate-op", app.name)
    app.wait_synced()
    assert lab.observe("live mode", app.field("ConfigMap/settings", "/data/mode")) == "green"
    assert control.phase == "Running"
    assert control.field("/status/operationState/operation/sync/revision") == bad
    assert control.get("ConfigMap", "settings") is None


def test_from_3_2_retry_refresh_picks_up_the_mended_hook_unaided(lab):
    if lab.version < "3.2":
        pytest.skip("retry.refresh came with Argo CD 3.2")
    lab.repo.push("waves")
    lab.repo.replace(GREEN | FAILING_HOOK)
    retry = {"limit": 99, "refresh": True} | EVERY_SECOND
    app = lab.app("waves", spec={"syncPolicy": {"retry": retry}})
    app.wait_failed()

    lab.repo.replace(MENDED_HOOK)
    app.wait_synced()
    assert app.field("ConfigMap/settings", "/data/mode") == "green"


@pytest.mark.myth("BeforeHookCreation removes the previous hook Job.")
def test_hooks_with_generate_name_pile_up_even_with_prune(lab):
    lab.repo.push("waves")
    app = lab.app("waves", prune=True)
    app.wait_synced()

    lab.repo.replace(GREEN)
    app.wait_synced()
    assert lab.observe("hook Jobs after two syncs", len(app.names("Job", "migrate-"))) == 2


def test_a_hook_with_a_fixed_name_is_replaced(lab):
    lab.repo.push("waves")
    lab.repo.replace({"waves/migrate.yaml": ("generateName: migrate-", "name: migrate")})
    app = lab.app("waves")
    app.wait_synced()
    first = app.field("Job/migrate", "/metadata/uid")

    lab.repo.replace(GREEN)
    app.wait_synced()
    assert app.names("Job", "migrate") == ["migrate"]
    assert app.field("Job/migrate", "/metadata/uid") != first


def test_a_commit_that_changes_only_the_hook_runs_nothing(lab):
    lab.repo.push("waves")
    app = lab.app("waves")
    app.wait_synced()
    first = app.names("Job", "migrate-")

    lab.repo.replace({"waves/migrate.yaml": ("migrate ok", "migrate again")})
    app.wait_synced()
    assert app.names("Job", "migrate-") == first

    lab.repo.replace(GREEN)
    app.wait_synced()
    (second,) = set(app.names("Job", "migrate-")) - set(first)
    assert app.logs("Job", second) == "migrate again\n"


def test_a_postsync_hook_runs_only_once_the_app_is_healthy(lab):
    lab.repo.push("waves")
    lab.repo.replace(held_unready("waves/app.yaml"))
    lab.repo.commit(further_hook(lab, "PostSync") | {"waves/smoke.yaml": None})
    app = lab.app("waves")
    await_held_sync(app)
    stays(lab, lambda: app.names("Job", "postsync") == [])

    release(lab, app)
    app.wait_synced()
    assert app.field("Job/postsync", "/status/succeeded") == 1


def test_a_syncfail_hook_runs_only_after_a_failure(lab):
    lab.repo.push("waves")
    lab.repo.commit(further_hook(lab, "SyncFail"))
    app = lab.app("waves", spec=NO_RETRY)
    app.wait_synced()
    assert app.names("Job", "syncfail") == []

    lab.repo.replace(GREEN | FAILING_HOOK)
    app.wait_failed()
    assert app.names("Job", "syncfail") == ["syncfail"]
