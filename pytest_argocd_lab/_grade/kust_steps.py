"""The steps on src-kust."""

import time
from collections.abc import Iterator

from .._model import application
from .._model.objects import dig
from .._util import pointers
from .evidence import NUMBER, TEXT, Evidence, compare, created, require, require_value, shown
from .learners_apps import LATER, check_agreement, check_application, check_settled, places, setting
from .work import Work

IMAGE = "/spec/template/spec/containers/0/image"
_CLOCK_SLACK = 120
_PATCH_AGAIN = "Run the step's `kubectl patch`. Applying app-src-kust.yaml afterwards can undo it."


def kustomize(files: Evidence, work: Work) -> None:
    app = check_application(files, work, "src-kust", "kust/overlays/prod")
    for place, holder, fix in places(files, files.application("src-kust"), app):
        require(
            dig(holder, "spec", "syncPolicy", "automated", "selfHeal"),
            "src-kust needs selfHeal.",
            wanted="selfHeal: true in spec.syncPolicy.automated",
            saw=f"{setting(holder, 'spec.syncPolicy.automated')} in {place}",
            fix=fix,
        )
        images = dig(holder, "spec", "source", "kustomize", "images", default=[])
        require(
            any("1.28" in str(image) for image in images),
            "src-kust lacks the override. Look at spec.source.kustomize.",
            wanted="nginx=nginx:1.28-alpine in spec.source.kustomize.images",
            saw=f"{shown(images)} in {place}",
            fix=fix,
        )
    require(
        not work.history(app).ever_mentions("1.28", "kust"),
        "A commit mentions the new image, and none should. Look at `git log -p kust`.",
        wanted="1.28 only in the Application",
        saw="1.28 in the history of kust/",
        fix="A revert leaves it in the history. Drop that commit, and push with --force.",
    )
    check_settled(app)
    deployment = work.live("Deployment", "prod-api", "src-kust")
    ready = dig(deployment, "status", "readyReplicas", default=0)
    image = pointers.value_at(deployment, IMAGE)
    require(
        ready >= 2 and "1.28" in image,
        "prod-api does not run as asked. Look at `kubectl get -n src-kust pods -o yaml`.",
        wanted="at least 2 ready pods of nginx:1.28-alpine",
        saw=f"{ready} of {image}",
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
        wanted="a rule with group: apps, kind: Deployment and jsonPointers: [/spec/replicas]",
        saw=setting(app, "spec.ignoreDifferences"),
        fix=_PATCH_AGAIN,
    )
    options = dig(app, "spec", "syncPolicy", "syncOptions", default=[])
    require(
        "RespectIgnoreDifferences=true" in options,
        "The live src-kust lacks a sync option. Look at spec.syncPolicy.",
        wanted="RespectIgnoreDifferences=true in spec.syncPolicy.syncOptions",
        saw=shown(options),
        fix=_PATCH_AGAIN,
    )
    check_agreement(files, app, only=LATER[2:])
    replicas = work.live("Deployment", "prod-api", "src-kust")["spec"]["replicas"]
    require(
        replicas == 4,
        "prod-api is not scaled as the step asks. Look at `kubectl get -n src-kust deployments`.",
        wanted="the replicas of the step's `kubectl scale`",
        saw=f"spec.replicas: {replicas}",
        fix="Scale it again. selfHeal undoes a scale that comes before the rule.",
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
        require_value(
            is_plausible,
            "ignore.json",
            record,
            key,
            "is not a Unix time in seconds between the app's creation and now.",
            wanted="a time from `date +%s`, taken during this step",
        )
    waited = record["checked_at"] - record["scaled_at"]
    require(
        waited >= 40,
        "In ignore.json, checked_at is less than 40 s after scaled_at.",
        wanted="at least 40 s between them",
        saw=f"{waited:g} s",
        fix="Wait, and write ignore.json again.",
    )
    yield "scaled_at and checked_at leave no trace, so they were judged for plausibility only."
