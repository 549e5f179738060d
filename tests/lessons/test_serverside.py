"""Server-side apply and server-side diff.

By default Argo CD applies as kubectl does, and keeps a copy of each manifest in an annotation.
With ServerSideApply=true the API server merges instead, by who owns each field. With
ServerSideDiff=true it also says beforehand what the result would be.
"""

from lesson_tools import NO_RETRY, gadget_of_a_new_kind, stays

from pytest_argocd_lab import eventually

LARGE, WHOLE = "scenarios/serverside/large", "scenarios/serverside/whole"
PARTIAL = "scenarios/serverside/partial"
SERVER_SIDE = ["CreateNamespace=true", "ServerSideApply=true"]


def managers_of(app, field):
    entries = app.field("Deployment/web", "/metadata/managedFields")
    return [e["manager"] for e in entries if f"f:{field}" in e["fieldsV1"].get("f:spec", {})]


def turn_on_server_side_diff(lab, app):
    option = "argocd.argoproj.io/compare-options=ServerSideDiff=true"
    lab.kubectl("annotate", "-n", lab.argocd_namespace, f"applications/{app.name}", option)
    app.refresh(hard=True)


def test_an_object_past_the_annotation_limit_syncs_only_with_server_side_apply(lab):
    lab.repo.push(LARGE)
    app = lab.app(LARGE, spec=NO_RETRY)
    control = lab.app(LARGE, helm={"valuesObject": {"kibibytes": 255}})
    assert "metadata.annotations: Too long" in app.wait_failed()
    assert lab.observe("client-side", app.phase) == "Failed"
    control.wait_synced()

    app.update({"syncPolicy": {"syncOptions": SERVER_SIDE}})
    app.sync()
    app.wait_synced()


def test_a_field_of_another_manager_survives_a_sync_unless_git_declares_it(lab):
    lab.repo.push(WHOLE)
    app = lab.app(WHOLE, sync_options=SERVER_SIDE)
    app.wait_synced()
    as_operator = ["patch", "-n", app.namespace, "deployment/web", "--field-manager=operator"]
    lab.kubectl(*as_operator, "--patch", "spec: {minReadySeconds: 1, replicas: 2}")
    app.wait_for(sync="OutOfSync")
    assert managers_of(app, "replicas") == ["operator"]

    app.sync()
    app.wait_synced()
    assert app.field("Deployment/web", "/spec/minReadySeconds") == 1
    assert lab.observe("not in Git", managers_of(app, "minReadySeconds")) == ["operator"]
    assert app.field("Deployment/web", "/spec/replicas") == 1
    assert lab.observe("in Git", managers_of(app, "replicas")) == ["argocd-controller"]


def test_a_partial_manifest_patches_an_object_that_exists(lab):
    lab.repo.push(PARTIAL)
    app = lab.app(PARTIAL, automated=False, sync_options=[*SERVER_SIDE, "Validate=false"])
    app.sync()
    assert "spec.selector: Required value" in app.wait_failed()

    lab.kubectl("create", "-n", app.namespace, "deployment", "web", "--image=nginx:1.27-alpine")
    app.wait_for(health="Healthy")
    app.sync()
    app.wait_synced()
    assert app.field("Deployment/web", "/spec/replicas") == 2
    image = app.field("Deployment/web", "/spec/template/spec/containers/0/image")
    assert image == "nginx:1.27-alpine"


def test_server_side_diff_sees_a_value_that_the_api_server_would_default(lab):
    gadget, crd = gadget_of_a_new_kind()
    port = {"port": {"type": "integer"}, "protocol": {"type": "string", "default": "TCP"}}
    ports = {"type": "array", "items": {"type": "object", "properties": port}}
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"] = {"ports": ports}
    lab.apply(crd)
    lab.repo.commit({"gadget/gadget.yaml": gadget | {"ports": [{"port": 80}]}})
    lab.repo.commit({"control/gadget.yaml": gadget | {"ports": [{"port": 80, "protocol": "TCP"}]}})
    app = lab.app("gadget", sync_options=SERVER_SIDE)
    lab.app("control", sync_options=SERVER_SIDE).wait_for(sync="Synced")

    eventually(lambda: app.phase == "Succeeded")
    app.refresh()
    stays(lab, lambda: app.sync_status == "OutOfSync")
    assert app.field(f"{gadget['kind']}/gadget", "/ports/0/protocol") == "TCP"
    assert lab.observe("client-side", app.sync_status) == "OutOfSync"
    turn_on_server_side_diff(lab, app)
    app.wait_for(sync="Synced")
    assert lab.observe("server-side", app.sync_status) == "Synced"


def test_server_side_diff_sees_a_value_that_the_api_server_would_refuse(lab):
    lab.repo.push(WHOLE)
    app = lab.app(WHOLE, automated=False)
    app.sync()
    app.wait_synced()

    lab.repo.replace({f"{WHOLE}/web.yaml": ("replicas: 1", "replicas: -1")})
    app.refresh()
    assert (app.sync_status, app.conditions) == ("OutOfSync", [])
    turn_on_server_side_diff(lab, app)
    assert "spec.replicas: Invalid value" in app.wait_failed()
    assert lab.observe("conditions", app.conditions) == ["ComparisonError"]
