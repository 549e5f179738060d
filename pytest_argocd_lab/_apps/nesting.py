"""Apps within apps: how deep they may lie, and an order of search that meets that limit early."""

from collections.abc import Mapping

from .._model import application
from .._model.application import sources_of
from .._model.errors import LabError
from .._model.inventory import KindAndKey
from .._model.pipeline import AppSpec
from .._repo.source_files import folder_of

MAX_DEPTH = 10
_NESTED_AT_ONCE = 6


def refuse_too_deep(spec: AppSpec) -> None:
    if spec.depth > MAX_DEPTH:
        raise LabError(
            f"{spec.key.name} lies {spec.depth} apps deep, and the limit is {MAX_DEPTH}. If a "
            "chart makes children of itself, end that recursion. Otherwise check its parent by "
            "itself."
        )


def next_batch(waiting: list[AppSpec], found: Mapping[KindAndKey, AppSpec]) -> list[AppSpec]:
    """Return the apps or sets to look into next.

    A chart that makes children of itself may never stop. Following a few of them downwards
    meets the limit of depth long before a search by levels would. Sets come last, since an
    app may bring the clusters that they see.
    """
    if nested := [spec for spec in waiting if _repeats_an_ancestor(spec, found)]:
        deepest = sorted(nested, key=lambda spec: -spec.depth)
        return deepest[: _NESTED_AT_ONCE if deepest[0].manifest["kind"] == "Application" else 1]
    return [spec for spec in waiting if spec.manifest["kind"] == "Application"] or waiting


def _repeats_an_ancestor(spec: AppSpec, found: Mapping[KindAndKey, AppSpec]) -> bool:
    """Whether two of the app and its ancestors render the same folder or chart."""
    line = [spec] if spec.manifest["kind"] == "Application" else []
    while spec.parent:
        line.append(spec := found["Application", spec.parent])
    rendered = [
        (*application.source_key(source)[:2], folder_of(source))
        for app in line
        for source in sources_of(app.manifest)
        if not source.get("ref")
    ]
    return len(set(rendered)) < len(rendered)
