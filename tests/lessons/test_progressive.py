"""When an ApplicationSet syncs its apps step by step.

RollingSync does nothing until progressive syncs are turned on in the ApplicationSet controller.
That controller then starts each sync itself, once the apps of the step before are Healthy.
"""

import pytest
from lesson_tools import stays

from pytest_argocd_lab import eventually

PATH = "scenarios/progressive"
SWITCH = "applicationsetcontroller.enable.progressive.syncs"


def rolling_set(lab, name):
    """Return the apps dev, prod and other of a new set, whose steps are dev and then prod."""
    envs = ("dev", "prod", "other")
    elements = [{"env": env, "namespace": lab.namespace()} for env in envs]
    steps = [
        {"matchExpressions": [{"key": "env", "operator": "In", "values": [env]}]}
        for env in ("dev", "prod")
    ]
    app = {
        "project": "default",
        "source": {"repoURL": lab.repo.url, "targetRevision": "main", "path": PATH},
        "destination": {"server": "https://kubernetes.default.svc", "namespace": "{{.namespace}}"},
        "syncPolicy": {"automated": {}},
    }
    metadata = {"name": name + "-{{.env}}", "labels": {"env": "{{.env}}"}}
    spec = {
        "goTemplate": True,
        "generators": [{"list": {"elements": elements}}],
        "strategy": {"type": "RollingSync", "rollingSync": {"steps": steps}},
        "template": {"metadata": metadata, "spec": app},
    }
    head = {"apiVersion": "argoproj.io/v1alpha1", "kind": "ApplicationSet"}
    apps = lab.apply_app_set(head | {"metadata": {"name": name}, "spec": spec}).wait_generated()
    return [apps[f"{name}-{env}"] for env in envs]


def let_the_job_exit_with(lab, app, code):
    """Writes the ConfigMap that the Job's pod waits for. Until then, the app is Progressing."""
    outcome = ["configmap", "outcome", f"--from-literal=EXIT_CODE={code}"]
    lab.kubectl("create", "-n", app.namespace, *outcome)


def was_never_synced(app):
    return app.phase is None and app.names("Job") == []


@pytest.mark.lab_needs("lesson-settings")
@pytest.mark.myth("`RollingSync` works once it is written.")
def test_by_default_rolling_sync_is_ignored_and_all_apps_sync_at_once(lab):
    lab.repo.push(PATH)
    dev, prod, other = rolling_set(lab, "ignored")
    for app in (prod, other, dev):
        app.wait_for(sync="Synced", health="Progressing")
    assert prod.field("/status/operationState/operation/initiatedBy/automated") is True


@pytest.mark.argocd_cmd_params_cm({SWITCH: "true"})
def test_a_step_waits_for_healthy_apps_and_an_app_in_no_step_is_never_synced(lab):
    lab.repo.push(PATH)
    dev, prod, other = rolling_set(lab, "rolling")
    dev.wait_for(sync="Synced", health="Progressing")
    prod.wait_for(sync="OutOfSync")
    stays(lab, lambda: was_never_synced(prod))

    for app in (dev, prod):
        let_the_job_exit_with(lab, app, 0)
    prod.wait_for(sync="Synced", health="Healthy")
    assert dev.health == "Healthy"
    starter = prod.field("/status/operationState/operation/initiatedBy/username")
    assert starter == "applicationset-controller"

    other.wait_for(sync="OutOfSync")
    stays(lab, lambda: was_never_synced(other))
    automated = lab.observe("syncPolicy.automated", other.field("/spec/syncPolicy/automated"))
    assert automated == ({"enabled": False} if lab.version >= "3.3" else None)


@pytest.mark.argocd_cmd_params_cm({SWITCH: "true"})
def test_a_degraded_app_holds_the_later_steps(lab):
    lab.repo.push(PATH)
    dev, prod, _ = rolling_set(lab, "failing")
    control_dev, control_prod, _ = rolling_set(lab, "passing")
    let_the_job_exit_with(lab, dev, 1)
    dev.wait_for(sync="Synced", health="Degraded")
    let_the_job_exit_with(lab, control_dev, 0)

    eventually(lambda: control_prod.get("Job", "check"))
    prod.wait_for(sync="OutOfSync")
    stays(lab, lambda: was_never_synced(prod))
