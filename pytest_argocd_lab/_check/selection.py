"""Which apps a check syncs: those that a change can reach, and of those one shard's."""

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from .._model.keys import AppKey
from .._model.results import Shard
from .find import Search
from .lab import CheckLab
from .needs import Needs
from .reach import Reach, render_both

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


def reached(lab: CheckLab, reach: Reach, before: Search, after: Search) -> Selection:
    """Returns the apps that have changed, those that depend on them, and all that these need."""
    changed = reach.changed_apps(before, after)
    while True:
        needs = Needs(lab, [before, after])
        keys = needs.with_needed(changed | needs.dependents(changed))
        if not (neighbours := needs.may_meet(keys, after)):
            return Selection(keys, keys, after.inventory.specs.keys() - keys)
        render_both(before, after, neighbours)


def of_shard(
    lab: CheckLab, searches: Sequence[Search], whole: Selection, shard: Shard
) -> Selection:
    """Returns one shard's share. Every shard works out the same split by itself.

    A group that is too large for one shard is split, and each part syncs what it needs of the rest.
    Apps that claim the same resource always stay together.
    """
    needs = Needs(lab, searches)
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
    """Returns the text of each file that holds an app, or that one is known to read."""
    names: set[str] = set()
    for app in search.inventory.specs.values():
        names.update(search.inputs.of(app.manifest).files or ())
        names.update([app.declared.file] if app.declared else [])
    return [search.files.text(name) for name in sorted(names) if name in search.files]
