"""What each sync option changes.

An option stands in the Application's syncPolicy, or in an annotation of one resource. Argo CD
looks for the options that it knows, so one that is misspelt is not an error.
"""

from datetime import UTC, datetime, timedelta

import pytest
from lesson_tools import (
    NO_RETRY,
    await_held_sync,
    gadget_of_a_new_kind,
    held_unready,
    release,
    stays,
)

from pytest_argocd_lab import eventually

KEPT, ROLLOUT = "scenarios/syncoptions/kept", "scenarios/syncoptions/rollout"
JOB, SHARED = "scenarios/syncoptions/job", "scenarios/syncoptions/shared"
OPTIONS = "argocd.argoproj.io/sync-options"


def test_prune_false_keeps_a_resource_and_leaves_the_app_out_of_sync(lab):
    lab.repo.push(KEPT)
    app = lab.app(KEPT, prune=True)
    app.wait_synced()

    lab.repo.commit({f"{KEPT}/never-pruned.yaml": None, f"{KEPT}/ordinary.yaml": None})
    app.refresh()
    eventually(lambda: app.get("ConfigMap", "ordinary") is None)
    app.wait_for(sync="OutOfSync", phase="Succeeded")
    assert lab.observe("kept", app.names("ConfigMap", "never-pruned")) == ["never-pruned"]
    stays(lab, lambda: app.sync_status == "OutOfSync")


def test_delete_false_keeps_a_resource_when_its_app_goes(lab):
    lab.repo.push(KEPT)
    app = lab.app(KEPT)
    app.wait_synced()

    app.delete(cascade=True)
    assert lab.observe("kept", app.names("ConfigMap", "never-")) == ["never-deleted"]
    assert app.get("ConfigMap", "ordinary") is None


@pytest.mark.parametrize("is_last", [True, False], ids=["with it", "without it"])
def test_prune_last_prunes_only_once_the_rest_is_healthy(lab, is_last):
    lab.repo.push(f"{ROLLOUT}/old.yaml")
    app = lab.app(ROLLOUT, automated=False, sync_options=["PruneLast=true"] * is_last)
    app.sync()
    app.wait_synced()

    lab.repo.push(f"{ROLLOUT}/web.yaml")
    lab.repo.replace(held_unready(f"{ROLLOUT}/web.yaml"))
    lab.repo.commit({f"{ROLLOUT}/old.yaml": None})
    app.refresh()
    app.sync(prune=True)
    await_held_sync(app)
    assert lab.observe("during the rollout", app.names("ConfigMap", "old")) == ["old"] * is_last

    release(lab, app)
    app.wait_synced()
    assert app.names("ConfigMap", "old") == []


def test_from_2_14_prune_confirm_waits_for_a_confirmation(lab):
    lab.repo.push(KEPT)
    lab.repo.replace({f"{KEPT}/never-pruned.yaml": ("Prune=false", "Prune=confirm")})
    app = lab.app(KEPT, prune=True)
    app.wait_synced()

    lab.repo.commit({f"{KEPT}/never-pruned.yaml": None})
    app.refresh()
    if lab.observe("it waits", lab.version >= "2.14"):
        eventually(lambda: "confirmation" in str(app.field("/status/operationState/message")))
        stays(lab, lambda: app.phase == "Running" and app.get("ConfigMap", "never-pruned"))
        now = f"{datetime.now(UTC) + timedelta(minutes=1):%FT%TZ}"  # the cluster's clock may differ
        approval = f"argocd.argoproj.io/deletion-approved={now}"
        lab.kubectl("annotate", "-n", lab.argocd_namespace, f"applications/{app.name}", approval)
    app.wait_synced()
    assert app.get("ConfigMap", "never-pruned") is None


def test_an_edited_job_is_immutable_also_with_replace_and_needs_force_as_well(lab):
    def set_options(options):
        metadata = f"metadata:\n  annotations: {{{OPTIONS}: '{options}'}}\n"
        return lab.repo.replace({f"{JOB}/report.yaml": ("metadata:\n", metadata)})

    lab.repo.push(JOB)
    app = lab.app(JOB, spec=NO_RETRY)
    app.wait_synced()
    lab.repo.replace({f"{JOB}/report.yaml": ("echo first", "echo second")})
    assert "field is immutable" in app.wait_failed()

    only_replace = set_options("Replace=true")
    assert "error when replacing" in app.wait_failed()
    assert app.logs("Job", "report") == "first\n"

    lab.repo.revert(only_replace)
    set_options("Force=true,Replace=true")
    app.wait_synced()
    assert lab.observe("the Job's log", app.logs("Job", "report")) == "second\n"


def test_skip_dry_run_lets_a_resource_follow_a_crd_that_comes_during_the_sync(lab):
    gadget, crd = gadget_of_a_new_kind()
    annotations = gadget["metadata"]["annotations"] = {"argocd.argoproj.io/sync-wave": "1"}
    lab.repo.push(ROLLOUT)
    lab.repo.replace(held_unready(f"{ROLLOUT}/web.yaml"))
    lab.repo.commit({f"{ROLLOUT}/gadget.yaml": gadget})
    app = lab.app(ROLLOUT, spec=NO_RETRY)
    assert "tasks are not valid" in app.wait_failed()
    assert app.names("Deployment") == []

    annotations[OPTIONS] = "SkipDryRunOnMissingResource=true"
    lab.repo.commit({f"{ROLLOUT}/gadget.yaml": gadget})
    app.refresh()
    await_held_sync(app)
    lab.apply(crd)  # the Deployment stands for an operator, which installs its CRD as it starts
    release(lab, app)
    app.wait_synced()
    assert app.names(gadget["kind"]) == ["gadget"]


def test_two_apps_take_turns_on_a_resource_unless_one_fails_on_a_shared_resource(lab):
    lab.repo.push(SHARED)
    first = lab.app(SHARED, automated=False)
    second = lab.app(SHARED, automated=False, namespace=first.namespace)
    for owner, other in ((second, first), (first, second)):
        owner.sync()
        owner.wait_synced()
        other.wait_for(sync="OutOfSync")
    eventually(lambda: second.refresh() or second.conditions == ["SharedResourceWarning"])

    second.update({"syncPolicy": {"syncOptions": ["FailOnSharedResource=true"]}})
    second.sync()
    assert "Shared resource found" in second.wait_failed()
    first.wait_synced()


@pytest.mark.parametrize("creates", ["true", "false"])
def test_managed_namespace_metadata_labels_a_namespace_only_under_create_namespace(lab, creates):
    labels = {"syncPolicy": {"managedNamespaceMetadata": {"labels": {"team": "shop"}}}}
    lab.repo.push(SHARED)
    options = [f"CreateNamespace={creates}"]
    app = lab.app(SHARED, namespace=lab.namespace(), sync_options=options, spec=labels)
    app.wait_for(phase="Succeeded")

    label = app.field(f"Namespace/{app.namespace}", "/metadata/labels/team")
    assert lab.observe("label", label) == ("shop" if creates == "true" else None)


@pytest.mark.myth("A misspelt sync option is an error.")
def test_a_misspelt_option_is_ignored(lab):
    lab.repo.push(KEPT)
    lab.repo.replace({f"{KEPT}/never-deleted.yaml": ("Delete=false", "Delete=False")})
    app = lab.app(KEPT, sync_options=["NoSuchOption=true"])
    app.wait_synced()
    assert lab.observe("conditions", app.conditions) == []

    app.delete(cascade=True)
    assert app.get("ConfigMap", "never-deleted") is None
