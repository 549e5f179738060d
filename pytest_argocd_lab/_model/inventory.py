"""What a search of one tree has found."""

from collections import defaultdict
from dataclasses import dataclass, field

from .findings import Statement
from .keys import AppKey
from .objects import Object
from .pipeline import AppSpec, Generated, Rendered, Skipped

KindAndKey = tuple[str, AppKey]  # an app and a set may share a name


@dataclass
class Inventory:
    apps: dict[AppKey, Rendered] = field(default_factory=dict)
    unrendered: dict[AppKey, AppSpec] = field(default_factory=dict)  # no change reaches these
    sets: dict[AppKey, Generated] = field(default_factory=dict)
    objects: list[Object] = field(default_factory=list)  # all that charts and overlays render
    skipped: list[Skipped] = field(default_factory=list)
    statements: dict[KindAndKey, list[Statement]] = field(default_factory=lambda: defaultdict(list))

    @property
    def specs(self) -> dict[AppKey, AppSpec]:
        return {key: each.app for key, each in self.apps.items()} | self.unrendered
