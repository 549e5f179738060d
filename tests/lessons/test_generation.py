"""What a render depends on, and how it fails.

A render that fails starts no operation, and harms nothing that is live. A render depends on more
than the commit: also on the Application's settings, on chance and on remote repositories.
"""

import pytest
from lesson_tools import NO_RETRY, awaiting_prune

from pytest_argocd_lab import eventually

TEMPLATE = "charts/web/templates/greeting.yaml"
BREAKAGES = {
    "a broken template": lambda lab, app: lab.repo.replace({TEMPLATE: ("| quote", "| qoute")}),
    "a missing path": lambda lab, app: app.update({"source": {"path": "charts/gone"}}),
    "a missing values file": lambda lab, app: app.update(
        {"source": {"helm": {"valueFiles": ["gone.yaml"]}}}
    ),
}


@pytest.mark.parametrize("breakage", BREAKAGES)
def test_a_failed_render_is_a_comparison_error_and_starts_no_operation(lab, breakage):
    lab.repo.push("charts/web")
    app = lab.app("charts/web", prune=True)
    app.wait_synced()
    operation = app.field("/status/operationState")

    BREAKAGES[breakage](lab, app)
    app.wait_failed()
    assert lab.observe("conditions", app.conditions) == ["ComparisonError"]
    assert lab.observe("sync", app.sync_status) == "Unknown"
    assert app.field("/status/operationState") == operation
    assert app.field(f"ConfigMap/{app.name}-greeting", "/data/greeting") == "chart-default"


def test_a_manifest_that_the_api_rejects_is_a_failed_operation(lab):
    lab.repo.push("charts/web")
    app = lab.app("charts/web", prune=True, spec=NO_RETRY)
    app.wait_synced()

    lab.repo.replace({TEMPLATE: ("  greeting:", "  not a valid key:")})
    app.wait_failed()
    assert lab.observe("phase and sync", (app.phase, app.sync_status)) == ("Failed", "OutOfSync")
    assert "ComparisonError" not in app.conditions
    assert app.field(f"ConfigMap/{app.name}-greeting", "/data/greeting") == "chart-default"


def test_the_same_commit_with_another_prefix_is_other_resources(lab):
    lab.repo.push("kust/base")
    app = lab.app("kust/base", kustomize={"namePrefix": "old-"})
    app.wait_synced()
    assert awaiting_prune(app) == []

    app.update({"source": {"kustomize": {"namePrefix": "new-"}}})
    eventually(lambda: app.names("Deployment") == ["new-api", "old-api"])
    app.wait_for(sync="OutOfSync")
    assert awaiting_prune(app) == ["old-api"]


def test_a_random_value_makes_the_same_commit_out_of_sync_after_a_hard_refresh(
    lab, restricted_cluster
):
    # A render is cached for one list of the cluster's APIs, so another test's CRD would void it.
    # Argo CD watches no CRDs on a cluster that is confined to a namespace.
    restricted_cluster.grant("create,patch", "configmaps")
    lab.repo.push("scenarios/generation/token")
    app = restricted_cluster.app("scenarios/generation/token")
    app.sync()
    app.wait_synced()
    app.refresh()
    assert app.sync_status == "Synced", "an ordinary refresh reuses the cached render"
    app.refresh(hard=True)
    assert lab.observe("after a hard refresh", app.sync_status) == "OutOfSync"

    template = "scenarios/generation/token/templates/nonce.yaml"
    lab.repo.replace({template: ("randAlphaNum 16", '"fixed"')})
    app.refresh()
    app.sync()
    app.wait_synced()
    app.refresh(hard=True)
    assert app.sync_status == "Synced"


@pytest.mark.parametrize(("wanted", "status"), [("^1.0.0", "OutOfSync"), ("1.0.0", "Synced")])
def test_only_a_dependency_with_a_range_follows_its_repository(lab, tmp_path, wanted, status):
    def publish(version):
        lab.helm("package", "scenarios/generation/banner", "--version", version, "-d", tmp_path)
        lab.helm("repo", "index", tmp_path)
        return lab.serve(tmp_path)

    chart = "scenarios/generation/umbrella/Chart.yaml"
    lab.repo.push("scenarios/generation/umbrella")
    lab.repo.replace({chart: ("https://charts.invalid", publish("1.0.0"))})
    lab.repo.replace({chart: ("^1.0.0", wanted)})
    app = lab.app("scenarios/generation/umbrella", automated=False)
    app.wait_for(sync="OutOfSync")  # two renders at once would fetch into one folder
    app.sync()
    app.wait_synced()
    assert app.field("ConfigMap/banner", "/data/version") == "1.0.0"

    publish("1.1.0")
    app.refresh(hard=True)
    assert lab.observe("after a new release", app.sync_status) == status
