"""What Argo CD decides of projects in a check, and two evaluations on one lab."""

import json

import pytest
from samples import application, config_map, obj, project, repository, text

from pytest_argocd_lab._check.evaluate import evaluate
from pytest_argocd_lab._client import command_lab as check_lab
from pytest_argocd_lab._model.request import Request
from pytest_argocd_lab._repo.discovery import discover
from pytest_argocd_lab._repo.repository import Repository
from pytest_argocd_lab._state.shared_options import make_settings

RBAC = "rbac.authorization.k8s.io"


def test_global_projects_source_namespaces_and_service_accounts(user):
    def account(server):
        entry = {"server": server, "namespace": "*", "defaultServiceAccount": "default:deployer"}
        return {"destinationServiceAccounts": [entry]}

    def app(name, project, namespace="argocd", **spec):
        destination = {"server": "https://prod.example.invalid", "namespace": "default"}
        own = application(name, project=project, **{"destination": destination, **spec})
        own["metadata"]["namespace"] = namespace
        return own

    member = project(
        "member", sourceRepos=[], sourceNamespaces=["team-*"], **account("https://prod.*")
    )
    member["metadata"]["labels"] = {"tier": "standard"}
    settings = {
        "globalProjects": "- {labelSelector: {matchLabels: {tier: standard}}, projectName: base}",
        "application.sync.impersonation.enabled": "true",
    }
    rule = {"apiGroups": [""], "resources": ["configmaps", "secrets"], "verbs": ["*"]}
    binding = {
        "roleRef": {"apiGroup": RBAC, "kind": "Role", "name": "deployer"},
        "subjects": [{"kind": "ServiceAccount", "name": "deployer", "namespace": "default"}],
    }
    apps = [
        app("granted", "member", "team-a", syncPolicy=None),
        app("denied-kind", "member", syncPolicy=None),
        app("no-right", "member", syncPolicy=None),
        app("no-account", "staging-account", syncPolicy=None),
    ]
    projects = [
        member,
        project("base", namespaceResourceBlacklist=[{"group": "", "kind": "Secret"}]),
        project("staging-account", **account("https://staging.*")),
    ]
    files = {
        "granted/a.yaml": text(config_map("a")),
        "denied-kind/a.yaml": text(obj("v1", "Secret", "a")),
        "no-right/a.yaml": text(obj("v1", "ServiceAccount", "a")),
        "no-account/a.yaml": text(config_map("b")),
        "apps.yaml": text(*apps, *projects),
        "cm.yaml": text(config_map("argocd-cm", **settings)),
        "rbac.yaml": text(
            obj(f"{RBAC}/v1", "Role", "deployer", rules=[rule]),
            obj(f"{RBAC}/v1", "RoleBinding", "deployer", **binding),
        ),
    }
    repository(user, files)
    done = user.cli(
        "check", "apps.yaml", "--argocd-cm=cm.yaml", "--apply=rbac.yaml", "--json", expect=1
    )
    found = {app["name"]: app["findings"] for app in json.loads(done.stdout)["apps"]}
    assert found.pop("granted") == []
    assert {each["stage"] for own in found.values() for each in own} == {"permission"}
    assert "Secret is not permitted in project member" in found["denied-kind"][0]["message"]
    assert "system:serviceaccount:default:deployer" in found["no-right"][0]["message"]
    assert "no matching service account" in found["no-account"][0]["message"]


@pytest.mark.nightly
def test_one_lab_evaluates_two_trees_with_a_reset_between(user, tmp_path):
    repository(user, {"app.yaml": text(application("shop"))})
    (tmp_path / "own").mkdir()
    repo, settings = (
        Repository(user.project, tmp_path / "own"),
        make_settings("embedded", None, None),
    )
    with check_lab.start(settings, user.project, tmp_path / "own", lambda *_: None) as lab:
        for name in ("first", "second"):
            user.write({"shop/a.yaml": text(config_map(name))})
            tree = discover(repo.work_tree, [user.project / "app.yaml"])
            (app,) = evaluate(tree, lab, repo, Request()).apps
            assert (app.ok, [each["metadata"]["name"] for each in app.manifests]) == (True, [name])
            lab.reset()
            assert lab.connection.kube.get("Namespace", "shop") is None
