"""What holds up the deletion of an Application.

Argo CD runs the PreDelete hooks, deletes the resources, and runs the PostDelete hooks. A finalizer
keeps the Application until each step is done, so a step that cannot end keeps it for ever.
"""

import json
import secrets

import pytest
from lesson_tools import new_project, stays

from pytest_argocd_lab import eventually

PATH = "scenarios/deletehooks"
SETTINGS, EXTRA = f"{PATH}/settings.yaml", f"{PATH}/extra.yaml"
PRE_DELETE, POST_DELETE = f"{PATH}/pre-delete.yaml", f"{PATH}/post-delete.yaml"
FOREGROUND = "resources-finalizer.argocd.argoproj.io"
BACKGROUND = f"{FOREGROUND}/background"
HOLD = "argocd-lab.test/hold"


def set_finalizers(lab, namespace, resource, finalizers):
    patch = json.dumps({"metadata": {"finalizers": finalizers}})
    lab.kubectl("patch", "-n", namespace, resource, "--type=merge", "-p", patch)


def start_deleting(lab, app, finalizer=FOREGROUND):
    """Deletes the Application under a resources finalizer, and does not wait."""
    resource = f"applications/{app.name}"
    finalizers = [*(app.field("/metadata/finalizers") or []), finalizer]
    set_finalizers(lab, lab.argocd_namespace, resource, finalizers)
    lab.kubectl("delete", "-n", lab.argocd_namespace, resource, "--wait=false")


def exists(lab, app):
    """Whether the Application is there. Asking touches it, so that Argo CD tries again at once."""
    touch = ["annotate", "--overwrite", "-n", lab.argocd_namespace, f"applications/{app.name}"]
    done = lab.kubectl(*touch, f"argocd-lab.test/touched={secrets.token_hex(4)}", check=False)
    assert done.returncode == 0 or "not found" in done.stderr, done.stderr
    return done.returncode == 0


def synced_app_with_hook(lab, finalizer, **options):
    """Return an app once Argo CD has seen its hook, and has added that hook's finalizer."""
    app = lab.app(PATH, **options)
    app.wait_synced()
    eventually(lambda: finalizer in str(app.field("/metadata/finalizers")))
    return app


def allow_one_job(lab, app):
    """Keep Argo CD from passing over a hook that it has just created.

    Until its cache shows the new Job, Argo CD creates it again, and from 3.4 it takes the answer
    "already exists" for a hook that is done. With this quota, the answer is an error.
    """
    lab.kubectl("create", "quota", "jobs", "-n", app.namespace, "--hard=count/jobs.batch=1")
    eventually(lambda: app.field("ResourceQuota/jobs", "/status/used"))


def has_seen_its_hook_fail(app):
    return "hook(s) failed" in str(app.status.get("conditions"))


def let_hooks_exit_with(lab, app, code):
    """Writes the ConfigMap that a hook's pod waits for."""
    outcome = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "outcome"}}
    text = json.dumps(outcome | {"data": {"EXIT_CODE": str(code)}})
    lab.kubectl("apply", "-n", app.namespace, "-f", "-", input=text)


def has_had_a_failed_job(app):
    return any(job.get("status", {}).get("failed") for job in app.changes("Job"))


def is_being_deleted(app, name):
    return app.field(f"ConfigMap/{name}", "/metadata/deletionTimestamp") is not None


def test_a_post_delete_hook_runs_after_the_resources_have_gone_and_the_app_waits_for_it(lab):
    lab.repo.push(SETTINGS, POST_DELETE)
    app = synced_app_with_hook(lab, "post-delete-finalizer")
    assert app.names("Job") == []
    allow_one_job(lab, app)

    start_deleting(lab, app)
    eventually(lambda: exists(lab, app) and app.get("Job", "cleanup"))
    assert app.get("ConfigMap", "settings") is None
    stays(lab, lambda: exists(lab, app))

    let_hooks_exit_with(lab, app, 0)
    eventually(lambda: not exists(lab, app))
    assert not has_had_a_failed_job(app)


def test_a_failed_post_delete_hook_keeps_the_app_from_3_3_and_is_passed_over_before(lab):
    lab.repo.push(SETTINGS, POST_DELETE)
    app = synced_app_with_hook(lab, "post-delete-finalizer")
    allow_one_job(lab, app)
    let_hooks_exit_with(lab, app, 1)
    start_deleting(lab, app)

    if lab.version >= "3.3":
        eventually(lambda: exists(lab, app) and has_seen_its_hook_fail(app))
        stays(lab, lambda: exists(lab, app))
    else:
        eventually(lambda: not exists(lab, app))
    eventually(lambda: has_had_a_failed_job(app))
    lab.observe("the app stays", exists(lab, app))

    let_hooks_exit_with(lab, app, 0)
    eventually(lambda: not exists(lab, app))


def test_nothing_is_deleted_while_a_pre_delete_hook_fails(lab):
    if lab.version < "3.3":
        pytest.skip("PreDelete hooks came with Argo CD 3.3")
    lab.repo.push(SETTINGS, PRE_DELETE)
    app = synced_app_with_hook(lab, "pre-delete-finalizer")
    allow_one_job(lab, app)
    let_hooks_exit_with(lab, app, 1)

    start_deleting(lab, app)
    eventually(lambda: exists(lab, app) and has_seen_its_hook_fail(app))
    stays(lab, lambda: exists(lab, app) and not is_being_deleted(app, "settings"))

    let_hooks_exit_with(lab, app, 0)
    eventually(lambda: not exists(lab, app))
    assert app.get("ConfigMap", "settings") is None


def test_from_3_4_a_hook_whose_job_exists_already_is_passed_over(lab):
    lab.repo.push(SETTINGS, POST_DELETE)
    app = synced_app_with_hook(lab, "post-delete-finalizer")
    lab.kubectl("create", "job", "cleanup", "-n", app.namespace, "--image=nginx:1.27-alpine")

    start_deleting(lab, app)
    if lab.version >= "3.4":
        eventually(lambda: not exists(lab, app))
    else:
        eventually(lambda: exists(lab, app) and "DeletionError" in app.conditions)
        assert "already exists" in str(app.status["conditions"])
    lab.observe("the app stays", exists(lab, app))

    lab.kubectl("delete", "job", "cleanup", "-n", app.namespace)
    let_hooks_exit_with(lab, app, 0)
    eventually(lambda: not exists(lab, app))


def test_a_prune_runs_no_delete_hook(lab):
    hooks = {"cleanup": POST_DELETE}
    if lab.version >= "3.3":
        hooks["backup"] = PRE_DELETE
    lab.repo.push(SETTINGS, EXTRA, *hooks.values())
    app = synced_app_with_hook(lab, "post-delete-finalizer", prune=True)
    let_hooks_exit_with(lab, app, 0)

    lab.repo.commit({EXTRA: None})
    app.wait_synced()
    assert app.get("ConfigMap", "extra") is None
    assert app.changes("Job") == []

    app.delete()
    assert {job["metadata"]["name"] for job in app.changes("Job")} == hooks.keys()


@pytest.mark.parametrize("finalizer", [FOREGROUND, BACKGROUND], ids=["foreground", "background"])
def test_a_resource_with_a_finalizer_of_its_own_holds_the_deletion(lab, finalizer):
    lab.repo.push(SETTINGS)
    app = lab.app(PATH)
    app.wait_synced()
    set_finalizers(lab, app.namespace, "configmap/settings", [HOLD])

    start_deleting(lab, app, finalizer)
    eventually(lambda: exists(lab, app) and is_being_deleted(app, "settings"))
    stays(lab, lambda: exists(lab, app))

    set_finalizers(lab, app.namespace, "configmap/settings", [])
    eventually(lambda: not exists(lab, app))


def test_only_a_foreground_deletion_waits_for_what_a_resource_owns(lab):
    lab.repo.push(SETTINGS)
    foreground, background = lab.app(PATH), lab.app(PATH)
    for app in (foreground, background):
        app.wait_synced()
        owner = {"apiVersion": "v1", "kind": "ConfigMap", "name": "settings"}
        owner |= {"uid": app.field("ConfigMap/settings", "/metadata/uid")}
        metadata = {"name": "owned", "namespace": app.namespace, "finalizers": [HOLD]}
        metadata |= {"ownerReferences": [owner | {"blockOwnerDeletion": True}]}
        owned = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}
        lab.kubectl("create", "-f", "-", input=json.dumps(owned))

    start_deleting(lab, foreground, FOREGROUND)
    start_deleting(lab, background, BACKGROUND)
    eventually(lambda: not exists(lab, background))
    eventually(lambda: is_being_deleted(background, "owned"))
    eventually(lambda: exists(lab, foreground) and is_being_deleted(foreground, "owned"))
    stays(lab, lambda: exists(lab, foreground))

    for app in (foreground, background):
        set_finalizers(lab, app.namespace, "configmap/owned", [])
    eventually(lambda: not exists(lab, foreground))


def test_an_app_whose_project_was_deleted_first_stays_until_the_project_is_back(lab):
    project = f"team-{secrets.token_hex(4)}"
    new_project(lab, project)
    lab.repo.push(SETTINGS)
    app = lab.app(PATH, project=project, namespace=lab.namespace())
    app.wait_synced()
    lab.kubectl("delete", "-n", lab.argocd_namespace, "appproject", project)
    eventually(lambda: app.refresh() or "InvalidSpecError" in app.conditions)

    start_deleting(lab, app)
    eventually(lambda: exists(lab, app) and "DeletionError" in app.conditions)
    stays(lab, lambda: exists(lab, app) and not is_being_deleted(app, "settings"))

    new_project(lab, project)
    eventually(lambda: not exists(lab, app))
    assert app.get("ConfigMap", "settings") is None
