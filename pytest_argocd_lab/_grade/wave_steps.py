"""The steps on src-waves."""

import re
from collections.abc import Iterator
from typing import Any

from .._model import application
from .._model.objects import Object, condition, dig
from .evidence import TEXT, TIME, Evidence, compare, created, require, require_value, shown
from .learners_apps import check_application, check_settled
from .work import History, Work


def waves(files: Evidence, work: Work) -> Iterator[str]:
    record = files.record("waves.json", hook_job=TEXT, hook_created=TIME, settings_created=TIME)
    app = check_application(files, work, "src-waves", "waves")
    require(
        dig(app, "status", "history"),
        "src-waves has never finished a sync. Look at `argocd app get src-waves`.",
        wanted="a sync that succeeded",
        saw=application.state_line(app),
    )
    order = [("ConfigMap", "settings"), ("Deployment", "app"), ("Job", "smoke")]
    times = [created(work.live(kind, name, "src-waves")) for kind, name in order]
    declared = {entry["name"]: entry.get("syncWave", 0) for entry in application.resources(app)}
    numbers = [declared.get(name) for _, name in order]
    require(
        times == sorted(times) and numbers == [-1, 0, 1],
        "The resources did not come in their waves. Look at the annotations in waves/.",
        wanted="settings in wave -1, app in wave 0 and smoke in wave 1, created in that order",
        saw=", ".join(
            f"{name} in wave {declared.get(name)} at {time:%H:%M:%S}"
            for (_, name), time in zip(order, times, strict=True)
        ),
    )
    look = "kubectl get -n src-waves jobs,configmaps -o yaml"
    compare("waves.json", record, look, settings_created=times[0])
    first = {
        job["metadata"]["name"]: created(job)
        for job in _hook_jobs(work)
        if created(job) <= times[0]
    }
    is_there = bool(first or work.kube.get("Job", record["hook_job"] or "-", "src-waves"))
    named = re.fullmatch(r"migrate-([0-9a-f]{7})-presync-\d+", record["hook_job"])
    require_value(
        record["hook_job"] in first if is_there else named and work.history(app).commit(named[1]),
        "waves.json",
        record,
        "hook_job",
        f"is not the hook of the first sync. Look at `{look}`.",
        wanted="the name of the oldest PreSync Job",
    )
    if is_there:
        compare("waves.json", record, look, hook_created=first[record["hook_job"]])
        return
    require_value(
        created(app) <= record["hook_created"] <= times[0],
        "waves.json",
        record,
        "hook_created",
        "cannot be right: a PreSync hook runs after its app is made, and before its resources.",
        wanted="a time between those two",
    )
    yield "The hook's Job is gone, so hook_job and hook_created were judged for plausibility only."


def failed_hook(files: Evidence, work: Work) -> Iterator[str]:
    record = files.record("failed-hook.json", commit=TEXT, phase=TEXT, live_mode=TEXT)
    app = work.app("src-waves")
    git = work.history(app)
    sha = (
        git.commit(record["commit"])
        if re.fullmatch(r"[0-9a-fA-F]{7,40}", record["commit"])
        else None
    )
    require(
        sha,
        "In failed-hook.json, commit is no SHA on main. Look at `git log`.",
        wanted="the SHA of a commit that was pushed to main",
        saw=f"commit: {shown(record['commit'])}",
    )
    assert sha
    require_value(
        breaks_the_hook(git, sha),
        "failed-hook.json",
        record,
        "commit",
        "is not the one that changed the mode and broke the hook together. Look at "
        "`git log -p waves`.",
        wanted="one commit that sets the mode to green and makes the hook exit with 1",
    )
    jobs = _hook_jobs(work)
    tried = [job for job in jobs if sha[:7] in job["metadata"]["name"] and condition(job, "Failed")]
    require(
        tried or not jobs or not _events_rule_out(work, app, sha),
        "Argo CD never ran the hook of that commit. Look at `kubectl get -n src-waves jobs`, and "
        "refresh before you fix it.",
        wanted=f"a failed hook Job with {sha[:7]} in its name",
        saw=", ".join(job["metadata"]["name"] for job in jobs),
    )
    is_fixed = not _has_failing_hook(git, "main") and application.phase(app) == "Succeeded"
    is_current = dig(app, "status", "sync", "revision") == git.commit("main")
    live_mode = dig(work.live("ConfigMap", "settings", "src-waves"), "data", "mode")
    require(
        is_fixed and is_current and live_mode == "green",
        "src-waves has not synced a fixed hook. Look at its operation in `argocd app get "
        "src-waves`.",
        wanted="a hook on main that succeeds, an operation that Succeeded, and the mode green",
        saw=f"a hook on main that {'fails' if _has_failing_hook(git, 'main') else 'succeeds'}, "
        f"an operation that is {application.phase(app)}, and the mode {live_mode}"
        + ("" if is_current else ". Argo CD is not at the newest commit"),
    )
    check_settled(app)
    earlier = [
        entry["revision"]
        for entry in dig(app, "status", "history", default=[])
        if _mode(git, entry["revision"]) != "green"
    ]
    before = _mode(git, earlier[-1]) if earlier else _mode(git, f"{sha}^")
    require_value(
        record["live_mode"] == before,
        "failed-hook.json",
        record,
        "live_mode",
        "is not what the cluster held while the hook failed. `argocd app history src-waves` "
        "shows which commits went live.",
        wanted="the mode of the last commit that went live before the hook broke",
    )
    require_value(
        record["phase"] in ("Running", "Failed"),
        "failed-hook.json",
        record,
        "phase",
        "is none that such an operation has. It is status.operationState.phase.",
        wanted="the operation's phase while the hook was failing",
    )
    yield "phase leaves no trace, so it was judged for plausibility only."
    if not tried:
        yield "The failed hook's Job is gone, so only Git shows that the hook failed."


def breaks_the_hook(git: History, sha: str) -> bool:
    return _has_failing_hook(git, sha) and _mode(git, sha) == "green" != _mode(git, f"{sha}^")


def _hook_jobs(work: Work) -> list[Object]:
    jobs = work.kube.list("Job", "src-waves")
    return [
        job
        for job in jobs
        if dig(job, "metadata", "annotations", "argocd.argoproj.io/hook") == "PreSync"
    ]


def _events_rule_out(work: Work, app: Object, sha: str) -> bool:
    """Whether the app's events reach back to its first sync, and show none of this commit.

    A missing Job proves nothing: terminating an operation deletes a hook that is running.
    """
    metadata = app["metadata"]
    selector = f"involvedObject.uid={metadata['uid']}"
    events = work.kube.list("Event", metadata["namespace"], fieldSelector=selector)
    said = " ".join(event.get("message", "") for event in events)
    first = dig(app, "status", "history", default=[])[:1]
    return sha not in said and any(entry["revision"] in said for entry in first)


def _mode(git: History, revision: str) -> Any:
    return dig(git.document(revision, "waves/config.yaml"), "data", "mode")


def _has_failing_hook(git: History, revision: str) -> bool:
    return bool(re.search(r"exit [1-9]", git.text(revision, "waves/migrate.yaml")))
