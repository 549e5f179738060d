"""The few things that several lessons do, and that would take more than a line to spell out."""

import json
import secrets
from itertools import groupby

from pytest_argocd_lab import consistently, eventually

GATE = "argocd-lab.test/released"
NO_RETRY = {"syncPolicy": {"retry": {"limit": 0}}}


def stays(lab, claim, stock_seconds=8):
    """Watches for longer than Argo CD would take to act, which depends on the lab's timing."""
    __tracebackhide__ = True
    consistently(claim, seconds=stock_seconds if lab.timing == "stock" else 2)


def await_noticed(lab, app, resource):
    """Waits until Argo CD has seen an object's latest changes, though they are no difference.

    It shows a link annotation in the app's status, and learns of an object's changes in order.
    """
    __tracebackhide__ = True
    link = "https://noticed.invalid"
    lab.kubectl("annotate", "-n", app.namespace, resource, f"link.argocd.argoproj.io/seen={link}")
    eventually(lambda: app.refresh() or app.field("/status/summary/externalURLs/0") == link)


def images_of_ready_pods(app):
    return [
        pod["spec"]["containers"][0]["image"]
        for pod in app.list("Pod")
        if "Ready" in true_conditions(pod) and "deletionTimestamp" not in pod["metadata"]
    ]


def true_conditions(obj):
    conditions = obj.get("status", {}).get("conditions", [])
    return [each["type"] for each in conditions if each["status"] == "True"]


def replicas_over_time(app):
    """Each value that spec.replicas of the app's one Deployment has had."""
    counts = (state["spec"]["replicas"] for state in app.changes("Deployment"))
    return [count for count, _ in groupby(counts)]


def awaiting_prune(app):
    resources = app.status["resources"]
    return [r["name"] for r in resources if r.get("requiresPruning") and not r.get("hook")]


def held_unready(path):
    """An edit for `repo.replace` that keeps a Deployment's pods unready until `release`."""
    gate = f"      readinessGates: [{{conditionType: {GATE}}}]\n"
    return {path: ("      containers:\n", f"{gate}      containers:\n")}


def await_held_pod(app):
    """Return the name of a pod that runs, and waits for nothing but `release`."""
    __tracebackhide__ = True

    def held_pods():
        gated = (pod for pod in app.list("Pod") if pod["spec"].get("readinessGates"))
        return [
            pod["metadata"]["name"] for pod in gated if "ContainersReady" in true_conditions(pod)
        ]

    return eventually(held_pods)[0]


def await_held_sync(app):
    """Waits until the operation has gone as far as it will while the Deployment is unready."""
    __tracebackhide__ = True
    await_held_pod(app)
    waiting = "waiting for healthy state of apps/Deployment/"
    eventually(
        lambda: (
            waiting in str(app.field("/status/operationState/message")) or app.phase != "Running"
        )
    )


def release(lab, app):
    opened = json.dumps({"status": {"conditions": [{"type": GATE, "status": "True"}]}})
    pod = await_held_pod(app)
    lab.kubectl("patch", "-n", app.namespace, "pod", pod, "--subresource=status", "-p", opened)


def new_project(lab, name, **spec):
    """Creates an AppProject that permits every source and destination, but for `spec`."""
    anywhere = {"sourceRepos": ["*"], "destinations": [{"server": "*", "namespace": "*"}]}
    metadata = {"name": name, "namespace": lab.argocd_namespace}
    head = {"apiVersion": "argoproj.io/v1alpha1", "kind": "AppProject", "metadata": metadata}
    lab.apply(head | {"spec": anywhere | spec})


def crd(group, kind):
    schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{kind.lower()}s.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": f"{kind.lower()}s"},
            "versions": [version],
        },
    }


def gadget_of_a_new_kind():
    """A custom resource and the CRD that it lacks. No other test uses its group or its kind.

    Where another group has a kind of the same name, Argo CD's error points at that one.
    """
    token = secrets.token_hex(4)
    group, kind = f"g{token}.argocd-lab.test", f"Gadget{token}"
    gadget = {"apiVersion": f"{group}/v1", "kind": kind, "metadata": {"name": "gadget"}}
    return gadget, crd(group, kind)
