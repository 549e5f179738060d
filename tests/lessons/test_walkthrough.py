"""The core lessons in one go, as a learner does them, with fixed names.

With --lab-evidence DIR it leaves the files that `argocd-lab grade` checks, and on a kept lab also
the work itself. Every value in them is read from the cluster.
"""

import json
import time

import pytest
import yaml
from lesson_tools import images_of_ready_pods

from pytest_argocd_lab import LabError, consistently

pytestmark = [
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
    assert images_of_ready_pods(kust) == ["nginx:1.28-alpine"] * 2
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
    record = {
        "replicas": app.field("Deployment/src-helm-web", "/spec/replicas"),
        "greeting": app.field("ConfigMap/src-helm-greeting", "/data/greeting"),
    }
    assert record == {"replicas": 3, "greeting": "from-parameter"}
    return record


def look_for_a_release(app):
    metadata = app.field("ConfigMap/src-helm-greeting", "/metadata")
    return {
        "helm_release_secrets": sum(s["type"] == "helm.sh/release.v1" for s in app.list("Secret")),
        "tracking_annotation": metadata["annotations"].get("argocd.argoproj.io/tracking-id"),
        "instance_label": metadata.get("labels", {}).get("app.kubernetes.io/instance"),
    }


def compare_creation_times(app):
    def created(kind, name):
        return app.field(f"{kind}/{name}", "/metadata/creationTimestamp")

    assert app.phase == "Succeeded"
    (hook,) = app.names("Job", "migrate-")
    conditions = app.field("Deployment/app", "/status/conditions")
    available = next(c["lastTransitionTime"] for c in conditions if c["type"] == "Available")
    assert created("Job", hook) <= created("ConfigMap", "settings")
    assert available <= created("Job", "smoke")
    return {
        "hook_job": hook,
        "hook_created": created("Job", hook),
        "settings_created": created("ConfigMap", "settings"),
    }


def break_and_mend_the_hook(repo, app):
    good, bad = "echo migrate ok", "echo migrate failed; exit 1"
    repo.replace({"waves/config.yaml": ("blue", "green"), "waves/migrate.yaml": (good, bad)})
    committed_mode = yaml.safe_load((repo.path / "waves/config.yaml").read_text())["data"]["mode"]
    app.refresh(hard=True)
    app.wait_failed()
    record = {
        "commit": app.field("/status/operationState/operation/sync/revision"),
        "phase": app.phase,
        "live_mode": app.field("ConfigMap/settings", "/data/mode"),
    }
    mended = repo.replace({"waves/migrate.yaml": (bad, good)})
    app.refresh()
    app.terminate()
    app.wait_synced()
    assert app.phase == "Succeeded"
    assert app.field("/status/operationState/syncResult/revision") == mended
    assert app.field("ConfigMap/settings", "/data/mode") == "green"
    return record, committed_mode


def scale_behind_an_ignore_rule(lab, app):
    def state():
        replicas = app.field("Deployment/prod-api", "/spec/replicas")
        return {"replicas": replicas, "sync_status": app.sync_status}

    rule = {"group": "apps", "kind": "Deployment", "jsonPointers": ["/spec/replicas"]}
    options = ["CreateNamespace=true", "RespectIgnoreDifferences=true"]
    app.update({"ignoreDifferences": [rule], "syncPolicy": {"syncOptions": options}})
    app.wait_synced()
    lab.kubectl("scale", "-n", app.namespace, "deployment/prod-api", "--replicas=4")
    scaled_at = int(time.time())
    app.wait_synced()
    consistently(lambda: state() == {"replicas": 4, "sync_status": "Synced"}, seconds=40)
    return {"scaled_at": scaled_at, "checked_at": int(time.time()), **state()}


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
        manifest = {
            "apiVersion": "argoproj.io/v1alpha1",
            "kind": "Application",
            "metadata": {"name": app.name, "namespace": lab.argocd_namespace},
            "spec": app.field("/spec"),
        }
        (folder / f"app-{app.name}.yaml").write_text(yaml.safe_dump(manifest, sort_keys=False))
