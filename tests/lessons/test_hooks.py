"""A failing hook blocks a sync.

Nothing after a failed PreSync hook is applied. Automated sync then retries the same commit for
about five minutes, and a commit that mends the hook has to wait behind those retries.
"""

import pytest
from lesson_tools import (
    NO_RETRY,
    await_held_sync,
    data,
    edit,
    failing_hook,
    green,
    has_condition,
    held_unready,
    live,
    load,
    mended_hook,
    names,
    operation,
    phase,
    release,
    stays,
    synced,
)

from pytest_argocd_lab import eventually

pytestmark = pytest.mark.hooks


def mode(app):
    return data(app, "settings")["mode"]


def hook(lab, kind):
    """A change that adds a hook of that kind, as a Job named after it."""
    job = load(lab.repo, "waves/migrate.yaml")
    job["metadata"] = {"name": kind.lower(), "annotations": {"argocd.argoproj.io/hook": kind}}
    return {f"waves/{kind.lower()}.yaml": job}


def test_a_failing_presync_hook_keeps_the_change_from_going_live(lab):
    app = synced(lab, "waves", spec=NO_RETRY)

    lab.repo.commit(green(lab.repo) | failing_hook(lab.repo))
    app.wait_failed()
    assert lab.observe("live mode", mode(app)) == "blue", "is waves/migrate.yaml a PreSync hook?"
    assert lab.observe("phase with retry.limit 0", phase(app)) == "Failed"
    failed = [job for job in app.list("Job") if has_condition(job, "Failed")]
    assert app.logs("Job", failed[0]["metadata"]["name"]) == "migrate failed\n"

    lab.repo.commit(mended_hook(lab.repo))
    app.wait_synced()
    assert mode(app) == "green"


@pytest.mark.myth("When a hook fails, the operation is Failed.")
def test_automated_sync_retries_five_times_and_stays_running(lab):
    lab.repo.push("waves")
    lab.repo.commit(failing_hook(lab.repo))
    app, control = lab.app("waves"), lab.app("waves", spec=NO_RETRY)

    assert "Retrying attempt #1" in app.wait_failed()
    assert lab.observe("phase", phase(app)) == "Running"
    assert lab.observe("retry limit", operation(app)["operation"]["retry"]["limit"]) == 5
    control.wait_failed()
    assert phase(control) == "Failed"


def test_a_mended_hook_waits_behind_the_retries_until_they_are_terminated(lab):
    lab.repo.push("waves")
    bad = lab.repo.commit(green(lab.repo) | failing_hook(lab.repo))
    app = lab.app(
        "waves",
        spec={"syncPolicy": {"retry": {"limit": 99, "backoff": {"duration": "1s", "factor": 1}}}},
    )
    app.wait_failed()

    mended = lab.repo.commit(mended_hook(lab.repo))
    app.refresh()
    retries = operation(app)["retryCount"]
    eventually(lambda: operation(app)["retryCount"] >= retries + 2)  # one began after the commit
    assert app.status["sync"]["revision"] == mended
    assert operation(app)["operation"]["sync"]["revision"] == bad
    assert app.get("ConfigMap", "settings") is None

    app.terminate()
    app.wait_synced()
    assert mode(app) == "green"


def test_from_3_2_retry_refresh_picks_up_the_mended_hook_unaided(lab):
    if lab.version < "3.2":
        pytest.skip("retry.refresh came with Argo CD 3.2")
    lab.repo.push("waves")
    lab.repo.commit(green(lab.repo) | failing_hook(lab.repo))
    retry = {"limit": 99, "refresh": True, "backoff": {"duration": "1s", "factor": 1}}
    app = lab.app("waves", spec={"syncPolicy": {"retry": retry}})
    app.wait_failed()

    lab.repo.commit(mended_hook(lab.repo))
    app.wait_synced()
    assert mode(app) == "green"


@pytest.mark.myth("BeforeHookCreation removes the previous hook Job.")
def test_hooks_with_generate_name_pile_up_even_with_prune(lab):
    app = synced(lab, "waves", prune=True)

    lab.repo.commit(green(lab.repo))
    app.wait_synced()
    assert lab.observe("hook Jobs after two syncs", len(names(app, "Job", "migrate-"))) == 2


def test_a_hook_with_a_fixed_name_is_replaced(lab):
    lab.repo.push("waves")
    lab.repo.commit(edit(lab.repo, "waves/migrate.yaml", "generateName: migrate-", "name: migrate"))
    app = lab.app("waves")
    app.wait_synced()
    first = live(app, "Job", "migrate")["metadata"]["uid"]

    lab.repo.commit(green(lab.repo))
    app.wait_synced()
    assert names(app, "Job", "migrate") == ["migrate"]
    assert live(app, "Job", "migrate")["metadata"]["uid"] != first


def test_a_commit_that_changes_only_the_hook_runs_nothing(lab):
    app = synced(lab, "waves")
    first = names(app, "Job", "migrate-")

    lab.repo.commit(edit(lab.repo, "waves/migrate.yaml", "migrate ok", "migrate again"))
    app.wait_synced()
    assert names(app, "Job", "migrate-") == first

    lab.repo.commit(green(lab.repo))
    app.wait_synced()
    (second,) = set(names(app, "Job", "migrate-")) - set(first)
    assert app.logs("Job", second) == "migrate again\n"


def test_a_postsync_hook_runs_only_once_the_app_is_healthy(lab):
    lab.repo.push("waves")
    held = held_unready(lab.repo, "waves/app.yaml") | {"waves/smoke.yaml": None}
    lab.repo.commit(held | hook(lab, "PostSync"))
    app = lab.app("waves")
    await_held_sync(app, "app")
    stays(lab, lambda: not app.get("Job", "postsync"))

    release(lab, app)
    app.wait_synced()
    assert has_condition(live(app, "Job", "postsync"), "Complete")


def test_a_syncfail_hook_runs_only_after_a_failure(lab):
    lab.repo.push("waves")
    lab.repo.commit(hook(lab, "SyncFail"))
    app = lab.app("waves", spec=NO_RETRY)
    app.wait_synced()
    assert app.get("Job", "syncfail") is None

    lab.repo.commit(green(lab.repo) | failing_hook(lab.repo))
    app.wait_failed()
    assert app.get("Job", "syncfail")
