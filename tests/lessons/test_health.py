"""Synced is not Healthy.

Sync says whether the cluster holds what Git renders. Health says whether that works, and only for
the kinds that have a health check.
"""

import json

import pytest
from lesson_tools import (
    becomes,
    crd,
    edit,
    finish_sync,
    gadget_of_a_new_kind,
    health,
    phase,
    sync_status,
    synced,
)

from pytest_argocd_lab import eventually

pytestmark = pytest.mark.health

WEB, GADGET = "scenarios/health/web", "scenarios/health/gadget"
FAULTS = {
    "an image that cannot be pulled": ("nginx:1.27-alpine", "registry.invalid/nginx:1.27-alpine"),
    "a request that no node can meet": ("cpu: 1m", "cpu: 100000"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_pod_that_cannot_start_is_synced_and_progressing_and_then_degraded(lab, fault):
    lab.repo.push(WEB)
    mistake = lab.repo.commit(edit(lab.repo, f"{WEB}/web.yaml", *FAULTS[fault]))
    app = lab.app(WEB)
    eventually(lambda: phase(app) == "Succeeded" and app.list("Pod"))
    becomes(app, "Synced")
    assert lab.observe("before the deadline", health(app)) == "Progressing"

    hurry = lab.repo.commit(
        edit(lab.repo, f"{WEB}/web.yaml", "DeadlineSeconds: 600", "DeadlineSeconds: 1")
    )
    app.refresh()
    eventually(lambda: (sync_status(app), health(app)) == ("Synced", "Degraded"))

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

    assert lab.observe("the app's health", health(app)) == "Healthy"
    shown = json.loads(lab.argocd("app", "get", app.name, "-o", "json").stdout)["status"]
    by_name = {each["name"]: each.get("health", {}).get("status") for each in shown["resources"]}
    assert lab.observe("by resource", by_name) == {"web": "Healthy", "gadget": None}


@pytest.mark.myth("A missing CRD gives the health Unknown.")
def test_a_missing_crd_is_healthy_before_3_4_and_missing_since(lab):
    gadget, definition = gadget_of_a_new_kind()
    lab.repo.commit({"gadget/gadget.yaml": gadget})
    app = lab.app("gadget", automated=False)
    app.refresh()
    assert lab.observe("health", health(app)) == ("Missing" if lab.version >= "3.4" else "Healthy")

    lab.apply(definition)
    assert finish_sync(app) == "Succeeded"
    app.wait_synced()


@pytest.mark.lab_needs("lesson-settings")
def test_a_failing_health_script_gives_unknown(lab):
    lab.apply(crd("scripted.argocd-lab.test"))
    app = synced(lab, GADGET, automated=False)

    lab.kubectl(
        "patch",
        "-n",
        app.namespace,
        "gadgets.scripted.argocd-lab.test",
        "gadget",
        "--type=merge",
        "-p",
        '{"spec": null}',
    )
    becomes(app, "OutOfSync")
    assert lab.observe("health", health(app)) == "Unknown"
