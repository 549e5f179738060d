"""Who may do what in Argo CD.

argocd-server checks each request against Argo CD's own policy, in which each action is a right of
its own. The rights that Kubernetes gives to that person play no part.
"""

import secrets

import pytest
from lesson_tools import new_project

from pytest_argocd_lab import eventually

PATH = "scenarios/rbac"


def rights(user, app, *actions):
    """Lines of a policy for one app, from actions such as "applications, sync"."""
    lines = [f"p, {user}, {action}, default/{app.name}, allow" for action in actions]
    return [*lines, f"p, {user}, projects, get, default, allow"]  # `argocd app get` reads that


def is_allowed(caller, *args):
    """Runs `argocd`. A failure for any reason but a missing right fails the test."""
    done = caller.argocd(*args, check=False)
    assert done.returncode == 0 or "permission denied" in done.stderr, done.stderr
    return done.returncode == 0


@pytest.mark.lab_needs("argocd-server")
@pytest.mark.argocd_cm({"accounts.viewer": "login", "accounts.deployer": "login"})
def test_a_sync_needs_the_right_to_sync_in_argo_cd_and_no_right_in_kubernetes(lab):
    lab.repo.push(f"{PATH}/settings.yaml")
    app = lab.app(PATH, automated=False)
    app.refresh()
    viewer = lab.user("viewer", rights("viewer", app, "applications, get"))
    deployer = lab.user(
        "deployer", rights("deployer", app, "applications, get", "applications, sync")
    )

    assert is_allowed(viewer, "app", "get", app.name)
    assert not is_allowed(viewer, "app", "sync", app.name)
    assert app.phase is None

    assert is_allowed(deployer, "app", "sync", app.name)
    assert app.field("ConfigMap/settings", "/data/mode") == "blue"
    can_i = ["auth", "can-i", "create", "configmaps", "-n", app.namespace, "--as=deployer"]
    assert lab.kubectl(*can_i, check=False).stdout.strip() == "no"


@pytest.mark.lab_needs("argocd-server")
def test_the_role_of_a_project_ends_at_that_project(lab):
    project = f"team-{secrets.token_hex(4)}"
    policy = f"p, proj:{project}:ci, applications, *, {project}/*, allow"
    new_project(lab, project, roles=[{"name": "ci", "policies": [policy]}])
    lab.repo.push(f"{PATH}/settings.yaml")
    own = lab.app(PATH, project=project, namespace=lab.namespace(), automated=False)
    foreign = lab.app(PATH, automated=False)
    own.refresh()
    foreign.refresh()
    token = lab.argocd("proj", "role", "create-token", project, "ci", "--token-only").stdout.strip()
    as_ci = f"--auth-token={token}"
    eventually(lambda: is_allowed(lab, "app", "get", own.name, as_ci))

    assert is_allowed(lab, "app", "sync", own.name, as_ci)
    assert not is_allowed(lab, "app", "sync", foreign.name, as_ci)
    assert not is_allowed(lab, "app", "get", foreign.name, as_ci)
    assert (own.names("ConfigMap", "settings"), foreign.phase) == (["settings"], None)


@pytest.mark.lab_needs("argocd-server")
@pytest.mark.argocd_cm({"accounts.owner": "login", "accounts.operator": "login"})
def test_from_3_0_the_rights_to_an_app_cover_neither_its_resources_nor_their_logs(lab):
    lab.repo.push(PATH)
    app = lab.app(PATH, automated=False)
    on_the_app = ["applications, get", "applications, update", "applications, delete"]
    on_resources = ["applications, update/*", "applications, delete/*", "logs, get"]
    owner = lab.user("owner", rights("owner", app, *on_the_app))
    operator = lab.user("operator", rights("operator", app, "applications, get", *on_resources))
    settings = [app.name, "--kind=ConfigMap", "--resource-name=settings"]
    patch = ['--patch={"data": {"mode": "green"}}', "--patch-type=application/merge-patch+json"]

    def what_is_allowed(user):
        app.sync()
        app.wait_synced()
        return {
            "logs": is_allowed(user, "app", "logs", app.name),
            "update": is_allowed(user, "app", "patch-resource", *settings, *patch),
            "delete": is_allowed(user, "app", "delete-resource", *settings),
        }

    allowed = lab.observe("with the rights to the app", what_is_allowed(owner))
    assert allowed == dict.fromkeys(["logs", "update", "delete"], lab.version < "3.0")

    assert what_is_allowed(operator) == {"logs": True, "update": True, "delete": True}
    eventually(lambda: app.get("ConfigMap", "settings") is None)
    assert "hello from the pod" in operator.argocd("app", "logs", app.name).stdout
