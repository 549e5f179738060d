"""What a parent knows of its children.

To a parent, a child Application is a resource like any other, and one without a health check. So
the parent creates it, keeps its spec as Git has it, and knows nothing of how it fares.
"""

import pytest
from lesson_tools import await_held_pod, held_unready, release, stays

from pytest_argocd_lab import eventually

CONTENT = (
    "scenarios/appofapps/parent",
    "scenarios/appofapps/backend",
    "scenarios/appofapps/frontend",
)
BACKEND = "scenarios/appofapps/backend/backend.yaml"
FINALIZER = "resources-finalizer.argocd.argoproj.io"
HEALTH_OF_A_CHILD = """
local own = obj.status and obj.status.health and obj.status.health.status
local has_synced = obj.status and obj.status.operationState and obj.status.sync.status == "Synced"
return {status = has_synced and own or "Progressing"}
"""


def new_parent(lab, self_heal=False, **values):
    values |= {"repoURL": lab.repo.url, "argocdNamespace": lab.argocd_namespace}
    return lab.app("scenarios/appofapps/parent", helm={"valuesObject": values}, self_heal=self_heal)


def test_a_parent_creates_its_children_and_is_healthy_while_one_is_degraded(lab):
    lab.repo.push(*CONTENT)
    lab.repo.replace({BACKEND: ("image: nginx", "image: registry.invalid/nginx")})
    lab.repo.replace({BACKEND: ("DeadlineSeconds: 600", "DeadlineSeconds: 1")})
    parent = new_parent(lab)

    parent.child(f"{parent.name}-frontend").wait_synced()
    parent.child(f"{parent.name}-backend").wait_for(health="Degraded")
    parent.wait_synced()
    assert lab.observe("the parent's health", parent.health) == "Healthy"


@pytest.mark.myth("Waves make one child app wait for another.")
def test_waves_order_only_the_creation_of_children(lab):
    lab.repo.push(*CONTENT)
    lab.repo.replace(held_unready(BACKEND))
    parent = new_parent(lab)
    backend = parent.child(f"{parent.name}-backend")

    parent.child(f"{parent.name}-frontend").wait_synced()
    backend.wait_for(sync="Synced", health="Progressing")
    assert lab.observe("the first child's health", backend.health) == "Progressing"
    waves = [step["wave"] for step in parent.timeline() if "Application/" in step["resource"]]
    assert waves == [0, 1]


@pytest.mark.argocd_cm(
    {"resource.customizations.health.argoproj.io_Application": HEALTH_OF_A_CHILD}
)
def test_with_a_health_check_for_applications_a_child_does_wait(lab):
    lab.repo.push(*CONTENT)
    lab.repo.replace(held_unready(BACKEND))
    parent = new_parent(lab)
    backend = parent.child(f"{parent.name}-backend")
    await_held_pod(backend)
    stays(lab, lambda: parent.names("ConfigMap", "frontend") == [])
    assert lab.observe("the parent's operation", parent.phase) == "Running"

    release(lab, backend)
    parent.child(f"{parent.name}-frontend").wait_synced()


@pytest.mark.parametrize("holder", ["both", "the parent", "the children"])
def test_deleting_the_parent_removes_a_childs_resources_only_if_both_have_the_finalizer(
    lab, holder
):
    lab.repo.push(*CONTENT)
    parent = new_parent(lab, finalizers=[FINALIZER] * (holder != "the parent"))
    parent.child(f"{parent.name}-frontend").wait_synced()
    parent.wait_synced()

    parent.delete(cascade=holder != "the children")
    left = lab.observe("left behind", parent.names("ConfigMap", "frontend"))
    assert left == ([] if holder == "both" else ["frontend"])
    stays(lab, lambda: parent.names("ConfigMap", "frontend") == left)


def test_an_edit_of_a_childs_spec_lasts_until_the_parent_has_self_heal(lab):
    lab.repo.push(*CONTENT)
    parent = new_parent(lab)
    parent.wait_synced()
    frontend = parent.child(f"{parent.name}-frontend")

    frontend.update({"source": {"targetRevision": "HEAD"}})
    parent.wait_for(sync="OutOfSync")
    stays(lab, lambda: frontend.field("/spec/source/targetRevision") == "HEAD")

    parent.update({"syncPolicy": {"automated": {"selfHeal": True}}})
    eventually(lambda: frontend.field("/spec/source/targetRevision") == "main")


def test_recurse_false_in_a_child_keeps_the_parent_out_of_sync(lab):
    lab.repo.push(*CONTENT)
    parent = new_parent(lab, directory={"recurse": False})
    frontend = parent.child(f"{parent.name}-frontend")
    frontend.wait_synced()

    eventually(lambda: frontend.field("/spec/source/directory") is None)  # Argo CD drops it
    parent.wait_for(sync="OutOfSync", phase="Succeeded")
    stays(lab, lambda: parent.sync_status == "OutOfSync")

    parent.update({"source": {"helm": {"valuesObject": {"directory": {"recurse": True}}}}})
    parent.wait_synced()
