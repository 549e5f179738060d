"""Pointing an app or a set at a test's own repo and cluster, since tests run side by side."""

from collections.abc import Collection
from copy import deepcopy

from .._client.repo import MAIN
from .._client.workspace import Workspace
from .._model import app_sets, application
from .._model.app_sets import generator_source
from .._model.application import IN_CLUSTER
from .._model.objects import Object, dig
from .._model.pipeline import Served, SourceMap
from .._model.record import Record
from .._sources import rewrite
from .._sources.rewrite import MATCH_ALL, point_generators


def map_to_test_repo(workspace: Workspace, url: str, sources: list[Object]) -> SourceMap:
    """Maps every foreign Git source to a test's repo. A revision that it lacks becomes main."""
    refs = workspace.refs(url)

    def serve(revision: str) -> Served:
        spellings = {revision, f"refs/heads/{revision}", f"refs/tags/{revision}"}
        is_known = (
            revision in ("", "HEAD") or "{{" in revision or spellings & {*refs, *refs.values()}
        )
        return Served(url, revision if is_known else MAIN)

    foreign = [s for s in sources if application.is_git(s) and s["repoURL"] not in workspace.repos]
    return {key: serve(key[2]) for key in map(application.source_key, foreign)}


def set_sources(app_set: Object) -> list[Object]:
    """Return what a set's Git generators and templates read, each spelt as a source."""
    spec = app_set["spec"]
    templated = [
        s
        for template in app_sets.templates(spec)
        for s in application.sources(dig(template, "spec", default={}))
    ]
    return [*map(generator_source, app_sets.git_generators(spec)), *templated]


def redirected_set(original: Object, source_map: SourceMap, clusters: Collection[str]) -> Object:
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


def with_stand_ins(project: Object, lab: Record) -> Object:
    """Return the project's spec, so that it judges the lab's URLs as it would production's."""
    prefixes = f"{lab.git_url}*.for/", f"{lab.api_url}?as=*&for="
    return rewrite.with_stand_ins(dig(project, "spec", default={}), *prefixes)


def names_repos_or_clusters(project: Object) -> bool:
    entries = dig(project, "spec", "destinations", default=[])
    patterns = [dig(entry, key) for entry in entries for key in ("server", "name")]
    patterns += dig(project, "spec", "sourceRepos", default=[])
    return any(pattern not in MATCH_ALL for pattern in patterns)


def undecided_cluster(project: Object, name: str | None, server: str | None) -> str | None:
    """Return a destination's pattern for what the lab does not know: a cluster's name or URL."""
    unknown, known = ("server", "name") if name else ("name", "server")
    if name and server:
        return None
    entries = dig(project, "spec", "destinations", default=[])
    patterns = (dig(entry, unknown) for entry in entries if not dig(entry, known))
    return next(
        (pattern for pattern in patterns if pattern not in (*MATCH_ALL, IN_CLUSTER, "in-cluster")),
        None,
    )
