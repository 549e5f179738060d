"""Ignoring a difference takes two settings.

ignoreDifferences keeps a field out of the comparison, so selfHeal leaves it alone. A sync made
for any other reason still resets it, unless RespectIgnoreDifferences=true is set as well.
"""

import pytest
from lesson_tools import (
    await_noticed,
    ignoring_replicas,
    image,
    replica_history,
    replicas,
    replicas_managers,
    scale,
    stays,
    sync_status,
)

from pytest_argocd_lab import eventually

pytestmark = pytest.mark.ignore


def self_healing(lab, spec=None):
    lab.repo.push("kust")
    app = lab.app("kust/overlays/prod", self_heal=True, spec=spec)
    app.wait_synced()
    assert replicas(app, "prod-api") == 2, "see replicas in kust/overlays/prod/kustomization.yaml"
    return app


def sync_for_another_reason(app):
    app.update({"source": {"kustomize": {"images": ["nginx=nginx:1.28-alpine"]}}})
    app.wait_synced()
    assert image(app, "prod-api") == "nginx:1.28-alpine"


def test_self_heal_reverts_a_scale(lab):
    app = self_healing(lab)
    scale(lab, app, "prod-api", 4)

    eventually(lambda: replicas(app, "prod-api") == 2)
    assert lab.observe("replicas over time", replica_history(app)) == [2, 4, 2]


def test_an_ignored_scale_stays_and_the_app_stays_synced(lab):
    app = self_healing(lab, ignoring_replicas())
    scale(lab, app, "prod-api", 4)
    await_noticed(lab, app, "deployment/prod-api")
    app.wait_synced()

    stays(
        lab,
        lambda: (replicas(app, "prod-api"), sync_status(app)) == (4, "Synced"),
        stock_seconds=40,
    )
    assert lab.observe("manager after the scale", replicas_managers(app, "prod-api")) == ["kubectl"]


def test_with_the_respect_option_the_scale_survives_a_sync_made_for_another_reason(lab):
    app = self_healing(lab, ignoring_replicas(respect=True))
    scale(lab, app, "prod-api", 4)
    await_noticed(lab, app, "deployment/prod-api")
    app.wait_synced()

    sync_for_another_reason(app)
    assert lab.observe("replicas", replicas(app, "prod-api")) == 4


def test_without_the_respect_option_such_a_sync_resets_it(lab):
    app = self_healing(lab, ignoring_replicas(respect=False))
    scale(lab, app, "prod-api", 4)
    await_noticed(lab, app, "deployment/prod-api")
    app.wait_synced()
    assert replicas(app, "prod-api") == 4

    sync_for_another_reason(app)
    assert lab.observe("replicas", replicas(app, "prod-api")) == 2
    assert lab.observe("manager", replicas_managers(app, "prod-api")) == ["argocd-controller"]


def test_a_rule_without_its_group_matches_nothing(lab):
    app = self_healing(lab, ignoring_replicas(group=None))
    scale(lab, app, "prod-api", 4)

    eventually(lambda: replicas(app, "prod-api") == 2)
    assert replica_history(app) == [2, 4, 2]
