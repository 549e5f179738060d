"""What counts as drift, and what reverts it.

Argo CD compares only the fields that Git declares. A change to one of those is reverted by a
manual sync, by selfHeal, and by the automated sync of any new commit.
"""

import pytest
from lesson_tools import (
    await_noticed,
    awaiting_prune,
    becomes,
    data,
    edit,
    image,
    live,
    names,
    patch,
    stays,
    sync_results,
    sync_status,
    synced,
)

from pytest_argocd_lab import eventually

pytestmark = pytest.mark.drift

PAINT, WEB = "scenarios/drift/paint", "scenarios/drift/web"


def colour(app):
    return data(app, "paint")["colour"]


def repaint(lab, app):
    patch(lab, app, "configmap/paint", {"data": {"colour": "red"}})


def annotate_pods(lab, app, annotations, by="kubectl-patch"):
    change = {"spec": {"template": {"metadata": {"annotations": annotations}}}}
    patch(lab, app, "deployment/web", change, by)


def pod_annotations(app):
    return live(app, "Deployment", "web")["spec"]["template"]["metadata"]["annotations"]


@pytest.mark.lab_needs("argocd-cli")
def test_under_a_manual_policy_an_edit_is_out_of_sync_until_a_sync(lab):
    app = synced(lab, PAINT, automated=False)
    assert lab.argocd("app", "diff", app.name).stdout == ""

    repaint(lab, app)
    becomes(app, "OutOfSync")
    shown = lab.argocd("app", "diff", app.name, check=False).stdout
    assert "<   colour: red" in shown
    assert ">   colour: blue" in shown

    app.sync()
    app.wait_synced()
    assert colour(app) == "blue"


@pytest.mark.myth("Without selfHeal, drift lasts until someone syncs by hand.")
def test_without_self_heal_drift_lasts_only_until_any_new_commit(lab):
    app = synced(lab, PAINT)
    repaint(lab, app)
    becomes(app, "OutOfSync")
    stays(lab, lambda: colour(app) == "red")

    lab.repo.commit({"README.md": "This commit touches no manifest.\n"})
    app.wait_synced()
    assert lab.observe("colour after an unrelated commit", colour(app)) == "blue"


def test_self_heal_reverts_drift_and_runs_no_hook(lab):
    lab.repo.push("scenarios/drift/hook.yaml", PAINT)
    app = lab.app(
        "scenarios/drift", self_heal=True, spec={"source": {"directory": {"recurse": True}}}
    )
    app.wait_synced()
    assert len(names(app, "ConfigMap", "hook-run-")) == 1

    repaint(lab, app)
    eventually(lambda: colour(app) == "blue")
    app.wait_synced()
    assert len(names(app, "ConfigMap", "hook-run-")) == 1

    lab.repo.commit(edit(lab.repo, f"{PAINT}/paint.yaml", "blue", "green"))
    app.wait_synced()
    assert len(names(app, "ConfigMap", "hook-run-")) == 2


def test_self_heal_does_not_prune(lab):
    app = synced(lab, PAINT, self_heal=True)
    green = edit(lab.repo, f"{PAINT}/paint.yaml", "blue", "green")
    lab.repo.commit(green | {f"{PAINT}/spare.yaml": None})
    app.refresh()
    eventually(lambda: colour(app) == "green" and sync_results(app))

    repaint(lab, app)  # the commit has had its sync, so the next one is selfHeal's
    healed = eventually(lambda: colour(app) == "green" and sync_results(app))
    assert healed == {"paint": "Synced", "spare": "PruneSkipped"}
    assert awaiting_prune(app) == ["spare"]
    assert app.get("ConfigMap", "spare")

    app.update({"syncPolicy": {"automated": {"prune": True}}})
    app.wait_synced()
    assert app.get("ConfigMap", "spare") is None


@pytest.mark.myth("selfHeal reverts any change that is made in the cluster.")
def test_an_annotation_that_git_does_not_declare_is_no_drift(lab):
    app = synced(lab, WEB, self_heal=True)
    annotate_pods(lab, app, {"example.com/restarted": "today"})
    await_noticed(lab, app, "deployment/web")
    app.wait_synced()
    stays(
        lab,
        lambda: sync_status(app) == "Synced" and "example.com/restarted" in pod_annotations(app),
    )

    annotate_pods(lab, app, {"example.com/owner": "team-b"})
    eventually(lambda: pod_annotations(app)["example.com/owner"] == "team-a")
    assert lab.observe("annotations after selfHeal", pod_annotations(app)) == {
        "example.com/owner": "team-a",
        "example.com/restarted": "today",
    }


def test_a_defaulted_or_added_field_is_no_drift_and_a_rewritten_one_is(lab):
    app = synced(lab, WEB, automated=False)
    assert "revisionHistoryLimit" not in (lab.repo.path / WEB / "web.yaml").read_text()
    assert live(app, "Deployment", "web")["spec"]["revisionHistoryLimit"] == 10

    # kubectl stands in for an operator here, under that field manager's name.
    patch(lab, app, "deployment/web", {"spec": {"minReadySeconds": 1}}, by="operator")
    await_noticed(lab, app, "deployment/web")
    app.wait_synced()
    stays(lab, lambda: sync_status(app) == "Synced")

    patch(lab, app, "deployment/web", {"spec": {"replicas": 2}}, by="operator")
    becomes(app, "OutOfSync")


def test_rollout_undo_is_overwritten_and_git_revert_lasts(lab):
    app = synced(lab, WEB, self_heal=True)
    upgrade = lab.repo.commit(edit(lab.repo, f"{WEB}/web.yaml", "1.27", "1.28"))
    app.wait_synced()

    lab.kubectl("rollout", "undo", "-n", app.namespace, "deployment/web")
    eventually(lambda: image(app, "web") == "nginx:1.28-alpine")
    app.wait_synced()

    lab.repo.revert(upgrade)
    app.wait_synced()
    stays(lab, lambda: image(app, "web") == "nginx:1.27-alpine")
