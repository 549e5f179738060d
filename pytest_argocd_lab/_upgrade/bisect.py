"""Naming the first version that shows each difference."""

from bisect import bisect_left
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import cache

from .._model.comparison import AppChange, Comparison, Effect, ResourceChange


def with_first_versions(
    last: Comparison, versions: Sequence[str], upgrade_to: Callable[[str], Comparison]
) -> Comparison:
    """`versions` ascend, and end with that of `last`.

    A difference is taken to stay once it shows.
    """

    @cache
    def shown_by(version: str) -> set[Hashable]:
        result = last if version == versions[-1] else upgrade_to(version)
        apps = (*result.apps, *result.sets)
        renders = {_identity(app, resource) for app in apps for resource in app.resources}
        return renders | {_identity(app, effect) for app in apps for effect in app.effects}

    def first(app: AppChange, difference: ResourceChange | Effect) -> str:
        identity = _identity(app, difference)
        return versions[bisect_left(versions, True, key=lambda item: identity in shown_by(item))]

    def dated(app: AppChange) -> AppChange:
        resources = tuple(
            replace(resource, since=first(app, resource)) for resource in app.resources
        )
        effects = tuple(replace(effect, since=first(app, effect)) for effect in app.effects)
        return replace(app, resources=resources, effects=effects)

    return replace(last, apps=tuple(map(dated, last.apps)), sets=tuple(map(dated, last.sets)))


def _identity(app: AppChange, difference: ResourceChange | Effect) -> Hashable:
    if isinstance(difference, Effect):
        return app.key, difference.topic, difference.resource, difference.after
    return app.key, difference.key, difference.change, *(e.pointer for e in difference.fields)
