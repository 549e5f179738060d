"""Argo CD against an autoscaler.

Git says 3 replicas, and a real HorizontalPodAutoscaler says at least 7. Each resets the other for
as long as both claim the field.
"""

from lesson_tools import await_noticed, replicas_over_time, stays

from pytest_argocd_lab import eventually

PATH, WORKER = "scenarios/autoscaling", "Deployment/worker"
# Not from the start: until Argo CD has seen its own new Deployment, it would apply it anew.
SELF_HEAL = {"syncPolicy": {"automated": {"selfHeal": True}}}


def await_autoscaled(lab, app):
    eventually(lambda: app.field(WORKER, "/spec/replicas") == 7, timeout=90)
    await_noticed(lab, app, WORKER)


def test_the_autoscaler_makes_the_app_out_of_sync(lab):
    lab.repo.push(PATH)
    app = lab.app(PATH)
    await_autoscaled(lab, app)

    app.wait_for(sync="OutOfSync")
    assert app.field(WORKER, "/spec/replicas") == 7
    assert lab.observe("replicas over time", replicas_over_time(app)) == [3, 7]


def test_with_self_heal_the_two_fight(lab):
    lab.repo.push(PATH)
    app = lab.app(PATH)
    await_autoscaled(lab, app)

    app.update(SELF_HEAL)
    eventually(lambda: replicas_over_time(app)[:4] == [3, 7, 3, 7], timeout=90)


def test_ignoring_the_field_ends_the_fight(lab):
    rule = {"group": "apps", "kind": "Deployment", "jsonPointers": ["/spec/replicas"]}
    lab.repo.push(PATH)
    app = lab.app(PATH, spec={"ignoreDifferences": [rule]})
    await_autoscaled(lab, app)

    app.update(SELF_HEAL)
    app.wait_for(sync="Synced")
    stays(lab, lambda: (app.field(WORKER, "/spec/replicas"), app.sync_status) == (7, "Synced"))
    assert replicas_over_time(app) == [3, 7]


def test_leaving_replicas_out_of_git_ends_it_too(lab):
    lab.repo.push(PATH)
    lab.repo.replace({f"{PATH}/worker.yaml": ("  replicas: 3\n", "")})
    app = lab.app(PATH)
    await_autoscaled(lab, app)

    app.update(SELF_HEAL)
    app.wait_for(sync="Synced")
    stays(lab, lambda: (app.field(WORKER, "/spec/replicas"), app.sync_status) == (7, "Synced"))
    assert replicas_over_time(app) == [1, 7]
