"""What an ApplicationSet generates, and what it takes away.

A generator gives parameters, and the template makes an Application of each set of them. The set
owns those: it reverts edits to them, and deletes them with their resources when a parameter goes.
"""

import pytest
from lesson_tools import stays

from pytest_argocd_lab import eventually

DEV, PROD = "scenarios/appsets/dev", "scenarios/appsets/prod"
ENVS = {"list": {"elements": [{"env": "dev"}, {"env": "prod"}]}}
ONLY_DEV = {"list": {"elements": [{"env": "dev"}]}}


def app_set(lab, name, generator, app_name, path=DEV, metadata=None, automated=True, **spec):
    """An ApplicationSet whose apps are called <name>-<app_name>, in a new namespace."""
    app = {
        "project": "default",
        "source": {"repoURL": lab.repo.url, "targetRevision": "main", "path": path},
        "destination": {"server": "https://kubernetes.default.svc", "namespace": lab.namespace()},
        "syncPolicy": {"automated": {}} if automated else {},
    }
    template = {"metadata": {"name": f"{name}-{app_name}", **(metadata or {})}, "spec": app}
    return {
        "apiVersion": "argoproj.io/v1alpha1",
        "kind": "ApplicationSet",
        "metadata": {"name": name},
        "spec": {"goTemplate": True, "generators": [generator], "template": template, **spec},
    }


def test_a_list_makes_an_application_for_each_element_and_the_set_owns_them(lab):
    lab.repo.push(DEV, PROD)
    envs = lab.apply_app_set(app_set(lab, "envs", ENVS, "{{.env}}", "scenarios/appsets/{{.env}}"))
    apps = envs.wait_generated()
    assert lab.observe("apps", sorted(apps)) == ["envs-dev", "envs-prod"]

    apps["envs-prod"].wait_synced()
    assert apps["envs-prod"].field("ConfigMap/prod", "/data/env") == "prod"
    assert apps["envs-prod"].field("/metadata/ownerReferences/0/name") == "envs"

    envs.update({"generators": [ONLY_DEV]})
    assert sorted(envs.wait_generated()) == ["envs-dev"]


@pytest.mark.parametrize("preserve", [False, True], ids=["by default", "preserved"])
def test_a_folder_brings_an_app_and_takes_its_resources_along_unless_they_are_preserved(
    lab, preserve
):
    folders = [{"path": "scenarios/appsets/*"}]
    git = {"git": {"repoURL": lab.repo.url, "revision": "main", "directories": folders}}
    policy = {"preserveResourcesOnDeletion": preserve}
    lab.repo.push(DEV)
    manifest = app_set(lab, "git", git, "{{.path.basename}}", "{{.path.path}}", syncPolicy=policy)
    envs = lab.apply_app_set(manifest)
    assert sorted(envs.wait_generated()) == ["git-dev"]

    lab.repo.push(PROD)
    prod = envs.wait_generated()["git-prod"]
    prod.wait_synced()
    assert prod.names("ConfigMap", "prod") == ["prod"]

    lab.repo.commit({PROD: None})
    assert sorted(envs.wait_generated()) == ["git-dev"]
    lab.kubectl("wait", "-n", lab.argocd_namespace, "--for=delete", "applications/git-prod")
    assert lab.observe("left behind", prod.names("ConfigMap", "prod")) == ["prod"] * preserve


def test_an_edit_of_a_generated_app_is_reverted_unless_the_set_ignores_that_field(lab):
    lab.repo.push(DEV, PROD)
    envs = lab.apply_app_set(app_set(lab, "edited", ONLY_DEV, "{{.env}}", automated=False))
    app = envs.wait_generated()["edited-dev"]
    app.update({"source": {"path": PROD}})
    eventually(lambda: app.field("/spec/source/path") == DEV)

    envs.update({"ignoreApplicationDifferences": [{"jsonPointers": ["/spec/source/path"]}]})
    app.update({"source": {"path": PROD}})
    envs.refresh()
    stays(lab, lambda: app.field("/spec/source/path") == PROD)


def test_a_matrix_gives_the_product_and_two_elements_with_one_name_are_an_error(lab):
    regions = {"list": {"elements": [{"region": "eu"}, {"region": "us"}]}}
    matrix = {"matrix": {"generators": [ENVS, regions]}}
    lab.repo.push(DEV)
    grid = lab.apply_app_set(app_set(lab, "m", matrix, "{{.env}}-{{.region}}", automated=False))
    apps = lab.observe("apps", sorted(grid.wait_generated()))
    assert apps == ["m-dev-eu", "m-dev-us", "m-prod-eu", "m-prod-us"]

    grid.update({"template": {"metadata": {"name": "m-{{.env}}"}}})
    with pytest.raises(AssertionError, match="duplicate name"):
        grid.wait_generated()


@pytest.mark.myth("`{{.env}}` always works in a template.")
def test_a_go_expression_needs_go_template_and_a_missing_key_is_no_error_unless_asked(lab):
    notes = {"annotations": {"known": "{{.env}}", "missing": "{{.region}}"}}
    lab.repo.push(DEV)
    manifest = app_set(
        lab, "go", ONLY_DEV, "app", metadata=notes, automated=False, goTemplate=False
    )
    envs = lab.apply_app_set(manifest)
    app = envs.wait_generated()["go-app"]
    assert lab.observe("without goTemplate", app.field("/metadata/annotations/known")) == "{{.env}}"

    envs.update({"goTemplate": True})
    eventually(lambda: app.field("/metadata/annotations/known") == "dev")
    assert lab.observe("a missing key", app.field("/metadata/annotations/missing")) == "<no value>"

    envs.update({"goTemplateOptions": ["missingkey=error"]})
    with pytest.raises(AssertionError, match='no entry for key "region"'):
        envs.wait_generated()


def test_a_cluster_generator_with_any_selector_leaves_out_the_local_cluster(lab):
    lab.repo.push(DEV)
    lab.add_cluster("remote")
    every = lab.apply_app_set(app_set(lab, "on", {"clusters": {}}, "{{.name}}", automated=False))
    assert {"on-in-cluster", "on-remote"} <= every.wait_generated().keys()

    matches_all = {"matchExpressions": [{"key": "no-such-label", "operator": "DoesNotExist"}]}
    every.update({"generators": [{"clusters": {"selector": matches_all}}]})
    chosen = {"on-in-cluster", "on-remote"} & every.wait_generated().keys()
    assert lab.observe("with a selector", sorted(chosen)) == ["on-remote"]
