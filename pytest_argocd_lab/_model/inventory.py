"""What a search of one tree has found."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from .findings import Statement
from .keys import AppKey
from .objects import Object
from .pipeline import AppSpec, Generated, Rendered, Skipped

KindAndKey = tuple[str, AppKey]  # an app and a set may share a name


@dataclass(frozen=True)
class Inventory:
    apps: Mapping[AppKey, Rendered] = field(default_factory=dict)
    unrendered: Mapping[AppKey, AppSpec] = field(default_factory=dict)  # no change reaches these
    sets: Mapping[AppKey, Generated] = field(default_factory=dict)
    objects: tuple[Object, ...] = ()  # all that charts and overlays render
    skipped: tuple[Skipped, ...] = ()
    statements: Mapping[KindAndKey, tuple[Statement, ...]] = field(default_factory=dict)

    @property
    def specs(self) -> dict[AppKey, AppSpec]:
        return {**{key: rendered.app for key, rendered in self.apps.items()}, **self.unrendered}
