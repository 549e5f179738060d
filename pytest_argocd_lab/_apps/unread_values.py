"""Helm values that a chart never reads. The chart's text says which to try, and renders decide."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property
from typing import Any

from .._model.errors import LabError
from .._model.findings import FieldPath, Finding, Location, Note, NotJudged, Stage, Statement
from .._model.fixes import Fix
from .._model.objects import Object, dig
from .._util import documents, helm_keys
from .._util.helm_keys import Key
from .trial_renders import MARKER, MAX_TRIALS, Trials

_ACTION = re.compile(r"\{\{(?!-?\s*/\*).*?\}\}", re.DOTALL)


@dataclass(frozen=True)
class Given:
    """Values that an app sets in one place."""

    values: Object
    file: str | None = None
    lines: Mapping[FieldPath, int] | None = None
    text: str = ""
    has_other_readers: bool = False  # another chart or a generator reads the file too


@dataclass(frozen=True)
class Chart:
    files: Mapping[str, str]  # by their paths below its folder
    fetched: Sequence["Chart"] = ()  # those among which its dependencies may be

    def load(self, name: str) -> Object:
        with suppress(LabError):
            return documents.first_map(self.files.get(name, ""), name)
        return {}

    @cached_property
    def metadata(self) -> Object:
        return self.load("Chart.yaml")

    @cached_property
    def dependencies(self) -> list[Object]:
        listed = self.metadata.get("dependencies") or self.load("requirements.yaml").get(
            "dependencies"
        )
        return [entry for entry in listed or () if isinstance(entry, dict)]

    @cached_property
    def subcharts(self) -> dict[str, "Chart | None"]:
        """By the key under which each has its values. None if the lab does not have its text."""
        folders = (name for name in self.files if re.fullmatch(r"charts/[^/]+/Chart\.yaml", name))
        inside = [self._below(name.removesuffix("Chart.yaml")) for name in folders]
        found: dict[str, Chart | None] = {str(c.metadata.get("name")): c for c in inside}
        for entry in self.dependencies:
            named = [
                c for c in [*inside, *self.fetched] if c.metadata.get("name") == entry.get("name")
            ]
            exact = [c for c in named if c.metadata.get("version") == entry.get("version")]
            found[str(entry.get("alias") or entry.get("name"))] = next(iter(exact or named), None)
        return found

    def defaults(self, with_its_own: bool = True) -> Object:
        below = {key: chart.defaults() if chart else {} for key, chart in self.subcharts.items()}
        values: Object = _merged(below, self.load("values.yaml") if with_its_own else {})
        conditions = (
            c for entry in self.dependencies for c in str(entry.get("condition") or "").split(",")
        )
        for key in (helm_keys.parse(name) for name in conditions if helm_keys.is_key(name.strip())):
            if dig(values, str(key[0])) != {} and not helm_keys.look_up(values, key)[0]:
                values = helm_keys.planted(values, key, True)
        return values

    def may_read(self, key: Key) -> bool:
        """Whether a template has the key's last word where it could name a value."""
        word = re.compile(rf"""[."]{re.escape(str(key[-1]))}(?![\w-])""")
        texts = (text for name, text in self.files.items() if not name.endswith(".md"))
        return any(
            word.search(action) for text in texts for action in _ACTION.findall(text)
        ) or any(chart.may_read(key) for chart in self.subcharts.values() if chart)

    def _below(self, folder: str) -> "Chart":
        return Chart(
            {n.removeprefix(folder): t for n, t in self.files.items() if n.startswith(folder)}
        )


@dataclass(frozen=True)
class _Suspect:
    """A value that the chart does not declare."""

    key: Key
    siblings: list[str]  # what the chart does declare there
    given: Given


def unread_values(
    trials: Trials, chart: Chart, given: Sequence[Given], own_values: str | None, field: FieldPath
) -> Iterator[Statement]:
    """`own_values` is the path of the chart's values.yaml, if that is the user's file."""
    defaults = chart.defaults()
    found = [suspect for own in given for suspect in _suspects(defaults, own)]
    if own_values and chart.subcharts:
        for own in in_file(own_values, chart.files.get("values.yaml", "")):
            below = {key: value for key, value in own.values.items() if key in chart.subcharts}
            found += _suspects(chart.defaults(with_its_own=False), replace(own, values=below))
    suspects = list({suspect.key: suspect for suspect in reversed(found)}.values())[::-1]
    if suspects and trials.hides_a_secret:  # a whole map may be copied into it
        suspects = [s for s in suspects if len(s.key) == 1 and not chart.may_read(s.key)]
    unread, untried = _try(trials, sorted(suspects, key=lambda s: chart.may_read(s.key)))
    effective = defaults
    for own in given:
        effective = _merged(effective, own.values)
    yield from (_about(suspect, chart, effective, field) for suspect in unread)
    if untried:
        names = ", ".join(helm_keys.spell(suspect.key) for suspect in untried[:5])
        yield NotJudged(
            None, f"whether the chart reads {len(untried)} further values, such as {names}"
        )


def in_file(path: str, text: str) -> Iterator[Given]:
    for document in documents.documents(text, path):
        if isinstance(document.data, dict):
            yield Given(document.data, path, document.lines, text)


def _merged(base: Any, over: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(over, dict)):
        return over
    return {**base, **{key: _merged(base.get(key), value) for key, value in over.items()}}


def _suspects(defaults: Object, given: Given) -> Iterator[_Suspect]:
    """Yield each key up to its first step that the defaults lack."""
    for key in (k for k in helm_keys.leaves(given.values) if k[0] not in ("global", "tags")):
        known: Any = defaults
        for depth, step in enumerate(key):
            if not isinstance(known, dict) or (depth and not known) or step == "global":
                break  # a free-form value
            if step not in known:
                yield _Suspect(key[: depth + 1], list(map(str, known)), given)
                break
            known = known[step]


def _try(trials: Trials, suspects: list[_Suspect]) -> tuple[list[_Suspect], list[_Suspect]]:
    """Return those that change nothing, and those that were too many to try."""

    def render(values: Mapping[Key, str]) -> list[Object] | None:
        names = {helm_keys.spell(key): value for key, value in values.items()}
        below = tuple(name + step for name in names for step in ".[")
        own = dig(trials.source, "helm", "parameters", default=[])
        others = [entry for entry in own if not f"{entry.get('name')}.".startswith(below)]
        return trials.render(
            "helm", parameters=others + [{"name": n, "value": v} for n, v in names.items()]
        )

    def changes_nothing(group: list[_Suspect]) -> bool:
        # A marker is as true as `true` is, so only a null shows such a switch.
        values = (dict.fromkeys((s.key for s in group), value) for value in (MARKER, "null"))
        return all(trials.is_the_same(render(own)) for own in values)

    if len(suspects) > 1:
        marked = render({s.key: f"{MARKER}-{number}." for number, s in enumerate(suspects)})
        if trials.is_the_same(marked) and changes_nothing(suspects):
            return suspects, []
        text = json.dumps(marked)
        suspects = [s for number, s in enumerate(suspects) if f"{MARKER}-{number}." not in text]
    return [s for s in suspects[:MAX_TRIALS] if changes_nothing([s])], suspects[MAX_TRIALS:]


def _about(unread: _Suspect, chart: Chart, values: Object, field: FieldPath) -> Statement:
    key, given, name = unread.key, unread.given, helm_keys.spell(unread.key)
    location = Location(given.file, (given.lines or {}).get(key)) if given.file else None
    if chart.may_read(key):
        reason = "it changes nothing now, but the chart may read it with other values"
        return NotJudged(None, f"the Helm value {name}: {reason}")
    message = f"The Helm value {name} has no effect: the chart never reads it."
    close = get_close_matches(str(key[-1]), unread.siblings, 1, 0.8 if given.file else 0.6)
    parents = (helm_keys.look_up(values, key[:depth])[1] for depth in range(1, len(key)))
    is_switched_off = any(dig(parent, "enabled") is False for parent in parents)
    has_an_anchor = re.search(
        rf"^\s*\W?{re.escape(str(key[-1]))}\W?:(.*\n[ \t])*?.*&\w", given.text, re.M
    )
    lacks_a_subchart = (
        None in chart.subcharts.values()
    )  # a library, which may read it in some cases
    if not close and (
        given.has_other_readers or is_switched_off or has_an_anchor or lacks_a_subchart
    ):
        return Note(None, message, location)
    fix = (
        Fix.DID_YOU_MEAN.format(helm_keys.spell((*key[:-1], close[0]))) if close else Fix.VALUE_NAME
    )
    return Finding(
        Stage.OVERRIDE, None, message, fix, (*field, "helm", "valuesObject", *key), location
    )
