"""A first Application.

Argo CD compares Git with the cluster, and reports the difference. Only a sync changes the cluster.
It looks at Git now and then, or when a refresh asks it to.
"""

import pytest
from lesson_tools import await_noticed, stays

from pytest_argocd_lab import eventually

PATH, FILE = "scenarios/firstapp", "scenarios/firstapp/greeting.yaml"
GOODBYE = {FILE: ("text: hello", "text: goodbye")}
REFRESH = "argocd.argoproj.io/refresh"


def text(app):
    return app.field("ConfigMap/greeting", "/data/text")


def synced_by_hand(app):
    app.sync()
    app.wait_synced()
    return app


def annotate(lab, app, kind):
    """Ask for a refresh as a person would, and wait until Argo CD takes the annotation away."""
    lab.kubectl(
        "annotate", "-n", lab.argocd_namespace, "application", app.name, f"{REFRESH}={kind}"
    )
    eventually(lambda: REFRESH not in (app.field("/metadata/annotations") or {}))


@pytest.mark.myth("Creating an Application deploys it.")
def test_a_new_app_is_out_of_sync_until_a_sync(lab):
    lab.repo.push(PATH)
    app = lab.app(PATH, automated=False)
    app.refresh()
    assert app.sync_status == "OutOfSync"
    # Before 3.4, an absent resource counted only if its kind has a health check.
    assert lab.observe("health", app.health) == ("Missing" if lab.version >= "3.4" else "Healthy")
    stays(lab, lambda: app.get("ConfigMap", "greeting") is None)

    assert text(synced_by_hand(app)) == "hello"


@pytest.mark.lab_needs("argocd-cli")
def test_app_diff_exits_with_1_for_a_difference_0_for_none_and_20_for_an_unknown_app(lab):
    lab.repo.push(PATH)
    app = synced_by_hand(lab.app(PATH, automated=False))
    assert lab.argocd("app", "diff", app.name, check=False).returncode == 0

    lab.repo.replace(GOODBYE)
    app.refresh()
    shown = lab.argocd("app", "diff", app.name, check=False)
    assert (shown.returncode, ">   text: goodbye" in shown.stdout) == (1, True)
    assert text(app) == "hello"
    assert lab.observe("error", lab.argocd("app", "diff", "absent", check=False).returncode) == 20


def test_after_a_push_the_app_stays_synced_until_a_refresh(lab):
    first = lab.repo.push(PATH)
    app = synced_by_hand(lab.app(PATH, automated=False))
    app.refresh()
    second = lab.repo.replace(GOODBYE)
    stays(lab, lambda: (app.sync_status, app.field("/status/sync/revision")) == ("Synced", first))

    annotate(lab, app, "normal")
    eventually(lambda: app.field("/status/sync/revision") == second)
    assert lab.observe("after a refresh", app.sync_status) == "OutOfSync"


def test_only_a_hard_refresh_renders_the_same_commit_anew(lab, restricted_cluster):
    """Any test's CRD empties the shared cluster's cache of renders, so this has its own cluster."""
    restricted_cluster.grant("create,patch", "configmaps")
    lab.repo.push("scenarios/generation/token")  # a chart with a random value
    app = synced_by_hand(restricted_cluster.app("scenarios/generation/token"))

    annotate(lab, app, "normal")
    assert lab.observe("after a refresh", app.sync_status) == "Synced"
    annotate(lab, app, "hard")
    eventually(lambda: app.sync_status == "OutOfSync")


def test_automated_sync_follows_git_and_only_self_heal_undoes_a_live_edit(lab):
    lab.repo.push(PATH)
    plain, healing = lab.app(PATH), lab.app(PATH, self_heal=True)
    plain.wait_synced()
    healing.wait_synced()
    lab.repo.replace(GOODBYE)
    for app in (plain, healing):
        app.wait_synced()
        assert text(app) == "goodbye"
        edit = '{"data": {"text": "by hand"}}'
        lab.kubectl("patch", "-n", app.namespace, "configmap", "greeting", "-p", edit)

    eventually(lambda: text(healing) == "goodbye")
    await_noticed(lab, plain, "ConfigMap/greeting")
    stays(lab, lambda: (text(plain), plain.sync_status) == ("by hand", "OutOfSync"))
