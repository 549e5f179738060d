"""Which apps a check syncs: those that a change can reach, and of those one shard's."""

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from .._client.command_lab import CommandLab
from .._model.keys import AppKey
from .._model.results import Shard
from .affected_apps import AffectedApps, render_both
from .app_dependencies import AppDependencies
from .search import Search

_NEVER_SPLIT = 20  # apps that depend on each other


@dataclass(frozen=True)
class Selection:
    synced: Collection[AppKey]
    judged: Collection[AppKey]  # the others are there for these, and another shard judges them
    unchanged: Collection[AppKey] = ()
    shard: Shard | None = None


def everything(searches: Sequence[Search]) -> Selection:
    keys = {key for each in searches for key in each.inventory.specs}
    return Selection(keys, keys)


def reached(lab: CommandLab, reach: AffectedApps, before: Search, after: Search) -> Selection:
    """Return the apps that have changed, those that depend on them, and all that these need."""
    changed = reach.changed_apps(before, after)
    while True:
        needs = AppDependencies(lab, [before, after])
        keys = needs.with_needed(changed | needs.dependents(changed))
        if not (neighbours := needs.may_meet(keys, after)):
            return Selection(keys, keys, after.inventory.specs.keys() - keys)
        render_both(before, after, neighbours)


def of_shard(
    lab: CommandLab, searches: Sequence[Search], whole: Selection, shard: Shard
) -> Selection:
    """Return one shard's share. Every shard works out the same split by itself.

    A group that is too large for one shard is split, and each part syncs what it needs of the rest.
    Apps that claim the same resource always stay together.
    """
    needs = AppDependencies(lab, searches)
    largest = max(_NEVER_SPLIT, -(-len(whole.judged) // shard.count))
    groups = [
        part
        for group in needs.groups(whole.judged)
        for part in ([group] if len(group) <= largest else needs.groups(group, only_rivals=True))
    ]
    shares: list[list[AppKey]] = [[] for _ in range(shard.count)]
    for group in sorted(groups, key=len, reverse=True):
        min(shares, key=len).extend(group)
    work = [shares, *(_content(each) for each in searches)]
    digest = hashlib.sha256(repr(work).encode()).hexdigest()[:16]
    own = set(shares[shard.index - 1])
    unchanged = whole.unchanged if shard.index == 1 else ()
    return Selection(needs.with_needed(own), own, unchanged, replace(shard, digest=digest))


def _content(search: Search) -> list[str]:
    """Return the text of each file that holds an app, or that one is known to read."""
    names: set[str] = set()
    for app in search.inventory.specs.values():
        names.update(search.inputs.of(app.manifest).files or ())
        names.update([app.declared.file] if app.declared else [])
    return [search.files.text(name) for name in sorted(names) if name in search.files]
