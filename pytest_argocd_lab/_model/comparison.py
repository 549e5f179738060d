"""The results of a diff, and of an upgrade."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from .findings import Finding, Location, Note, NotJudged, Stage
from .keys import AppKey, ResourceKey
from .pipeline import Skipped
from .record import Record


class Change(StrEnum):
    ADDED = "added"
    REMOVED = "removed"
    MODIFIED = "modified"
    UNCHANGED = "unchanged"


@dataclass(frozen=True)
class FieldChange:
    pointer: str
    before: Any
    after: Any


@dataclass(frozen=True)
class ResourceChange:
    key: ResourceKey
    change: Change
    diff: str
    fields: tuple[FieldChange, ...] = ()
    since: str | None = None  # the first version that shows it
    caused_by: tuple[str, ...] = ()  # in an upgrade: the programs whose new version makes it


class Topic(StrEnum):
    SYNC = "sync"
    HEALTH = "health"
    OPERATION = "operation"
    PERMISSION = "permission"
    MANAGED = "managed"
    TRACKING = "tracking"
    PRUNE = "prune"
    RESTART = "restart"


@dataclass(frozen=True)
class Effect:
    """What an upgrade does to an app, or to one of its resources, besides its render."""

    topic: Topic
    resource: ResourceKey | None
    message: str
    before: str | None = None
    after: str | None = None
    since: str | None = None
    is_mended: bool = False  # by the next sync
    is_uncertain: bool = False  # it may come of something that only the lab lacks


@dataclass(frozen=True)
class Announced:
    """A change in upstream's upgrade notes that a file meets, and that the lab cannot run."""

    since: str
    location: Location | None
    message: str
    fix: str


@dataclass(frozen=True)
class AppChange:
    """What a change does to one Application, or to one ApplicationSet."""

    key: AppKey
    change: Change | None  # None if the lab cannot tell
    is_compared: bool = True  # in full
    cluster: str | None = None
    parent: AppKey | None = None
    set: str | None = None
    location: Location | None = None
    resources: tuple[ResourceChange, ...] = ()
    findings: tuple[Finding, ...] = ()
    not_judged: tuple[NotJudged, ...] = ()
    notes: tuple[Note, ...] = ()
    effects: tuple[Effect, ...] = ()
    breaks: str | None = None  # how an upgrade breaks it

    @property
    def losses(self) -> tuple[Finding, ...]:
        """The findings that data is destroyed."""
        return tuple(finding for finding in self.findings if finding.stage == Stage.PRUNE)


class Verdict(StrEnum):
    SAFE = "safe"
    AFTER_STEPS = "safe after these steps"
    NOT_SAFE = "not safe"
    UNKNOWN = "no answer"


@dataclass(frozen=True)
class Answer:
    """Whether an upgrade is safe."""

    before: str  # such as Argo CD 3.3.6
    after: str
    verdict: Verdict
    steps: tuple[str, ...] = ()
    unchanged: tuple[str, ...] = ()  # what was seen to stay the same in each compared app


@dataclass(frozen=True)
class Comparison:
    lab: Record
    earlier: str  # as the user knows it
    apps: tuple[AppChange, ...]
    sets: tuple[AppChange, ...] = ()
    skipped: tuple[Skipped, ...] = ()
    notices: tuple[str, ...] = ()
    earlier_lab: Record | None = None  # of an upgrade
    announced: tuple[Announced, ...] = ()
    answer: Answer | None = None

    @property
    def exit_status(self) -> int:
        every = (*self.apps, *self.sets)
        hides_an_app = any(skipped.may_hide_an_app for skipped in self.skipped)
        if hides_an_app or not all(change.is_compared for change in every):
            return 2
        return int(
            bool(self.announced) or any(change.change != Change.UNCHANGED for change in every)
        )
