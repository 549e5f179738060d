"""The results of a check for a terminal: the counts first, and what needs attention last."""

import json
import textwrap
from collections import defaultdict

from .._model.findings import Finding
from .._model.pipeline import Rewrite
from .._model.record import headline
from .._model.results import AppResult, Run, SetResult
from .review import Entry, Outcome, Review, unread_files
from .statements import distinct_names, finding_text, note_text, some

_FEW = 3  # up to this many apps, each shows its rewrites; from this many, one cause is a group

Result = AppResult | SetResult


def run_text(run: Run) -> str:
    results: list[Result] = [*run.sets, *_checked(run)]
    names = _names(results)
    entries = {
        id(result): _entries(result, shows_rewrites=len(_checked(run)) <= _FEW)
        for result in results
    }
    hit = defaultdict(list)
    for member in results:
        for entry in entries[id(member)]:
            hit[entry].append(member)
    shared = {
        entry: own
        for entry, own in hit.items()
        if len(own) >= _FEW and not entry.startswith("rewrote")
    }

    def block(result: Result) -> str:
        own = [entry for entry in entries[id(result)] if entry not in shared]
        return _indented(f"{names[id(result)]}: {_verdict(result)}", own)

    def groups(needs_attention: bool) -> list[str]:
        return [
            _indented(
                f"{len(own)} {_noun(own)}: {some(names[id(result)] for result in own)}", [entry]
            )
            for entry, own in shared.items()
            if all(not result.ok for result in own) == needs_attention
        ]

    sections = [
        "\n".join(_summary(run)),
        "\n".join(
            f"left out: {skipped.location}: {skipped.reason}"
            for skipped in run.skipped
            if not skipped.may_hide_an_app
        ),
        "\n".join(block(result) for result in results if result.ok),
        *groups(needs_attention=False),
        *groups(needs_attention=True),
        *(
            _indented(f"{skipped.location}: NOT CHECKED", [skipped.reason])
            for skipped in run.skipped
            if skipped.may_hide_an_app
        ),
        "\n".join(block(result) for result in results if not result.ok),
    ]
    return "\n\n".join(filter(None, sections))


def run_review(run: Run) -> Review:
    results: list[Result] = sorted(
        [*run.sets, *_checked(run)], key=lambda e: (e.ok, not e.findings)
    )
    names = _names(results)
    entries = [
        Entry(
            names[id(result)],
            _verdict(result),
            Outcome.PASSED if result.ok else Outcome.FAILED if result.findings else Outcome.UNKNOWN,
            "\n".join(_entries(result, shows_rewrites=False)),
            findings=result.findings,
        )
        for result in results
    ]
    return Review("check", tuple(_summary(run)), (*unread_files(run.skipped), *entries))


def _checked(run: Run) -> list[AppResult]:
    return [app for app in run.apps if not app.is_unchanged]


def _summary(run: Run) -> list[str]:
    counts = {
        "with findings": sum(bool(app.findings) for app in run.apps),
        "not judged": sum(not (app.ok or app.findings) for app in run.apps),
    }
    checked = _checked(run)
    counts["unchanged and not synced"] = len(run.apps) - len(checked)
    parts = [f"{sum(app.ok for app in checked)} of {len(checked)} ok"]
    parts += [f"{count} {title}" for title, count in counts.items() if count]
    if run.sets:
        parts.append(f"{sum(app_set.ok for app_set in run.sets)} of {len(run.sets)} sets ok")
    if unchecked := sum(skipped.may_hide_an_app for skipped in run.skipped):
        parts.append(f"{unchecked} file{'s' * (unchecked > 1)} not checked")
    lines = [f"{', '.join(parts)}, with {headline(vars(run.lab))}", *run.lab.notices, *run.notices]
    if run.shard:
        lines.append(
            f"this is shard {run.shard.index} of {run.shard.count}; `argocd-lab report` gives the "
            "verdict of all"
        )
    return lines + [f"simulated, not executed: {some(run.simulated)}"] * bool(run.simulated)


def _names(results: list[Result]) -> dict[int, str]:
    keys = [("set " * isinstance(result, SetResult), result.key) for result in results]
    return dict(zip(map(id, results), distinct_names(keys), strict=True))


def _verdict(result: Result) -> str:
    word = "ok" if result.ok else "NOT OK" if result.findings else "NOT JUDGED"
    if isinstance(result, SetResult):
        return f"{word} (generates {some(result.generated) or 'nothing'})"
    state = ", ".join(filter(None, [result.sync, result.health, result.phase]))
    return f"{word} ({state or ('removed' if result.is_removed else 'not synced')})"


def _entries(result: Result, shows_rewrites: bool) -> list[str]:
    rewrites = result.rewrites if shows_rewrites and isinstance(result, AppResult) else ()
    by_reason: dict[str, list[str]] = defaultdict(list)
    for statement in result.not_judged:
        by_reason[statement.reason] += [statement.resource.label] if statement.resource else []
    entries = [
        *(f"rewrote {_rewrite_text(rewrite)}" for rewrite in rewrites),
        *(f"note: {note_text(note)}" for note in result.notes),
        *(
            f"not judged: {': '.join(filter(None, [some(own), reason]))}"
            for reason, own in by_reason.items()
        ),
        *(f"ignored: [{item.stage}] {_label(item, result)}".rstrip() for item in result.ignored),
        *(finding_text(finding, _label(finding, result)) for finding in result.findings),
    ]
    return list(dict.fromkeys(entries))


def _noun(results: list[Result]) -> str:
    return "sets" if all(isinstance(result, SetResult) for result in results) else "apps"


def _indented(head: str, entries: list[str]) -> str:
    return "\n".join([head, *(textwrap.indent(entry, "  ") for entry in entries)])


def _label(finding: Finding, app: Result) -> str:
    """Return the resource's name, with its namespace where the app has others of that name."""
    if not (key := finding.resource):
        return ""
    manifests = app.manifests if isinstance(app, AppResult) else ()
    names = [(obj["kind"], obj.get("metadata", {}).get("name")) for obj in manifests]
    is_ambiguous = names.count((key.kind, key.name)) > 1 and key.namespace
    return f"{key.label} in {key.namespace}" if is_ambiguous else key.label


def _rewrite_text(rewrite: Rewrite) -> str:
    if rewrite.after is None:
        return f"{rewrite.field}: removed"
    before, after = (
        v if isinstance(v, str) else json.dumps(v) for v in (rewrite.before, rewrite.after)
    )
    if rewrite.field.endswith("repoURL"):
        after = "the lab's copy"
    return f"{rewrite.field}: {'' if rewrite.before is None else before + ' '}-> {after}"
