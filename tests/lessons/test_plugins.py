"""What a config management plugin decides.

Whatever a plugin prints is the app's manifests, so the commit alone does not say what is deployed.
Argo CD caches that output in Redis, with any secret that the plugin has put into it.
"""

import base64

import pytest

SIDECARS = "scenarios/plugins/sidecars"
APP, SECRET = "scenarios/plugins/app", "scenarios/plugins/secret"
CHART, KUSTOMIZE = "scenarios/plugins/chart", "scenarios/plugins/kustomize"
PASSWORD = "made-up-password"


def with_plugin(**plugin):
    return {"source": {"plugin": plugin}}


def synced_setting(app, key):
    app.wait_synced()
    return app.field("ConfigMap/settings", f"/data/{key}")


def cached_renders_of(lab, app):
    """Each resource of a render is marked with its app's name."""
    return "".join(render for render in lab.cached_renders() if app.name in render)


@pytest.mark.argocd_plugin(f"{SIDECARS}/greeter-v1.yaml", f"{SIDECARS}/greeter-v2.yaml")
def test_one_commit_gives_other_manifests_with_another_variable_parameter_or_version(lab):
    commit = lab.repo.push(APP)
    app = lab.app(APP)
    assert synced_setting(app, "rendered-by") == "nothing"

    app.update(with_plugin(name="greeter-v1", env=[{"name": "GREETING", "value": "hello"}]))
    assert synced_setting(app, "rendered-by") == "greeter v1"
    assert lab.observe("$ARGOCD_ENV_GREETING", synced_setting(app, "with-prefix")) == "hello"
    assert lab.observe("$GREETING", synced_setting(app, "without-prefix")) == ""

    for color in ("blue", "green"):
        app.update(with_plugin(parameters=[{"name": "color", "string": color}]))
        assert synced_setting(app, "parameter") == color

    app.update(with_plugin(name="greeter-v2"))
    assert synced_setting(app, "rendered-by") == "greeter v2"
    assert {entry["revision"] for entry in app.history()} == {commit}


@pytest.mark.argocd_plugin(f"{SIDECARS}/finder.yaml")
def test_a_plugin_that_discovers_a_folder_takes_it_unless_the_app_names_its_tool(lab):
    lab.repo.push(CHART, KUSTOMIZE)
    apps = [lab.app(CHART), lab.app(KUSTOMIZE), lab.app(CHART, helm={"releaseName": "web"})]
    assert [synced_setting(app, "rendered-by") for app in apps] == ["Helm", "Kustomize", "Helm"]

    lab.repo.commit({f"{folder}/local.env": "DEBUG=1\n" for folder in (CHART, KUSTOMIZE)})
    assert [synced_setting(app, "rendered-by") for app in apps] == ["finder", "finder", "Helm"]
    types = lab.observe("source types", [app.field("/status/sourceType") for app in apps])
    assert types == ["Plugin", "Plugin", "Helm"]


@pytest.mark.argocd_plugin(f"{SIDECARS}/injector.yaml")
@pytest.mark.myth("A secret that a plugin injects stays out of Argo CD.")
def test_an_injected_secret_is_hidden_by_the_cli_and_readable_in_redis(lab):
    lab.repo.push(SECRET)
    app, control = lab.app(SECRET, spec=with_plugin(name="injector")), lab.app(SECRET)
    app.wait_synced()
    control.wait_synced()
    encoded = base64.b64encode(PASSWORD.encode()).decode()
    assert app.field("Secret/database", "/data/password") == encoded

    shown = lab.argocd("app", "manifests", app.name).stdout
    assert "password: ++++" in shown
    assert PASSWORD not in shown
    assert encoded not in shown

    assert lab.observe("in Redis", PASSWORD in cached_renders_of(lab, app))
    assert "database" in cached_renders_of(lab, control)
    assert PASSWORD not in cached_renders_of(lab, control)
