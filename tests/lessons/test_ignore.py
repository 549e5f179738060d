"""Ignoring a difference takes two settings.

ignoreDifferences keeps a field out of the comparison, so selfHeal leaves it alone. A sync made
for any other reason still resets it, unless RespectIgnoreDifferences=true is set as well.
"""

import pytest
from lesson_tools import await_noticed, gadget_of_a_new_kind, replicas_over_time, stays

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


@pytest.mark.parametrize(
    ("container", "status"),
    [("api", "Synced"), ("sidecar", "OutOfSync")],
    ids=["the changed container", "another container"],
)
def test_a_jq_path_expression_ignores_only_the_item_that_it_selects(lab, container, status):
    path = f'.spec.template.spec.containers[] | select(.name == "{container}") | .image'
    rule = {"group": "apps", "kind": "Deployment", "jqPathExpressions": [path]}
    lab.repo.push("kust")
    app = lab.app(PROD, spec={"ignoreDifferences": [rule]})
    app.wait_synced()

    lab.kubectl("set", "image", "-n", app.namespace, API, "api=nginx:1.28-alpine")
    await_noticed(lab, app, API)
    assert lab.observe("sync status", app.sync_status) == status


def test_managed_fields_managers_ignores_only_what_that_manager_wrote(lab):
    rule = {"group": "apps", "kind": "Deployment", "managedFieldsManagers": ["autoscaler"]}
    lab.repo.push("kust")
    ignored, control = (lab.app(PROD, spec={"ignoreDifferences": [rule]}) for _ in range(2))

    for app, manager in ((ignored, "autoscaler"), (control, "somebody-else")):
        app.wait_synced()
        scale = ("-p", '{"spec": {"replicas": 3}}', f"--field-manager={manager}")
        lab.kubectl("patch", "-n", app.namespace, API, *scale)
        await_noticed(lab, app, API)
        assert managers_of_replicas(app) == [manager]
    assert lab.observe("sync status", ignored.sync_status) == "Synced"
    assert control.sync_status == "OutOfSync"


def test_the_respect_option_freezes_a_custom_resources_whole_list_for_one_ignored_field(lab):
    gadget, definition = gadget_of_a_new_kind()
    kind, group = gadget["kind"], definition["spec"]["group"]
    rule = {"group": group, "kind": kind, "jsonPointers": ["/spec/routes/0/weight"]}

    def commit(release):
        spec = {"release": release, "routes": [{"weight": 100, "release": release}]}
        lab.repo.commit({"gadget/gadget.yaml": gadget | {"spec": spec}})

    def releases_outside_and_inside_the_list(app):
        spec = app.field(f"{kind}/gadget", "/spec")
        return spec["release"], spec["routes"][0]["release"]

    lab.apply(definition)
    commit("old")
    app = lab.app("gadget", spec={"ignoreDifferences": [rule]}, sync_options=RESPECT)
    control = lab.app("gadget", spec={"ignoreDifferences": [rule]})
    app.wait_synced()
    control.wait_synced()

    commit("new")
    app.refresh()
    eventually(lambda: app.field(f"{kind}/gadget", "/spec/release") == "new")
    assert lab.observe("releases", releases_outside_and_inside_the_list(app)) == ("new", "old")
    app.wait_for(sync="OutOfSync", phase="Succeeded")
    control.wait_synced()
    assert releases_outside_and_inside_the_list(control) == ("new", "new")
