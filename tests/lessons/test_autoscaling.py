"""Argo CD against an autoscaler.

Git says 3 replicas, and a real HorizontalPodAutoscaler says at least 7. Each resets the other for
as long as both claim the field.
"""

import pytest
from lesson_tools import (
    await_noticed,
    becomes,
    edit,
    ignoring_replicas,
    replica_history,
    replicas,
    stays,
    sync_status,
)

from pytest_argocd_lab import eventually

pytestmark = pytest.mark.autoscaling

PATH = "scenarios/autoscaling"


def autoscaled(lab, **options):
    app = lab.app(PATH, **options)
    eventually(lambda: app.get("Deployment", "worker") and 7 in replica_history(app), timeout=90)
    await_noticed(lab, app, "deployment/worker")
    return app


def heal_from_now_on(app):
    """Not from the start: until Argo CD has seen its own new Deployment, it would apply it anew."""
    app.update({"syncPolicy": {"automated": {"selfHeal": True}}})


def is_at_peace(app):
    return (replicas(app, "worker"), sync_status(app)) == (7, "Synced")


def test_the_autoscaler_makes_the_app_out_of_sync(lab):
    lab.repo.push(PATH)
    app = autoscaled(lab)
    becomes(app, "OutOfSync")
    assert lab.observe("replicas over time", replica_history(app)) == [3, 7]


def test_with_self_heal_the_two_fight(lab):
    lab.repo.push(PATH)
    app = autoscaled(lab)
    heal_from_now_on(app)
    eventually(lambda: replica_history(app)[:4] == [3, 7, 3, 7], timeout=90)


def test_ignoring_the_field_ends_the_fight(lab):
    lab.repo.push(PATH)
    app = autoscaled(lab, spec=ignoring_replicas())
    heal_from_now_on(app)
    becomes(app, "Synced")
    stays(lab, lambda: is_at_peace(app))
    assert replica_history(app) == [3, 7]


def test_leaving_replicas_out_of_git_ends_it_too(lab):
    lab.repo.push(PATH)
    lab.repo.commit(edit(lab.repo, f"{PATH}/worker.yaml", "  replicas: 3\n", ""))
    app = autoscaled(lab)
    heal_from_now_on(app)
    becomes(app, "Synced")
    stays(lab, lambda: is_at_peace(app))
    assert replica_history(app) == [1, 7]
