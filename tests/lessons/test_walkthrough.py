"""The core lessons in one go, as a learner does them, with fixed names.

With --lab-evidence DIR it leaves the files that `argocd-lab grade` checks, and on a kept lab also
the work itself. Every value in them is read from the cluster.
"""

import json
import time

import pytest
import yaml
from lesson_tools import (
    data,
    failing_hook,
    green,
    greeting,
    helm_releases,
    ignoring_replicas,
    live,
    load,
    mended_hook,
    names,
    operation,
    phase,
    ready_images,
    replicas,
    scale,
    sync_status,
    tracking_marks,
)

from pytest_argocd_lab import LabError, consistently

pytestmark = [
    pytest.mark.walkthrough,
    pytest.mark.slow,
    pytest.mark.lab_needs("argocd-cli", "default-tracking"),
]


@pytest.fixture
def repo(lab):
    try:
        return lab.new_repo("src")
    except LabError as error:
        if "that no test made" in str(error):
            pytest.skip("src.git on this kept lab holds somebody's own work")
        raise


def test_a_learner_can_see_every_core_lesson_on_three_apps(lab, repo, lab_evidence):
    def create(name, path, **options):
        repo.push("kust" if path.startswith("kust") else path)
        app = lab.app(path, name=name, namespace=name, repo=repo, **options)
        app.wait_synced()
        return app

    helm = create("src-helm", "charts/web", helm={"valueFiles": ["values-prod.yaml"]})
    records = {"precedence": override_values(helm), "tracking": look_for_a_release(helm)}
    override = {"images": ["nginx=nginx:1.28-alpine"]}
    kust = create("src-kust", "kust/overlays/prod", kustomize=override, self_heal=True)
    assert ready_images(kust) == ["nginx:1.28-alpine"] * 2
    waves = create("src-waves", "waves")
    records["waves"] = compare_creation_times(waves)
    records["failed-hook"], committed_mode = break_and_mend_the_hook(repo, waves)
    records["ignore"] = scale_behind_an_ignore_rule(lab, kust)
    records["report"] = lab.observe("report", report(helm, kust, records, committed_mode))

    assert records["report"] == {
        "helm_winner": "parameters",
        "replicas_winner": "valuesObject",
        "helm_installed": False,
        "image_source": "application",
        "hook_blocked_sync": True,
        "replicas_owner": "kubectl",
    }
    write_evidence(lab, lab_evidence, records, [helm, kust, waves])


def override_values(app):
    values = {"replicaCount": 3, "greeting": "from-values-object"}
    parameters = [{"name": "greeting", "value": "from-parameter"}]
    app.update({"source": {"helm": {"valuesObject": values, "parameters": parameters}}})
    app.wait_synced()
    record = {"replicas": replicas(app, "src-helm-web"), "greeting": greeting(app)}
    assert record == {"replicas": 3, "greeting": "from-parameter"}
    return record


def look_for_a_release(app):
    marks = tracking_marks(live(app, "ConfigMap", "src-helm-greeting"))
    return {
        "helm_release_secrets": len(helm_releases(app)),
        "tracking_annotation": marks["annotation"],
        "instance_label": marks["label"],
    }


def compare_creation_times(app):
    def created(kind, name):
        return live(app, kind, name)["metadata"]["creationTimestamp"]

    assert phase(app) == "Succeeded"
    (hook,) = names(app, "Job", "migrate-")
    conditions = live(app, "Deployment", "app")["status"]["conditions"]
    available = next(c["lastTransitionTime"] for c in conditions if c["type"] == "Available")
    assert created("Job", hook) <= created("ConfigMap", "settings")
    assert available <= created("Job", "smoke")
    return {
        "hook_job": hook,
        "hook_created": created("Job", hook),
        "settings_created": created("ConfigMap", "settings"),
    }


def break_and_mend_the_hook(repo, app):
    repo.commit(green(repo) | failing_hook(repo))
    committed_mode = load(repo, "waves/config.yaml")["data"]["mode"]
    app.refresh(hard=True)
    app.wait_failed()
    record = {
        "commit": operation(app)["operation"]["sync"]["revision"],
        "phase": phase(app),
        "live_mode": data(app, "settings")["mode"],
    }
    mended = repo.commit(mended_hook(repo))
    app.refresh()
    app.terminate()
    app.wait_synced()
    assert (phase(app), operation(app)["syncResult"]["revision"]) == ("Succeeded", mended)
    assert data(app, "settings")["mode"] == "green"
    return record, committed_mode


def scale_behind_an_ignore_rule(lab, app):
    app.update(ignoring_replicas())
    app.wait_synced()
    scale(lab, app, "prod-api", 4)
    scaled_at = int(time.time())
    app.wait_synced()
    consistently(lambda: (replicas(app, "prod-api"), sync_status(app)) == (4, "Synced"), seconds=40)
    return {
        "scaled_at": scaled_at,
        "checked_at": int(time.time()),
        "replicas": replicas(app, "prod-api"),
        "sync_status": sync_status(app),
    }


def report(helm, kust, records, committed_mode):
    image = "/spec/template/spec/containers/0/image"
    return {
        "helm_winner": helm.explain("greeting")["winner"],
        "replicas_winner": helm.explain("replicaCount")["winner"],
        "helm_installed": records["tracking"]["helm_release_secrets"] > 0,
        "image_source": kust.explain("Deployment/prod-api", image)["winner"],
        "hook_blocked_sync": records["failed-hook"]["live_mode"] != committed_mode,
        "replicas_owner": kust.explain("Deployment/prod-api", "/spec/replicas")["manager"],
    }


def write_evidence(lab, folder, records, apps):
    for name, record in records.items():
        (folder / f"{name}.json").write_text(json.dumps(record, indent=2) + "\n")
    for app in apps:
        get = [
            "get",
            "-n",
            lab.argocd_namespace,
            "applications.argoproj.io",
            app.name,
            "-o",
            "json",
        ]
        whole = json.loads(lab.kubectl(*get).stdout)
        metadata = {key: whole["metadata"][key] for key in ("name", "namespace")}
        manifest = {key: whole[key] for key in ("apiVersion", "kind")} | {
            "metadata": metadata,
            "spec": whole["spec"],
        }
        (folder / f"app-{app.name}.yaml").write_text(yaml.safe_dump(manifest, sort_keys=False))
