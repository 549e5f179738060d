"""The steps on src-waves."""

import re
from collections.abc import Iterator
from typing import Any

from .._model import application
from .._model.objects import Object, condition, dig
from .evidence import TEXT, TIME, Evidence, compare, created, require
from .learners_apps import check_application, check_settled
from .work import History, Work


def waves(files: Evidence, work: Work) -> Iterator[str]:
    record = files.record("waves.json", hook_job=TEXT, hook_created=TIME, settings_created=TIME)
    app = check_application(files, work, "src-waves", "waves")
    require(
        dig(app, "status", "history"),
        "src-waves has never finished a sync. Look at `argocd app get src-waves`.",
    )
    order = [("ConfigMap", "settings"), ("Deployment", "app"), ("Job", "smoke")]
    times = [created(work.live(kind, name, "src-waves")) for kind, name in order]
    declared = {entry["name"]: entry.get("syncWave", 0) for entry in application.resources(app)}
    numbers = [declared.get(name) for _, name in order]
    require(
        times == sorted(times) and numbers == [-1, 0, 1],
        "The resources did not come in their waves. Look at the annotations in waves/.",
    )
    look = "kubectl get -n src-waves jobs,configmaps -o yaml"
    compare("waves.json", record, look, settings_created=times[0])
    first = {
        job["metadata"]["name"]: created(job)
        for job in _hook_jobs(work)
        if created(job) <= times[0]
    }
    wrong_job = f"In waves.json, hook_job is not the hook of the first sync. Look at `{look}`."
    if first or work.kube.get("Job", record["hook_job"] or "-", "src-waves"):
        require(record["hook_job"] in first, wrong_job)
        compare("waves.json", record, look, hook_created=first[record["hook_job"]])
        return
    named = re.fullmatch(r"migrate-([0-9a-f]{7})-presync-\d+", record["hook_job"])
    require(named and work.history(app).commit(named[1]), wrong_job)
    is_plausible = created(app) <= record["hook_created"] <= times[0]
    require(
        is_plausible,
        "In waves.json, hook_created cannot be right: a PreSync hook runs after its app is made, "
        "and before its resources.",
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
    require(sha, "In failed-hook.json, commit is no SHA on main. Look at `git log`.")
    assert sha
    require(
        breaks_the_hook(git, sha),
        "In failed-hook.json, commit is not the one that changed the mode and broke the hook "
        "together. Look at `git log -p waves`.",
    )
    jobs = _hook_jobs(work)
    tried = [job for job in jobs if sha[:7] in job["metadata"]["name"] and condition(job, "Failed")]
    require(
        tried or not jobs,
        "Argo CD never ran the hook of that commit. Look at `kubectl get -n src-waves jobs`, and "
        "refresh before you fix it.",
    )
    is_fixed = not _has_failing_hook(git, "main") and application.phase(app) == "Succeeded"
    is_current = dig(app, "status", "sync", "revision") == git.commit("main")
    live_mode = dig(work.live("ConfigMap", "settings", "src-waves"), "data", "mode")
    require(
        is_fixed and is_current and live_mode == "green",
        "src-waves has not synced a fixed hook. Look at its operation in `argocd app get "
        "src-waves`.",
    )
    check_settled(app)
    earlier = [
        entry["revision"]
        for entry in dig(app, "status", "history", default=[])
        if _mode(git, entry["revision"]) != "green"
    ]
    before = _mode(git, earlier[-1]) if earlier else _mode(git, f"{sha}^")
    require(
        record["live_mode"] == before,
        "In failed-hook.json, live_mode is not what the cluster held while the hook failed. "
        "`argocd app history src-waves` shows which commits went live.",
    )
    require(
        record["phase"] in ("Running", "Failed"),
        "In failed-hook.json, phase is none that such an operation has. It is "
        "status.operationState.phase.",
    )
    yield "phase leaves no trace, so it was judged for plausibility only."
    if not jobs:
        yield "The hook Jobs are gone, so only Git shows that the hook failed."


def breaks_the_hook(git: History, sha: str) -> bool:
    return _has_failing_hook(git, sha) and _mode(git, sha) == "green" != _mode(git, f"{sha}^")


def _hook_jobs(work: Work) -> list[Object]:
    jobs = work.kube.list("Job", "src-waves")
    return [
        job
        for job in jobs
        if dig(job, "metadata", "annotations", "argocd.argoproj.io/hook") == "PreSync"
    ]


def _mode(git: History, revision: str) -> Any:
    return dig(git.document(revision, "waves/config.yaml"), "data", "mode")


def _has_failing_hook(git: History, revision: str) -> bool:
    return bool(re.search(r"exit [1-9]", git.text(revision, "waves/migrate.yaml")))
