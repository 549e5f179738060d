"""Reading an Application, as plain data."""

import posixpath
import re
from copy import deepcopy
from typing import Any

from .objects import Object, dig

IN_CLUSTER = "https://kubernetes.default.svc"
REFRESH = "argocd.argoproj.io/refresh"
TRACKING_ID = "argocd.argoproj.io/tracking-id"
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
INSTANCE_LABEL = "app.kubernetes.io/instance"
SKIP_RECONCILE = "argocd.argoproj.io/skip-reconcile"
SYNC_OPTIONS = "argocd.argoproj.io/sync-options"
CASCADE = "resources-finalizer.argocd.argoproj.io"
WORKLOADS = ("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "Job", "Pod")
FAILED = ("Failed", "Error")
SYNC_PHASES = ("PreSync", "Sync", "PostSync")
_HOOK, _HELM_HOOK = "argocd.argoproj.io/hook", "helm.sh/hook"
_PHASES_OF_HELM = {
    "pre-install": "PreSync",
    "pre-upgrade": "PreSync",
    "post-install": "PostSync",
    "post-upgrade": "PostSync",
}


def is_argo(obj: Object, kind: str) -> bool:
    return obj.get("kind") == kind and str(obj.get("apiVersion")).startswith("argoproj.io/")


def is_app_or_set(obj: Object) -> bool:
    return is_argo(obj, "Application") or is_argo(obj, "ApplicationSet")


def cluster_of(app: Object) -> str:
    """Return the URL or the name of the destination, in one spelling for Argo CD's own cluster."""
    destination = dig(app, "spec", "destination") or {}
    cluster = str(destination.get("server") or destination.get("name") or IN_CLUSTER).rstrip("/")
    return IN_CLUSTER if cluster == "in-cluster" else cluster


def destination_namespace(app: Object) -> str:
    return str(dig(app, "spec", "destination", "namespace", default=""))


def source_field(spec: Object, index: int) -> tuple[str | int, ...]:
    return ("spec", "sources", index) if spec.get("sources") else ("spec", "source")


def source_key(source: Object) -> tuple[str, str, str]:
    """Return what names a source in a SourceMap."""
    url, chart, revision = (
        str(source.get(k) or "") for k in ("repoURL", "chart", "targetRevision")
    )
    return url, chart, revision


def is_git(source: Object) -> bool:
    url = source.get("repoURL")
    return isinstance(url, str) and not source.get("chart") and not url.startswith("oci://")


def annotation(obj: object, name: str) -> str:
    return str(dig(obj, "metadata", "annotations", name, default=""))


def wave(obj: Object) -> int:
    texts = (
        annotation(obj, key) for key in ("argocd.argoproj.io/sync-wave", "helm.sh/hook-weight")
    )
    return next((int(text) for text in texts if re.fullmatch(r"[-+]?[0-9]{1,18}", text)), 0)


def annotation_words(obj: object, name: str) -> list[str]:
    return [word.strip() for word in annotation(obj, name).split(",") if word.strip()]


def is_hook(obj: Object) -> bool:
    if words := annotation_words(obj, _HOOK):
        return words != ["Skip"]
    return annotation(obj, _HELM_HOOK) not in ("", "crd-install")


def sync_phases(obj: Object) -> list[str]:
    """Return the phases in which a sync applies a manifest, in their order."""
    of_helm = [_PHASES_OF_HELM.get(word) for word in annotation_words(obj, _HELM_HOOK)]
    named = annotation_words(obj, _HOOK) or (of_helm if is_hook(obj) else ["Sync"])
    return [name for name in SYNC_PHASES if name in named]


def sync_options(app: Object) -> list[str]:
    return list(dig(app, "spec", "syncPolicy", "syncOptions", default=[]))


def prunes_by_itself(app: Object) -> bool:
    return bool((automated(app) or {}).get("prune"))


def cascades(app: Object) -> bool:
    """Whether deleting the Application deletes its resources."""
    return any(str(name).startswith(CASCADE) for name in dig(app, "metadata", "finalizers") or ())


def is_refreshing(app: Object) -> bool:
    return REFRESH in dig(app, "metadata", "annotations", default={})


def is_rendered(app: Object) -> bool:
    return sync_status(app) in ("Synced", "OutOfSync")


def sources(holder: Object) -> list[Object]:
    """Return the sources of a spec, or of its copy in the status. `sources` beats `source`."""
    single = holder.get("source") or {}
    return holder.get("sources") or ([single] if single.get("repoURL") else [])


def with_dry_source(original: Object) -> Object:
    """Return the app with its hydrator's dry source as its source, which renders the same."""
    spec = dict(original["spec"])
    if not isinstance(dry := dig(spec, "sourceHydrator", "drySource"), dict):
        return original
    for key in ("sourceHydrator", "sources"):
        spec.pop(key, None)
    return {**original, "spec": {**spec, "source": dry}}


def sources_of(app: Object) -> list[Object]:
    """Return the sources that an Application renders."""
    return sources(with_dry_source(app)["spec"])


def with_sources(app: Object, new: list[Object]) -> Object:
    field = {"sources": new} if app["spec"].get("sources") else {"source": new[0]}
    return {**app, "spec": {**app["spec"], **field}}


def value_files(spec: Object, source: Object) -> list[tuple[Object, str]]:
    """Return each values file of a source: the source whose repo holds it, and its path there."""
    files = []
    entries = dig(source, "helm", "valueFiles")
    for entry in map(str, entries if isinstance(entries, list) else []):
        ref, _, rest = entry.removeprefix("$").partition("/")
        holder = next((source for source in sources(spec) if source.get("ref") == ref), None)
        if entry.startswith("$") and holder:
            files.append((holder, rest))
        elif "://" not in entry:
            files.append((source, posixpath.join(str(source.get("path", "")), entry).lstrip("/")))
    return [(holder, posixpath.normpath(path)) for holder, path in files]


def revisions(holder: Object) -> list[str]:
    return holder.get("revisions") or ([holder["revision"]] if holder.get("revision") else [])


def compared_revision(app: Object, index: int) -> str | None:
    found = revisions(dig(app, "status", "sync", default={}))
    return found[index] if index < len(found) else None


def sync_status(app: Object) -> str | None:
    return _text(dig(app, "status", "sync", "status"))


def health(app: Object) -> str | None:
    return _text(dig(app, "status", "health", "status"))


def phase(app: Object) -> str | None:
    return _text(operation_state(app).get("phase"))


def operation_state(app: Object) -> Object:
    state: Object = dig(app, "status", "operationState", default={})
    return state


def resources(app: Object) -> list[Object]:
    found: list[Object] = dig(app, "status", "resources", default=[])
    return found


def sync_results(app: Object) -> list[Object]:
    found: list[Object] = dig(operation_state(app), "syncResult", "resources", default=[])
    return found


def applied(app: Object) -> list[Object]:
    return [result for result in sync_results(app) if result.get("status") == "Synced"]


def errors(app: Object) -> list[Object]:
    conditions = dig(app, "status", "conditions", default=[])
    return [entry for entry in conditions if entry["type"].endswith("Error")]


def automated(app: Object) -> Object | None:
    policy = dig(app, "spec", "syncPolicy", "automated")
    return policy if isinstance(policy, dict) and policy.get("enabled") is not False else None


def is_operating(app: Object) -> bool:
    return bool(app.get("operation")) or phase(app) in ("Running", "Terminating")


def has_ended(app: Object) -> bool:
    """Whether it has had an operation, and has none now."""
    return bool(phase(app)) and not is_operating(app)


def awaits_retry(app: Object) -> bool:
    return phase(app) == "Running" and "finishedAt" in operation_state(app)


def has_failed_attempt(app: Object) -> bool:
    if phase(app) == "Running":
        return bool(operation_state(app).get("retryCount"))
    return phase(app) in FAILED and not app.get("operation")


def failed_hooks(app: Object) -> list[Object]:
    return [r for r in sync_results(app) if r.get("hookType") and r.get("hookPhase") in FAILED]


def label(resource: Object) -> str:
    """Return "Kind/name" of an object, or of an entry in the status."""
    name = resource.get("name") or dig(resource, "metadata", "name") or "(unnamed)"
    return f"{resource['kind']}/{name}"


def state_line(app: Object) -> str:
    return f"{sync_status(app) or 'not compared'}, {health(app) or 'no health'}, " + (
        f"operation {phase(app)}" if phase(app) else "no operation"
    )


def without_empties(data: Any) -> Any:
    """Return the data without empty fields, as Argo CD copies a spec into the status."""
    if isinstance(data, list):
        return [without_empties(item) for item in data]
    if not isinstance(data, dict):
        return data
    pruned = {key: without_empties(value) for key, value in data.items()}
    return {key: value for key, value in pruned.items() if value}


def without_tracking(rendered: Object) -> Object:
    """Return a rendered object without the marks of the app that rendered it."""
    obj = deepcopy(rendered)
    remove_annotations(obj, TRACKING_ID)
    dig(obj, "metadata", "labels", default={}).pop(INSTANCE_LABEL, None)
    return obj


def remove_annotations(app: Object, *names: str) -> None:
    annotations = dig(app, "metadata", "annotations")
    for name in names if isinstance(annotations, dict) else ():
        annotations.pop(name, None)


def _text(value: Any) -> str | None:
    return str(value) if value else None
