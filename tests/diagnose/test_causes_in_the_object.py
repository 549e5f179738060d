"""Causes that show in the shape of an object, each with what the real programs do about it."""

import pytest
from samples import (
    app_of,
    app_set,
    config_map,
    deployment,
    in_git,
    pruning_app,
    repository,
    results,
    text,
)

pytestmark = pytest.mark.thorough

CONTAINERS = "/spec/template/spec/containers"
EDIT = """{"metadata": {"labels": {"a.test/b": "edited"}},
"spec": {"template": {"spec": {"containers": [{"name": "main", "image": "nginx:edited"}]}}}}"""


@pytest.mark.parametrize(
    ("pointer", "meant"),
    [
        (f"{CONTAINERS}[0]/image", f"{CONTAINERS}/0/image"),
        (f"{CONTAINERS}/main/image", f"{CONTAINERS}/0/image"),
        ("/metadata/labels/a.test/b", "/metadata/labels/a.test~1b"),
        (f"{CONTAINERS}/*/image", None),
    ],
)
def test_a_pointer_that_can_never_match_is_a_finding_and_ignores_nothing(lab, pointer, meant):
    def ignoring(*these):
        others = {f"{CONTAINERS}/0/image", "/metadata/labels/a.test~1b"}
        others -= {meant or f"{CONTAINERS}/0/image"}
        rule = {"group": "apps", "kind": "Deployment", "jsonPointers": [*these, *others]}
        return {"ignoreDifferences": [rule]}

    web = deployment()
    web["metadata"]["labels"] = {"a.test/b": "git"}
    app = app_of(lab, web, spec=ignoring(pointer))
    app.wait_synced()
    (finding,) = app.diagnose()
    assert finding["stage"] == "override"
    assert (f"Did you mean {meant}?" if meant else "jqPathExpressions") in finding["fix"]

    lab.kubectl("patch", "-n", app.namespace, "deployment/web", "-p", EDIT)
    app.wait_for(sync="OutOfSync")
    app.update(ignoring(meant or f"{CONTAINERS}/0/image"))
    app.wait_for(sync="Synced")


def test_an_entry_that_is_listed_twice_is_named_and_two_syncs_mend_it(lab):
    def commit(*days):
        env = [{"name": "MODE", "value": "full"}, *({"name": "DAYS", "value": n} for n in days)]
        lab.repo.commit({"web/a.yaml": text(deployment(env=env))})

    def finding_after(*days):
        commit(*days)
        app.sync()
        app.wait_for(phase="Succeeded", sync="OutOfSync", health="Healthy")
        (finding,) = app.diagnose()
        assert finding["fix"] == ""
        return finding["message"]

    commit("7", "9")
    app = lab.app("web", automated=False)
    app.sync()
    app.wait_synced()
    assert "env has DAYS twice" in finding_after("7", "5")
    assert "has dropped DAYS" in finding_after("7")
    app.sync()
    app.wait_synced()


def test_a_shared_resource_and_a_glob_that_crosses_folders_are_named(user):
    twins = app_set("twins", [in_git("files", "envs/*/env.yaml")], "twin-{{.env}}", "plain")
    shared = [pruning_app(name, "plain", namespace="shared") for name in ("first", "second")]
    envs = dict.fromkeys(["envs/a/env.yaml", "envs/a/old/env.yaml"], "env: a")
    repository(user, {"apps.yaml": text(twins, *shared), "plain/a.yaml": text(config_map())} | envs)
    seen = results(user, "check", "apps.yaml", expect=1)

    def said(*names):
        return " ".join(finding["message"] for name in names for finding in seen[name]["findings"])

    assert "envs/*/env.yaml takes envs/a/old/env.yaml too" in said("twins")
    assert "Another app applies this resource too" in said("first", "second")
    assert "new on each render" not in said("first", "second")
