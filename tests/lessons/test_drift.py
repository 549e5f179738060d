"""What counts as drift, and what reverts it.

Argo CD compares only the fields that Git declares. A change to one of those is reverted by a
manual sync, by selfHeal, and by the automated sync of any new commit.
"""

from itertools import groupby

import pytest
from lesson_tools import await_noticed, awaiting_prune, images_of_ready_pods, stays

from pytest_argocd_lab import eventually

PAINT, WEB = "scenarios/drift/paint", "scenarios/drift/web"
RED = ("configmap/paint", "--patch", "data: {colour: red}")
GREEN = {f"{PAINT}/paint.yaml": ("blue", "green")}
OWNER = "/spec/template/metadata/annotations/owner"
RESTARTED = "/spec/template/metadata/annotations/restarted"


@pytest.mark.lab_needs("argocd-cli")
def test_under_a_manual_policy_an_edit_is_out_of_sync_until_a_sync(lab):
    lab.repo.push(PAINT)
    app = lab.app(PAINT, automated=False)
    app.sync()
    app.wait_synced()
    assert lab.argocd("app", "diff", app.name).stdout == ""

    lab.kubectl("patch", "-n", app.namespace, *RED)
    app.wait_for(sync="OutOfSync")
    shown = lab.argocd("app", "diff", app.name, check=False).stdout
    assert "<   colour: red" in shown
    assert ">   colour: blue" in shown

    app.sync()
    app.wait_synced()
    assert app.field("ConfigMap/paint", "/data/colour") == "blue"


@pytest.mark.myth("Without selfHeal, drift lasts until someone syncs by hand.")
def test_without_self_heal_drift_lasts_only_until_any_new_commit(lab):
    lab.repo.push(PAINT)
    app = lab.app(PAINT)
    app.wait_synced()
    lab.kubectl("patch", "-n", app.namespace, *RED)
    app.wait_for(sync="OutOfSync")
    stays(lab, lambda: app.field("ConfigMap/paint", "/data/colour") == "red")

    lab.repo.commit({"README.md": "This commit touches no manifest.\n"})
    app.wait_synced()
    assert lab.observe("colour", app.field("ConfigMap/paint", "/data/colour")) == "blue"


def test_self_heal_reverts_drift_and_runs_no_hook(lab):
    lab.repo.push("scenarios/drift/hook.yaml", PAINT)
    with_folders = {"source": {"directory": {"recurse": True}}}
    app = lab.app("scenarios/drift", self_heal=True, spec=with_folders)
    app.wait_synced()
    assert len(app.names("ConfigMap", "hook-run-")) == 1

    lab.kubectl("patch", "-n", app.namespace, *RED)
    eventually(lambda: app.field("ConfigMap/paint", "/data/colour") == "blue")
    app.wait_synced()
    assert len(app.names("ConfigMap", "hook-run-")) == 1

    lab.repo.replace(GREEN)
    app.wait_synced()
    assert len(app.names("ConfigMap", "hook-run-")) == 2


def test_self_heal_does_not_prune(lab):
    def is_green_again():
        return app.field("ConfigMap/paint", "/data/colour") == "green" and app.phase == "Succeeded"

    lab.repo.push(PAINT)
    app = lab.app(PAINT, self_heal=True)
    app.wait_synced()
    lab.repo.commit({f"{PAINT}/spare.yaml": None})
    lab.repo.replace(GREEN)
    app.refresh()
    eventually(is_green_again)

    lab.kubectl("patch", "-n", app.namespace, *RED)  # the next sync is selfHeal's
    eventually(is_green_again)
    assert awaiting_prune(app) == ["spare"]
    assert app.names("ConfigMap", "spare") == ["spare"]

    app.update({"syncPolicy": {"automated": {"prune": True}}})
    app.wait_synced()
    assert app.names("ConfigMap", "spare") == []


@pytest.mark.myth("selfHeal reverts any change that is made in the cluster.")
def test_an_annotation_that_git_does_not_declare_is_no_drift(lab):
    def annotate_pods(annotation):
        patch = f"spec: {{template: {{metadata: {{annotations: {{{annotation}}}}}}}}}"
        lab.kubectl("patch", "-n", app.namespace, "deployment/web", "--patch", patch)

    lab.repo.push(WEB)
    app = lab.app(WEB, self_heal=True)
    app.wait_synced()
    annotate_pods("restarted: today")
    await_noticed(lab, app, "deployment/web")
    app.wait_synced()
    stays(lab, lambda: app.sync_status == "Synced" and app.field("Deployment/web", RESTARTED))

    annotate_pods("owner: team-b")  # Git declares this one
    eventually(lambda: app.field("Deployment/web", OWNER) == "team-a")
    assert lab.observe("after selfHeal", app.field("Deployment/web", RESTARTED)) == "today"


def test_a_defaulted_or_added_field_is_no_drift_and_a_rewritten_one_is(lab):
    lab.repo.push(WEB)
    app = lab.app(WEB)
    app.wait_synced()
    assert "revisionHistoryLimit" not in (lab.repo.path / WEB / "web.yaml").read_text()
    assert app.field("Deployment/web", "/spec/revisionHistoryLimit") == 10

    # kubectl stands in for an operator here.
    as_operator = ["patch", "-n", app.namespace, "deployment/web", "--field-manager=operator"]
    lab.kubectl(*as_operator, "--patch", "spec: {minReadySeconds: 1}")
    await_noticed(lab, app, "deployment/web")
    app.wait_synced()
    stays(lab, lambda: app.sync_status == "Synced")
    assert app.field("Deployment/web", "/spec/minReadySeconds") == 1

    lab.kubectl(*as_operator, "--patch", "spec: {replicas: 2}")
    app.wait_for(sync="OutOfSync")


def test_rollout_undo_is_overwritten_and_git_revert_lasts(lab):
    def tags_over_time():
        states = app.changes("Deployment")
        images = (each["spec"]["template"]["spec"]["containers"][0]["image"] for each in states)
        return [
            image.removeprefix("nginx:").removesuffix("-alpine") for image, _ in groupby(images)
        ]

    lab.repo.push(WEB)
    app = lab.app(WEB, self_heal=True)
    app.wait_synced()
    upgrade = lab.repo.replace({f"{WEB}/web.yaml": ("1.27", "1.28")})
    app.wait_synced()

    lab.kubectl("rollout", "undo", "-n", app.namespace, "deployment/web")
    eventually(lambda: tags_over_time() == ["1.27", "1.28", "1.27", "1.28"])
    app.wait_synced()

    lab.repo.revert(upgrade)
    app.wait_synced()
    stays(lab, lambda: tags_over_time() == ["1.27", "1.28", "1.27", "1.28", "1.27"])


def test_a_live_edit_of_the_pod_template_replaces_the_pods_and_self_heal_does_so_again(lab):
    def only_pod_once_it_runs(image):
        eventually(lambda: images_of_ready_pods(app) == [image] and len(app.names("Pod")) == 1)
        return app.list("Pod")[0]["metadata"]["uid"]

    lab.repo.push(WEB)
    app = lab.app(WEB)
    app.wait_synced()
    original = only_pod_once_it_runs("nginx:1.27-alpine")

    # The control: an edit outside the pod template.
    lab.kubectl("patch", "-n", app.namespace, "deployment/web", "-p", "spec: {minReadySeconds: 1}")
    lab.kubectl("rollout", "status", "-n", app.namespace, "deployment/web")
    assert only_pod_once_it_runs("nginx:1.27-alpine") == original

    lab.kubectl("set", "image", "-n", app.namespace, "deployment/web", "web=nginx:1.28-alpine")
    edited = only_pod_once_it_runs("nginx:1.28-alpine")
    app.update({"syncPolicy": {"automated": {"selfHeal": True}}})
    healed = only_pod_once_it_runs("nginx:1.27-alpine")
    assert lab.observe("different pods", len({original, edited, healed})) == 3
