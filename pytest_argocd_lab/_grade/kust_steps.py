"""The steps on src-kust."""

import time
from collections.abc import Iterator

from .._model import application
from .._model.objects import dig
from .._util import pointers
from .evidence import NUMBER, TEXT, Evidence, compare, created, require
from .learners_apps import LATER, check_agreement, check_application, check_settled
from .work import Work

IMAGE = "/spec/template/spec/containers/0/image"
_CLOCK_SLACK = 120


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
        is_up and "1.28" in pointers.value_at(deployment, IMAGE),
        "prod-api does not run as asked. Look at `kubectl get -n src-kust pods -o yaml`.",
    )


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
    compare(
        "ignore.json",
        record,
        "argocd app get src-kust",
        replicas=replicas,
        sync_status=application.sync_status(app),
    )
    for key in ("scaled_at", "checked_at"):
        is_plausible = (
            created(app).timestamp() - _CLOCK_SLACK <= record[key] <= time.time() + _CLOCK_SLACK
        )
        require(
            is_plausible,
            f"In ignore.json, {key} is not a Unix time in seconds between the app's creation and "
            "now.",
        )
    require(
        record["checked_at"] - record["scaled_at"] >= 40,
        "In ignore.json, checked_at is less than 40 s after scaled_at.",
    )
    yield "scaled_at and checked_at leave no trace, so they were judged for plausibility only."
