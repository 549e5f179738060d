"""The eight steps. Each raises Wrong, or yields notes on what it could judge only in part."""

import re
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from .. import _application as read
from .._insight import fields
from .._objects import Object, condition, dig
from .applications import LATER, check_agreement, check_application, check_settled, require
from .evidence import FLAG, NUMBER, TEXT, TEXT_OR_NULL, TIME, Evidence, moment
from .work import History, Work

_IMAGE = "/spec/template/spec/containers/0/image"
_CLOCK_SLACK = 120


def chart_and_app(files: Evidence, work: Work) -> None:
    app = check_application(files, work, "src-helm", "charts/web")
    for name in ("Chart.yaml", "values.yaml", "values-prod.yaml"):
        require(
            work.history(app).text("main", f"charts/web/{name}"), f"main has no charts/web/{name}."
        )
    for holder in (files.application("src-helm"), app):
        value_files = dig(holder, "spec", "source", "helm", "valueFiles", default=[])
        require(
            "values-prod.yaml" in value_files,
            "src-helm does not use the values file. Look at spec.source.helm.",
        )
    check_settled(app)


def precedence(files: Evidence, work: Work) -> None:
    record = files.record("precedence.json", replicas=NUMBER, greeting=TEXT)
    app = work.app("src-helm")
    asked = {
        "valuesObject": (
            _layers(work, "replicaCount")["valuesObject"],
            _layers(work, "greeting")["valuesObject"],
        )
        == ("3", "from-values-object"),
        "parameters": _layers(work, "greeting")["parameters"] == "from-parameter",
    }
    for key, is_met in asked.items():
        require(
            is_met, f"In the live src-helm, spec.source.helm.{key} is not what the step asks for."
        )
    check_agreement(files, app, only=LATER[:2])
    check_settled(app)
    _compare(
        "precedence.json",
        record,
        "kubectl get -n src-helm deployments,configmaps -o yaml",
        **_helm_outcome(work),
    )


def tracking(files: Evidence, work: Work) -> None:
    shapes = {"tracking_annotation": TEXT_OR_NULL, "instance_label": TEXT_OR_NULL}
    record = files.record("tracking.json", helm_release_secrets=NUMBER, **shapes)
    work.app("src-helm")
    metadata = work.live("ConfigMap", "src-helm-greeting", "src-helm")["metadata"]
    _compare(
        "tracking.json",
        record,
        "kubectl get -n src-helm secrets,configmaps -o yaml",
        helm_release_secrets=_helm_releases(work),
        tracking_annotation=dig(metadata, "annotations", read.TRACKING_ID),
        instance_label=dig(metadata, "labels", read.INSTANCE_LABEL),
    )


def kustomize(files: Evidence, work: Work) -> None:
    app = check_application(files, work, "src-kust", "kust/overlays/prod")
    for holder in (files.application("src-kust"), app):
        require(
            dig(holder, "spec", "syncPolicy", "automated", "selfHeal"), "src-kust needs selfHeal."
        )
        images = dig(holder, "spec", "source", "kustomize", "images", default=[])
        require(
            any("1.28" in str(image) for image in images),
            "src-kust lacks the override. Look at spec.source.kustomize.",
        )
    require(
        not work.history(app).ever_mentions("1.28", "kust"),
        "A commit mentions the new image, and none should. Look at `git log -p kust`.",
    )
    check_settled(app)
    deployment = work.live("Deployment", "prod-api", "src-kust")
    is_up = dig(deployment, "status", "readyReplicas", default=0) >= 2
    require(
        is_up and "1.28" in fields.value_at(deployment, _IMAGE),
        "prod-api does not run as asked. Look at `kubectl get -n src-kust pods -o yaml`.",
    )


def waves(files: Evidence, work: Work) -> Iterator[str]:
    record = files.record("waves.json", hook_job=TEXT, hook_created=TIME, settings_created=TIME)
    app = check_application(files, work, "src-waves", "waves")
    require(
        dig(app, "status", "history"),
        "src-waves has never finished a sync. Look at `argocd app get src-waves`.",
    )
    order = [("ConfigMap", "settings"), ("Deployment", "app"), ("Job", "smoke")]
    times = [_created(work.live(kind, name, "src-waves")) for kind, name in order]
    declared = {entry["name"]: entry.get("syncWave", 0) for entry in read.resources(app)}
    numbers = [declared.get(name) for _, name in order]
    require(
        times == sorted(times) and numbers == [-1, 0, 1],
        "The resources did not come in their waves. Look at the annotations in waves/.",
    )
    look = "kubectl get -n src-waves jobs,configmaps -o yaml"
    _compare("waves.json", record, look, settings_created=times[0])
    first = {
        job["metadata"]["name"]: _created(job)
        for job in _hook_jobs(work)
        if _created(job) <= times[0]
    }
    wrong_job = f"In waves.json, hook_job is not the hook of the first sync. Look at `{look}`."
    if first or work.kube.get("Job", record["hook_job"] or "-", "src-waves"):
        require(record["hook_job"] in first, wrong_job)
        _compare("waves.json", record, look, hook_created=first[record["hook_job"]])
        return
    named = re.fullmatch(r"migrate-([0-9a-f]{7})-presync-\d+", record["hook_job"])
    require(named and work.history(app).commit(named[1]), wrong_job)
    is_plausible = _created(app) <= record["hook_created"] <= times[0]
    require(
        is_plausible,
        "In waves.json, hook_created cannot be right: a PreSync hook runs after its app is made, and before its resources.",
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
        _breaks_the_hook(git, sha),
        "In failed-hook.json, commit is not the one that changed the mode and broke the hook together. Look at `git log -p waves`.",
    )
    jobs = _hook_jobs(work)
    tried = [job for job in jobs if sha[:7] in job["metadata"]["name"] and condition(job, "Failed")]
    require(
        tried or not jobs,
        "Argo CD never ran the hook of that commit. Look at `kubectl get -n src-waves jobs`, and refresh before you mend it.",
    )
    is_mended = not _has_failing_hook(git, "main") and read.phase(app) == "Succeeded"
    is_current = dig(app, "status", "sync", "revision") == git.commit("main")
    live_mode = dig(work.live("ConfigMap", "settings", "src-waves"), "data", "mode")
    require(
        is_mended and is_current and live_mode == "green",
        "src-waves has not synced a mended hook. Look at its operation in `argocd app get src-waves`.",
    )
    check_settled(app)
    earlier = [
        each["revision"]
        for each in dig(app, "status", "history", default=[])
        if _mode(git, each["revision"]) != "green"
    ]
    before = _mode(git, earlier[-1]) if earlier else _mode(git, f"{sha}^")
    require(
        record["live_mode"] == before,
        "In failed-hook.json, live_mode is not what the cluster held while the hook failed. `argocd app history src-waves` shows which commits went live.",
    )
    require(
        record["phase"] in ("Running", "Failed"),
        "In failed-hook.json, phase is none that such an operation has. It is status.operationState.phase.",
    )
    yield "phase leaves no trace, so it was judged for plausibility only."
    if not jobs:
        yield "The hook Jobs are gone, so only Git shows that the hook failed."


def ignore(files: Evidence, work: Work) -> Iterator[str]:
    record = files.record(
        "ignore.json", scaled_at=NUMBER, checked_at=NUMBER, replicas=NUMBER, sync_status=TEXT
    )
    app = work.app("src-kust")
    has_rule = any(
        (rule.get("group"), rule["kind"]) == ("apps", "Deployment")
        and "/spec/replicas" in rule.get("jsonPointers", [])
        for rule in dig(app, "spec", "ignoreDifferences", default=[])
    )
    require(
        has_rule,
        "The live src-kust has no rule that covers the replicas. Look at spec.ignoreDifferences.",
    )
    options = dig(app, "spec", "syncPolicy", "syncOptions", default=[])
    require(
        "RespectIgnoreDifferences=true" in options,
        "The live src-kust lacks a sync option. Look at spec.syncPolicy.",
    )
    check_agreement(files, app, only=LATER[2:])
    replicas = work.live("Deployment", "prod-api", "src-kust")["spec"]["replicas"]
    require(
        replicas == 4,
        "prod-api is not scaled as the step asks. Look at `kubectl get -n src-kust deployments`.",
    )
    check_settled(app)
    _compare(
        "ignore.json",
        record,
        "argocd app get src-kust",
        replicas=replicas,
        sync_status=read.sync_status(app),
    )
    for key in ("scaled_at", "checked_at"):
        is_plausible = (
            _created(app).timestamp() - _CLOCK_SLACK <= record[key] <= time.time() + _CLOCK_SLACK
        )
        require(
            is_plausible,
            f"In ignore.json, {key} is not a Unix time in seconds between the app's creation and now.",
        )
    require(
        record["checked_at"] - record["scaled_at"] >= 40,
        "In ignore.json, checked_at is less than 40 s after scaled_at.",
    )
    yield "scaled_at and checked_at leave no trace, so they were judged for plausibility only."


def report(files: Evidence, work: Work) -> None:
    texts = dict.fromkeys(
        ("helm_winner", "replicas_winner", "image_source", "replicas_owner"), TEXT
    )
    record = files.record("report.json", **texts, helm_installed=FLAG, hook_blocked_sync=FLAG)
    outcome = _helm_outcome(work)
    for key, name, live in (
        ("helm_winner", "greeting", outcome["greeting"]),
        ("replicas_winner", "replicaCount", outcome["replicas"]),
    ):
        layers = _layers(work, name)
        require(
            record[key] in layers, f"In report.json, {key} must be one of: {', '.join(layers)}."
        )
        require(
            layers[record[key]] == str(live),
            f"In report.json, {key} does not fit the cluster. Compare the live {name} with each place that sets it.",
        )
    _compare(
        "report.json", record, "helm list -n src-helm", helm_installed=_helm_releases(work) > 0
    )
    deployment = work.live("Deployment", "prod-api", "src-kust")
    in_git = work.history(work.app("src-kust")).ever_mentions(
        fields.value_at(deployment, _IMAGE), "kust"
    )
    _compare(
        "report.json", record, "git log -p kust", image_source="git" if in_git else "application"
    )
    owner = fields.manager(deployment, "/spec/replicas")
    _compare(
        "report.json",
        record,
        "kubectl get -n src-kust deployment prod-api -o yaml --show-managed-fields",
        replicas_owner=owner,
    )
    app = work.app("src-waves")
    git, went_live = (
        work.history(app),
        [each["revision"] for each in dig(app, "status", "history", default=[])],
    )
    broken = [sha for sha in git.commits("waves") if _breaks_the_hook(git, sha)]
    require(broken, "No commit on main broke the hook, so hook_blocked_sync has nothing behind it.")
    _compare(
        "report.json",
        record,
        "argocd app history src-waves",
        hook_blocked_sync=not set(broken) & set(went_live),
    )


STEPS: dict[str, Callable[[Evidence, Work], Iterable[str] | None]] = {
    "chart and app": chart_and_app,
    "precedence": precedence,
    "tracking": tracking,
    "kustomize": kustomize,
    "waves": waves,
    "failed hook": failed_hook,
    "ignore": ignore,
    "report": report,
}


def _compare(file: str, record: Object, look: str, **truth: Any) -> None:
    for key, value in truth.items():
        require(
            record[key] == value, f"In {file}, {key} does not match the cluster. Look at `{look}`."
        )


def _helm_outcome(work: Work) -> Object:
    return {
        "replicas": work.live("Deployment", "src-helm-web", "src-helm")["spec"]["replicas"],
        "greeting": dig(
            work.live("ConfigMap", "src-helm-greeting", "src-helm"), "data", "greeting"
        ),
    }


def _layers(work: Work, key: str) -> dict[str, str]:
    """What each place says. They all differ, so the live value tells which one won."""
    app = work.app("src-helm")
    helm, git = dig(app, "spec", "source", "helm", default={}), work.history(app)
    holders = {
        "chart": git.document("main", "charts/web/values.yaml"),
        "valueFiles": git.document("main", "charts/web/values-prod.yaml"),
        "valuesObject": helm.get("valuesObject"),
        "parameters": {each.get("name"): each.get("value") for each in helm.get("parameters", [])},
    }
    return {name: str(dig(holder, key)) for name, holder in holders.items()}


def _helm_releases(work: Work) -> int:
    return len(work.kube.list("Secret", "src-helm", fieldSelector="type=helm.sh/release.v1"))


def _hook_jobs(work: Work) -> list[Object]:
    jobs = work.kube.list("Job", "src-waves")
    return [
        job
        for job in jobs
        if dig(job, "metadata", "annotations", "argocd.argoproj.io/hook") == "PreSync"
    ]


def _created(obj: Object) -> Any:
    return moment(obj["metadata"]["creationTimestamp"])


def _mode(git: History, revision: str) -> Any:
    return dig(git.document(revision, "waves/config.yaml"), "data", "mode")


def _has_failing_hook(git: History, revision: str) -> bool:
    return bool(re.search(r"exit [1-9]", git.text(revision, "waves/migrate.yaml")))


def _breaks_the_hook(git: History, sha: str) -> bool:
    return _has_failing_hook(git, sha) and _mode(git, sha) == "green" != _mode(git, f"{sha}^")
