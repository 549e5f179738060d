"""Synced is not Healthy.

Sync says whether the cluster holds what Git renders. Health says whether that works, and only for
the kinds that have a health check.
"""

import json

import pytest
from lesson_tools import crd, gadget_of_a_new_kind

from pytest_argocd_lab import eventually

WEB, GADGET = "scenarios/health/web", "scenarios/health/gadget"
FAULTS = {
    "an image that cannot be pulled": ("nginx:1.27-alpine", "registry.invalid/nginx:1.27-alpine"),
    "a request that no node can meet": ("cpu: 1m", "cpu: 100000"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_pod_that_cannot_start_is_synced_and_progressing_and_then_degraded(lab, fault):
    lab.repo.push(WEB)
    mistake = lab.repo.replace({f"{WEB}/web.yaml": FAULTS[fault]})
    app = lab.app(WEB)
    eventually(lambda: app.field("Deployment/web", "/status/replicas") == 1)
    app.wait_for(sync="Synced", phase="Succeeded")
    assert lab.observe("before the deadline", app.health) == "Progressing"

    hurry = lab.repo.replace({f"{WEB}/web.yaml": ("DeadlineSeconds: 600", "DeadlineSeconds: 1")})
    app.wait_for(sync="Synced", health="Degraded")

    lab.repo.revert(hurry)
    lab.repo.revert(mistake)
    app.wait_synced()


@pytest.mark.myth("A kind without a health check has the health Unknown.")
@pytest.mark.lab_needs("argocd-cli")
def test_a_kind_without_a_health_check_has_no_health_and_is_ignored(lab):
    gadget, definition = gadget_of_a_new_kind()
    lab.apply(definition)
    lab.repo.push(WEB)
    lab.repo.commit({f"{WEB}/gadget.yaml": gadget | {"status": {"phase": "Broken"}}})
    app = lab.app(WEB)
    app.wait_synced()

    assert lab.observe("the app's health", app.health) == "Healthy"
    shown = json.loads(lab.argocd("app", "get", app.name, "-o", "json").stdout)["status"]
    by_name = {each["name"]: each.get("health", {}).get("status") for each in shown["resources"]}
    assert lab.observe("by resource", by_name) == {"web": "Healthy", "gadget": None}


@pytest.mark.myth("A missing CRD gives the health Unknown.")
def test_a_missing_crd_is_healthy_before_3_4_and_missing_since(lab):
    gadget, definition = gadget_of_a_new_kind()
    lab.repo.commit({"gadget/gadget.yaml": gadget})
    app = lab.app("gadget", automated=False)
    app.refresh()
    assert lab.observe("health", app.health) == ("Missing" if lab.version >= "3.4" else "Healthy")

    lab.apply(definition)
    app.sync()
    app.wait_synced()


@pytest.mark.lab_needs("lesson-settings")
def test_a_failing_health_script_gives_unknown(lab):
    lab.apply(crd("scripted.argocd-lab.test", "Gadget"))
    lab.repo.push(GADGET)
    app = lab.app(GADGET)
    app.wait_synced()

    gadget = "gadgets.scripted.argocd-lab.test/gadget"
    lab.kubectl("patch", "-n", app.namespace, gadget, "--type=merge", "-p", '{"spec": null}')
    app.wait_for(sync="OutOfSync")
    assert lab.observe("health", app.health) == "Unknown"
