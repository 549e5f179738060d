"""What a reviewer is told of a check or a diff. Markdown, JUnit and GitHub's lines show this."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from .._model.findings import Finding
from .._model.pipeline import Skipped


class Outcome(StrEnum):
    PASSED = "passed"
    CHANGED = "changed"
    FAILED = "failed"
    UNKNOWN = "unknown"  # not judged, or not compared


@dataclass(frozen=True)
class Entry:
    """One app, set or file, or something that several share."""

    name: str
    state: str
    outcome: Outcome
    details: str = ""
    diff: str = ""
    findings: tuple[Finding, ...] = ()


@dataclass(frozen=True)
class Review:
    command: str
    summary: tuple[str, ...]
    entries: tuple[Entry, ...]  # for people: the most urgent first, and what apps share only once
    cases: tuple[Entry, ...]  # for JUnit and annotations: each app with all that it has


def unread_files(skipped: Iterable[Skipped]) -> list[Entry]:
    return [
        Entry(str(file.location), "not checked, as before the change", Outcome.PASSED, file.reason)
        if file.is_existing
        else Entry(str(file.location), "NOT CHECKED", Outcome.UNKNOWN, file.reason)
        for file in skipped
        if file.may_hide_an_app
    ]
