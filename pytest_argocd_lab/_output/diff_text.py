"""The results of a diff or an upgrade for people. What destroys data stands first."""

import textwrap
from collections import Counter, defaultdict
from dataclasses import replace

from .._model.comparison import Announced, AppChange, Change, Comparison, Effect, ResourceChange
from .._model.record import headline
from .review import Entry, Outcome, Review, unread_files
from .statements import distinct_names, finding_text, not_judged_text, note_text, some

_GROUP = 3  # from this many apps, one effect is shown once


def diff_text(comparison: Comparison) -> str:
    review = diff_review(comparison)
    blocks = ["\n".join(review.summary)]
    for entry in review.entries:
        if entry.outcome != Outcome.PASSED or entry.details:
            body = "\n".join(filter(None, [entry.details, entry.diff]))
            blocks.append(f"{entry.name}: {entry.state}\n{textwrap.indent(body, '  ')}".strip())
    return "\n\n".join(blocks)


def diff_review(comparison: Comparison) -> Review:
    named = [("", app) for app in comparison.apps] + [
        ("set ", app_set) for app_set in comparison.sets
    ]
    named.sort(key=lambda pair: _urgency(pair[1]))
    names = distinct_names([(prefix, app.key) for prefix, app in named])
    losing: list[Entry] = []
    others: list[Entry] = []
    hit = defaultdict(list)
    for name, (_, app) in zip(names, named, strict=True):
        for effect in app.effects:
            hit[effect].append(name)
    shared = {effect: own for effect, own in hit.items() if len(own) >= _GROUP}
    for name, (_, app) in zip(names, named, strict=True):
        app = replace(app, effects=tuple(effect for effect in app.effects if effect not in shared))
        (losing if app.losses else others).append(_entry(name, app))
    groups = [
        Entry(f"{len(own)} apps", some(own), Outcome.FAILED, _effect_text(effect))
        for effect, own in shared.items()
    ]
    unread, announced = unread_files(comparison.skipped), map(_announced, comparison.announced)
    command = "upgrade" if comparison.earlier_lab else "diff"
    return Review(command, _summary(comparison), (*losing, *unread, *groups, *others, *announced))


def _summary(comparison: Comparison) -> tuple[str, ...]:
    apps = comparison.apps
    counts = Counter(str(app.change) if app.is_compared else "not compared" for app in apps)
    parts = [f"{counts[word]} {word}" for word in (*Change, "not compared") if counts[word]]
    lines = [
        f"{len(apps)} app{'s' * (len(apps) != 1)} against {comparison.earlier}: "
        f"{', '.join(parts) or 'none'}",
    ]
    if comparison.earlier_lab and not comparison.exit_status:
        lines.append("nothing differs: each app renders, syncs and is judged as before")
    if comparison.earlier_lab:
        lines.append(f"synced with {headline(vars(comparison.earlier_lab))}")
    verb = "upgraded to" if comparison.earlier_lab else "rendered with"
    lines.append(f"{verb} {headline(vars(comparison.lab))}")
    return (*lines, *comparison.lab.notices, *comparison.notices)


def _urgency(app: AppChange) -> tuple[bool, bool, bool]:
    return app.is_compared, app.change == Change.UNCHANGED, app.change != Change.REMOVED


def _entry(name: str, app: AppChange) -> Entry:
    outcome = Outcome.PASSED if app.change == Change.UNCHANGED else Outcome.FAILED
    words = [app.change, "DESTROYS DATA" * bool(app.losses), "NOT COMPARED" * (not app.is_compared)]
    details = [
        *map(finding_text, app.findings),
        *map(_effect_text, app.effects),
        *(f"not judged: {not_judged_text(statement)}" for statement in app.not_judged),
        *(f"note: {note_text(note)}" for note in app.notes),
    ]
    return Entry(
        name,
        ", ".join(filter(None, words)),
        outcome if app.is_compared else Outcome.UNKNOWN,
        "\n".join(details),
        "\n".join(map(_resource_text, app.resources)),
        app.findings,
    )


def _resource_text(resource: ResourceChange) -> str:
    key = resource.key
    title = f"=== {key.label}{f' in {key.namespace}' * bool(key.namespace)}: {resource.change}"
    cause = f" by {' and '.join(resource.caused_by)}" if resource.caused_by else ""
    lines = resource.diff.split("\n")[2:]  # without its two file names
    return "\n".join([title + cause + _since(resource.since), *lines])


def _effect_text(effect: Effect) -> str:
    head = f"[{effect.topic}] {effect.resource.label if effect.resource else ''}".strip()
    return f"{head}{_since(effect.since)}\n{textwrap.indent(effect.message, '  ')}"


def _announced(change: Announced) -> Entry:
    state = f"meets a change of {change.since} (read in upstream's notes, not run)"
    details = f"{change.message}\nfix: {change.fix}"
    return Entry(str(change.location or "the repo"), state, Outcome.FAILED, details)


def _since(version: str | None) -> str:
    return f" (since {version})" if version else ""
