"""Short words for what the lessons look at and do, so that their bodies hold no plumbing."""

import json
import secrets

import yaml

from pytest_argocd_lab import consistently, eventually

GATE = "argocd-lab.test/released"
NO_RETRY = {"syncPolicy": {"retry": {"limit": 0}}}


def edit(repo, path, old, new):
    """A change for `repo.commit`: a pushed file with one piece of text replaced."""
    text = (repo.path / path).read_text()
    assert old in text, f"{path} no longer says {old!r}, which this lesson relies on"
    return {path: text.replace(old, new)}


def load(repo, path):
    return yaml.safe_load((repo.path / path).read_text())


def sync_status(app):
    return app.status.get("sync", {}).get("status")


def health(app):
    return app.status.get("health", {}).get("status")


def operation(app):
    return app.status.get("operationState", {})


def phase(app):
    return operation(app).get("phase")


def sync_results(app):
    """What the last operation did to each resource. Empty until it has succeeded."""
    state = operation(app)
    results = state["syncResult"]["resources"] if state.get("phase") == "Succeeded" else []
    return {result["name"]: result["status"] for result in results}


def conditions(app):
    return [condition["type"] for condition in app.status.get("conditions", [])]


def awaiting_prune(app):
    resources = app.status["resources"]
    return [r["name"] for r in resources if r.get("requiresPruning") and not r.get("hook")]


def live(app, kind, name):
    found = app.get(kind, name)
    assert found, f"there is no {kind} {name}; there are {names(app, kind)}"
    return found


def names(app, kind, prefix=""):
    every = (obj["metadata"]["name"] for obj in app.list(kind))
    return sorted(name for name in every if name.startswith(prefix))


def data(app, config_map):
    return live(app, "ConfigMap", config_map)["data"]


def greeting(app):
    return data(app, f"{app.name}-greeting")["greeting"]


def replicas(app, deployment):
    return live(app, "Deployment", deployment)["spec"]["replicas"]


def image(app, deployment):
    return live(app, "Deployment", deployment)["spec"]["template"]["spec"]["containers"][0]["image"]


def ready_images(app):
    """The image of each pod that is ready and not on its way out."""
    return [
        pod["spec"]["containers"][0]["image"]
        for pod in app.list("Pod")
        if has_condition(pod, "Ready") and "deletionTimestamp" not in pod["metadata"]
    ]


def has_condition(obj, kind):
    found = obj.get("status", {}).get("conditions", [])
    return any(entry["type"] == kind and entry["status"] == "True" for entry in found)


def replica_history(app):
    """Each value that spec.replicas of the app's one Deployment has had."""
    counts = [state["spec"]["replicas"] for state in app.changes("Deployment")]
    return [count for i, count in enumerate(counts) if i == 0 or count != counts[i - 1]]


def replicas_managers(app, deployment):
    entries = live(app, "Deployment", deployment)["metadata"]["managedFields"]
    return [e["manager"] for e in entries if "f:replicas" in e["fieldsV1"].get("f:spec", {})]


def helm_releases(app):
    return [secret for secret in app.list("Secret") if secret["type"] == "helm.sh/release.v1"]


def tracking_marks(obj):
    metadata = obj["metadata"]
    return {
        "annotation": metadata.get("annotations", {}).get("argocd.argoproj.io/tracking-id"),
        "label": metadata.get("labels", {}).get("app.kubernetes.io/instance"),
    }


def milestones(app):
    """When each object was created, completed or became available, in the order of events."""
    seen = []
    for obj in app.changes("Job", "ConfigMap", "Deployment"):
        name = obj["metadata"]["name"].partition("-")[0]
        reached = [kind for kind in ("Complete", "Available") if has_condition(obj, kind)]
        seen += [f"{name} {word.lower()}" for word in ("created", *reached) if name != "kube"]
    return list(dict.fromkeys(seen))


def synced(lab, path, **options):
    """Pushes a folder of the content, and returns an app on it that is Synced and Healthy."""
    lab.repo.push(path)
    app = lab.app(path, **options)
    if not options.get("automated", True):
        app.sync()
    app.wait_synced()
    return app


def becomes(app, status):
    """Waits for a sync status. Argo CD learns of a live change from a watch, a moment later."""

    def has_that_status():
        app.refresh()
        assert sync_status(app) == status
        return True

    eventually(has_that_status)


def await_noticed(lab, app, resource):
    """Waits until Argo CD has seen an object's latest changes, though they are no difference.

    It shows a link annotation in the app's status, and learns of an object's changes in order.
    """
    link = "https://noticed.invalid"
    lab.kubectl("annotate", "-n", app.namespace, resource, f"link.argocd.argoproj.io/seen={link}")

    def shows_the_link():
        app.refresh()
        return link in app.status["summary"].get("externalURLs", [])

    eventually(shows_the_link)


def stays(lab, claim, stock_seconds=8):
    """Watches for longer than Argo CD would take to act, which depends on the lab's timing."""
    __tracebackhide__ = True
    consistently(claim, seconds=stock_seconds if lab.timing == "stock" else 2)


def scale(lab, app, deployment, count):
    lab.kubectl("scale", "-n", app.namespace, f"deployment/{deployment}", f"--replicas={count}")


def patch(lab, app, resource, change, by="kubectl-patch"):
    options = ["--type=merge", f"--patch={json.dumps(change)}", f"--field-manager={by}"]
    lab.kubectl("patch", "-n", app.namespace, resource, *options)


def held_unready(repo, path):
    """A change that keeps a Deployment's pods unready until `release`."""
    deployment = load(repo, path)
    deployment["spec"]["template"]["spec"]["readinessGates"] = [{"conditionType": GATE}]
    return {path: deployment}


def await_held_pod(app):
    """Returns the name of a pod that runs and waits for nothing but `release`."""

    def held_pod():
        pods = [pod for pod in app.list("Pod") if pod["spec"].get("readinessGates")]
        return next(
            (p["metadata"]["name"] for p in pods if has_condition(p, "ContainersReady")), None
        )

    return eventually(held_pod)


def await_held_sync(app, deployment):
    """Waits until the operation has gone as far as it will while that Deployment is unready."""
    await_held_pod(app)
    waiting = f"waiting for healthy state of apps/Deployment/{deployment}"
    eventually(lambda: waiting in operation(app)["message"] or phase(app) != "Running")


def release(lab, app):
    opened = json.dumps({"status": {"conditions": [{"type": GATE, "status": "True"}]}})
    pod = await_held_pod(app)
    lab.kubectl("patch", "-n", app.namespace, "pod", pod, "--subresource=status", "-p", opened)


def green(repo):
    return edit(repo, "waves/config.yaml", "mode: blue", "mode: green")


def failing_hook(repo):
    return edit(repo, "waves/migrate.yaml", "echo migrate ok", "echo migrate failed; exit 1")


def mended_hook(repo):
    return edit(repo, "waves/migrate.yaml", "echo migrate failed; exit 1", "echo migrate ok")


def ignoring_replicas(respect=True, group="apps"):
    """A patch for an Application's spec."""
    rule = {"group": group, "kind": "Deployment", "jsonPointers": ["/spec/replicas"]}
    options = ["CreateNamespace=true"] + ["RespectIgnoreDifferences=true"] * respect
    return {
        "ignoreDifferences": [{key: value for key, value in rule.items() if value}],
        "syncPolicy": {"syncOptions": options},
    }


def crd(group, kind="Gadget"):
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


def finish_sync(app, **options):
    """Runs a manual sync to its end, whatever state that leaves the app in.

    Argo CD may not have seen the new objects yet. To rely on that, use `wait_synced`.
    """
    app.sync(**options)
    eventually(lambda: phase(app) in ("Succeeded", "Failed", "Error"))
    app.refresh()
    return phase(app)
