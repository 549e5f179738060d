"""Pointing a user's Application at the lab.

`check`, `explain` and `apply_app` all go through here.
"""

from collections.abc import Collection, Iterator
from copy import deepcopy
from typing import Any

from .._model import app_sets, application
from .._model.objects import Object, dig
from .._model.pipeline import Rewrite, SourceMap


def with_dry_source(original: Object) -> Object:
    """Return the app with its hydrator's dry source as its source, which renders the same."""
    spec = dict(original["spec"])
    if not isinstance(dry := dig(spec, "sourceHydrator", "drySource"), dict):
        return original
    for key in ("sourceHydrator", "sources"):
        spec.pop(key, None)
    return {**original, "spec": {**spec, "source": dry}}


def rewrite(original: Object, source_map: SourceMap) -> tuple[Object, list[Rewrite]]:
    """Return a copy that reads what the lab serves and syncs to its cluster, and what differs."""
    metadata = original["metadata"]
    kept = ("name", "labels", "annotations", "finalizers")
    app = {
        "apiVersion": original["apiVersion"],
        "kind": original["kind"],
        "metadata": {key: deepcopy(metadata[key]) for key in kept if metadata.get(key)},
        "spec": deepcopy(with_dry_source(original)["spec"]),
    }
    remove_annotations(app, application.LAST_APPLIED)
    spec, rewrites = app["spec"], []
    if "sourceHydrator" in original["spec"] and "sourceHydrator" not in spec:
        rewrites.append(
            Rewrite("spec.sourceHydrator", "hydrated", "its dry source, as spec.source")
        )
    for index, source in enumerate(application.sources(spec)):
        path = f"spec.sources[{index}]" if spec.get("sources") else "spec.source"
        key = application.source_key(source)
        if (served := source_map.get(key)) and served.url:
            rewrites += change(source, f"{path}.repoURL", served.url)
            if served.revision != key[2] and isinstance(source.get("targetRevision", ""), str):
                rewrites += change(source, f"{path}.targetRevision", served.revision)
    destination = spec.get("destination") or {}
    # With both or neither, Argo CD has an error that the user should see.
    if bool(destination.get("name")) != bool(destination.get("server")):
        rewrites += change(destination, "spec.destination.name", None)
        rewrites += change(destination, "spec.destination.server", application.IN_CLUSTER)
    return app, rewrites


def set_sources(app_set: Object) -> list[Object]:
    """Return what a set's Git generators and templates read, each spelt as a source."""
    spec = app_set["spec"]
    templated = [
        s
        for each in app_sets.templates(spec)
        for s in application.sources(dig(each, "spec", default={}))
    ]
    return [*map(generator_source, app_sets.git_generators(spec)), *templated]


def generator_source(git: Object) -> Object:
    return {"repoURL": git.get("repoURL"), "targetRevision": git.get("revision")}


def point_generators(spec: Object, source_map: SourceMap) -> None:
    for git in app_sets.git_generators(spec):
        if (served := source_map.get(application.source_key(generator_source(git)))) and served.url:
            git.update(repoURL=served.url, revision=served.revision or "HEAD")


def rewrite_set(original: Object, source_map: SourceMap, clusters: Collection[str]) -> Object:
    """Return a copy that reads what the lab serves, with fixed destinations on its cluster."""
    kept = ("name", "labels", "annotations")
    metadata = {
        key: value for key, value in dig(original, "metadata", default={}).items() if key in kept
    }
    app_set = deepcopy({**original, "metadata": {"name": "", **metadata}})
    app_set.pop("status", None)
    point_generators(app_set["spec"], source_map)
    for template in app_sets.templates(app_set["spec"]):
        for source in application.sources(dig(template, "spec", default={})):
            if served := source_map.get(application.source_key(source)):
                source.update(repoURL=served.url, targetRevision=served.revision)
        destination = dig(template, "spec", "destination", default={})
        cluster = destination.get("server") or destination.get("name")
        if cluster and "{{" not in cluster and cluster not in clusters:
            destination.pop("name", None)
            destination["server"] = application.IN_CLUSTER
    return app_set


def change(holder: Object, path: str, value: Any) -> Iterator[Rewrite]:
    """Sets the last key of `path` in `holder`, or removes it for None.

    Yields that, if it is news.
    """
    key = path.rpartition(".")[2]
    before = holder.pop(key, None) if value is None else holder.get(key)
    if value is not None:
        holder[key] = value
    if before != value:
        yield Rewrite(path, before, value)


def without_tracking(rendered: Object) -> Object:
    """Return a rendered object without the marks of the app that rendered it."""
    obj = deepcopy(rendered)
    remove_annotations(obj, application.TRACKING_ID)
    dig(obj, "metadata", "labels", default={}).pop(application.INSTANCE_LABEL, None)
    return obj


def remove_annotations(app: Object, *names: str) -> None:
    annotations = dig(app, "metadata", "annotations")
    for name in names if isinstance(annotations, dict) else ():
        annotations.pop(name, None)
