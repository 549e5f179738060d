"""Findings about resources that have left the render."""

import re
from collections.abc import Iterator
from dataclasses import replace

from .._model import application
from .._model.findings import Finding, Stage, Statement
from .._model.keys import ResourceKey
from .._model.objects import Object, dig
from .._model.observed import Observed
from .._model.version import Version

# Kustomize's hash of a generated object, or a digest that a chart puts into a name.
_HASH = re.compile(r"-([245-9bcdfghkmt]{10}|(?=[a-f]*\d)[0-9a-f]{8,64})$")


def about_pruning(observed: Observed) -> Iterator[Statement]:
    app = observed.app
    if not application.is_rendered(app):
        return
    entries = [entry for entry in application.resources(app) if not entry.get("hook")]
    leaving = [observed.key(entry) for entry in entries if entry.get("requiresPruning")]
    allows_empty = dig(app, "spec", "syncPolicy", "automated", "allowEmpty")
    is_only_hooks = not entries and any(
        result.get("hookType") for result in application.sync_results(app)
    )
    if len(leaving) == len(entries) and not (allows_empty or is_only_hooks):
        yield Finding(
            Stage.PRUNE,
            None,
            "The render is empty: the source gives no resource, so a prune would delete them all.",
            "Check the path, directory.recurse and the conditions in templates. If it is meant "
            "to be empty, set syncPolicy.automated.allowEmpty.",
            application.source_field(app["spec"], 0),
        )
    for key in leaving:
        if not _is_protected(observed, key):
            yield Finding(
                Stage.PRUNE,
                key,
                "It is no longer in the render. A sync with prune would delete it, and one without "
                "leaves the app OutOfSync.",
                f"Put it back, or accept its loss; `check` takes --ignore prune:{key.label}.",
            )
        elif "IgnoreExtraneous" not in application.annotation(
            observed.live.get(key), _COMPARE_OPTIONS
        ):
            yield Finding(
                Stage.PRUNE,
                key,
                "It is no longer in the render, and Prune=false keeps it, so the app "
                "stays OutOfSync.",
                f"Before it leaves Git, give it the annotation {_COMPARE_OPTIONS}: "
                "IgnoreExtraneous, or delete it by hand afterwards.",
            )


def superseded(app: Object) -> list[ResourceKey]:
    """Return the generated ConfigMaps and Secrets that one with a new hash has replaced."""
    stems: dict[bool, list[tuple[ResourceKey, ResourceKey]]] = {True: [], False: []}
    for entry in application.resources(app):
        key = ResourceKey.of(entry)
        if key.qualified_kind in ("ConfigMap", "Secret") and _HASH.search(key.name):
            stem = replace(key, name=_HASH.sub("", key.name))
            stems[bool(entry.get("requiresPruning"))].append((stem, key))
    staying = {stem for stem, _ in stems[False]}
    return [key for stem, key in stems[True] if stem in staying]


_COMPARE_OPTIONS = "argocd.argoproj.io/compare-options"


def _is_protected(observed: Observed, key: ResourceKey) -> bool:
    own = application.annotation(observed.live.get(key), application.SYNC_OPTIONS)
    of_the_app = dig(observed.app, "spec", "syncPolicy", "syncOptions", default=[])
    inherits = "Prune=" not in own and Version(observed.version) >= "3.4.0-rc0"
    return "Prune=false" in (of_the_app if inherits else own)
