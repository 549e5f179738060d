"""Ignoring a difference takes two settings.

ignoreDifferences keeps a field out of the comparison, so selfHeal leaves it alone. A sync made
for any other reason still resets it, unless RespectIgnoreDifferences=true is set as well.
"""

import pytest
from lesson_tools import await_noticed, replicas_over_time, stays

from pytest_argocd_lab import eventually

PROD, API = "kust/overlays/prod", "Deployment/prod-api"
RULE = {"kind": "Deployment", "jsonPointers": ["/spec/replicas"]}
IGNORING = {"ignoreDifferences": [{"group": "apps"} | RULE]}
RESPECT = ["RespectIgnoreDifferences=true"]
ANOTHER_IMAGE = {"source": {"kustomize": {"images": ["nginx=nginx:1.28-alpine"]}}}
IMAGE = "/spec/template/spec/containers/0/image"


def managers_of_replicas(app):
    entries = app.field(API, "/metadata/managedFields")
    return [e["manager"] for e in entries if "f:replicas" in e["fieldsV1"].get("f:spec", {})]


def test_without_the_respect_option_a_sync_for_another_reason_resets_an_ignored_field(lab):
    lab.repo.push("kust")
    app = lab.app(PROD, self_heal=True, spec=IGNORING)
    app.wait_synced()
    lab.kubectl("scale", "-n", app.namespace, API, "--replicas=4")
    await_noticed(lab, app, API)
    app.wait_synced()
    assert app.field(API, "/spec/replicas") == 4

    app.update(ANOTHER_IMAGE)
    app.wait_synced()
    assert lab.observe("replicas", app.field(API, "/spec/replicas")) == 2
    assert lab.observe("manager", managers_of_replicas(app)) == ["argocd-controller"]


def test_with_the_respect_option_the_field_survives_such_a_sync(lab):
    lab.repo.push("kust")
    app = lab.app(PROD, self_heal=True, spec=IGNORING, sync_options=RESPECT)
    app.wait_synced()
    lab.kubectl("scale", "-n", app.namespace, API, "--replicas=4")
    await_noticed(lab, app, API)
    app.wait_synced()

    app.update(ANOTHER_IMAGE)
    app.wait_synced()
    assert app.field(API, IMAGE) == "nginx:1.28-alpine"
    assert lab.observe("replicas", app.field(API, "/spec/replicas")) == 4


def test_an_ignored_scale_stays_and_the_app_stays_synced(lab):
    lab.repo.push("kust")
    app = lab.app(PROD, self_heal=True, spec=IGNORING, sync_options=RESPECT)
    app.wait_synced()

    lab.kubectl("scale", "-n", app.namespace, API, "--replicas=4")
    await_noticed(lab, app, API)
    app.wait_synced()
    stays(
        lab,
        lambda: (app.field(API, "/spec/replicas"), app.sync_status) == (4, "Synced"),
        stock_seconds=40,
    )
    assert lab.observe("manager after the scale", managers_of_replicas(app)) == ["kubectl"]


@pytest.mark.parametrize(
    "spec", [{}, {"ignoreDifferences": [RULE]}], ids=["no rule", "a rule without its group"]
)
def test_self_heal_reverts_a_scale_that_no_rule_matches(lab, spec):
    lab.repo.push("kust")
    app = lab.app(PROD, self_heal=True, spec=spec)
    app.wait_synced()

    lab.kubectl("scale", "-n", app.namespace, API, "--replicas=4")
    eventually(lambda: app.field(API, "/spec/replicas") == 2)
    assert lab.observe("replicas over time", replicas_over_time(app)) == [2, 4, 2]
