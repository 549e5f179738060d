"""What becomes of a chart's hooks, CRDs and release facts.

Argo CD runs `helm template`, which knows of no earlier release and asks no cluster. It maps Helm's
hooks to its own, which belong to a sync and not to an install or an upgrade.
"""

import pytest
from lesson_tools import gadget_of_a_new_kind

CHART = "scenarios/helmhooks"
GREEN = {f"{CHART}/templates/facts.yaml": ("mode: blue", "mode: green")}


def hooks_of_the_last_sync(app):
    results = app.field("/status/operationState/syncResult/resources")
    return [(each["name"], each["hookType"]) for each in results if each.get("hookType")]


@pytest.mark.myth("A pre-install hook runs once.")
def test_pre_install_and_pre_upgrade_both_run_on_every_sync(lab):
    both = [("on-upgrade", "PreSync"), ("on-install", "PreSync")]
    lab.repo.push(CHART)
    app = lab.app(CHART)
    app.wait_synced()
    assert lab.observe("the first sync", hooks_of_the_last_sync(app)) == both
    first = app.field("ConfigMap/on-install", "/metadata/uid")

    lab.repo.replace(GREEN)
    app.wait_synced()
    assert lab.observe("the second sync", hooks_of_the_last_sync(app)) == both
    assert app.field("ConfigMap/on-install", "/metadata/uid") != first


def test_hook_weights_order_hooks_as_waves_do(lab):
    def order_of_creation(app):
        app.wait_synced()
        names = (each["metadata"]["name"] for each in app.changes("ConfigMap"))
        return list(dict.fromkeys(name for name in names if name.startswith("on-")))

    lab.repo.push(CHART)
    assert order_of_creation(lab.app(CHART)) == ["on-upgrade", "on-install"]

    lab.repo.replace({f"{CHART}/templates/hooks.yaml": ('weight: "1"', 'weight: "3"')})
    assert order_of_creation(lab.app(CHART)) == ["on-install", "on-upgrade"]


def test_test_and_pre_rollback_hooks_never_run(lab):
    lab.repo.push(CHART)
    app = lab.app(CHART)
    app.wait_synced()
    lab.repo.revert(lab.repo.replace(GREEN))
    app.sync()
    app.wait_synced()
    assert lab.observe("made", app.names("ConfigMap", "on-")) == ["on-install", "on-upgrade"]


def test_every_render_is_a_first_install_in_which_lookup_finds_nothing(lab):
    lab.repo.push(CHART)
    app = lab.app(CHART)
    app.wait_synced()
    lab.repo.replace(GREEN)
    app.wait_synced()
    facts = lab.observe("in the second sync", app.field("ConfigMap/facts", "/data"))
    assert facts == {"mode": "green", "isInstall": "true", "revision": "1", "lookup": "nothing"}

    namespace = lab.namespace()
    for verb in ("install", "upgrade"):
        lab.helm(verb, "by-hand", lab.repo.path / CHART, "-n", namespace, "--no-hooks")
    shown = "jsonpath={.data.isInstall} {.data.revision} {.data.lookup}"
    assert lab.kubectl("get", "-n", namespace, "cm/facts", "-o", shown).stdout == "false 2 found"


def test_the_crds_folder_is_applied_and_updated_unless_it_is_skipped(lab):
    _, crd = gadget_of_a_new_kind()
    name = crd["metadata"]["name"]
    lab.repo.push(CHART)
    lab.repo.commit({f"{CHART}/crds/gadget.yaml": crd})
    app = lab.app(CHART, helm={"skipCrds": True})
    app.wait_synced()
    assert app.get("CustomResourceDefinition", name) is None

    app.update({"source": {"helm": None}})
    app.wait_synced()
    by_hand = ["upgrade", "--install", "by-hand", lab.repo.path / CHART, "-n", lab.namespace()]
    lab.helm(*by_hand, "--no-hooks", "--skip-crds")
    app.update({"syncPolicy": {"automated": None}})
    crd["spec"]["names"]["categories"] = ["tools"]
    lab.repo.commit({f"{CHART}/crds/gadget.yaml": crd})
    lab.helm(*by_hand, "--no-hooks")
    assert app.field(f"CustomResourceDefinition/{name}", "/spec/names/categories") is None

    app.refresh()
    app.sync()
    app.wait_synced()
    assert app.field(f"CustomResourceDefinition/{name}", "/spec/names/categories") == ["tools"]


@pytest.mark.myth("One Argo CD hook in a chart turns all its Helm hooks off.")
def test_an_argo_cd_hook_overrides_the_helm_hook_of_its_own_resource_alone(lab):
    post_sync = "helm.sh/hook: pre-upgrade\n    argocd.argoproj.io/hook: PostSync"
    lab.repo.push(CHART)
    lab.repo.replace({f"{CHART}/templates/hooks.yaml": ("helm.sh/hook: pre-upgrade", post_sync)})
    app = lab.app(CHART)
    app.wait_synced()

    assert app.names("ConfigMap", "on-") == ["on-install", "on-upgrade"]
    hooks = lab.observe("hooks", hooks_of_the_last_sync(app))
    assert hooks == [("on-install", "PreSync"), ("on-upgrade", "PostSync")]
