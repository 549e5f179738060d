"""Findings, notes and what was not judged, as JSON and as text."""

import textwrap
from collections import Counter
from collections.abc import Iterable, Sequence

from .._model.comparison import AppChange, Effect
from .._model.findings import Finding, Location, Note, NotJudged
from .._model.keys import AppKey, ResourceKey
from .._model.objects import Object
from .._model.observed import Difference
from .._model.pipeline import Skipped
from .._model.results import AppResult


def finding_data(finding: Finding) -> Object:
    own = {"message": finding.message, "fix": finding.fix}
    return {
        "stage": str(finding.stage),
        **_resource(finding.resource),
        **own,
        **place(finding.location),
    }


def not_judged_data(item: NotJudged) -> Object:
    return {**_resource(item.resource), "reason": item.reason}


def note_data(note: Note) -> Object:
    return {**_resource(note.resource), "message": note.message, **place(note.location)}


def skipped_data(file: Skipped) -> Object:
    return {**place(file.location), "reason": file.reason, "ok": not file.may_hide_an_app}


def difference_data(difference: Difference) -> Object:
    return {**vars(difference), "resource": difference.resource.label}


def place(location: Location | None) -> Object:
    return {"file": location and location.file, "line": location and location.line}


def finding_text(finding: Finding, label: str | None = None) -> str:
    """Return a finding on several lines. `label` replaces the name of its resource."""
    label = label or (finding.resource.label if finding.resource else "")
    head = [f"[{finding.stage}]", label, f"({finding.location})" if finding.location else ""]
    body = finding.message + (f"\nfix: {finding.fix}" if finding.fix else "")
    return f"{' '.join(filter(None, head))}\n{textwrap.indent(body, '  ')}"


def not_judged_text(item: NotJudged) -> str:
    return f"{item.resource.label}: {item.reason}" if item.resource else item.reason


def note_text(note: Note) -> str:
    text = f"{note.resource.label}: {note.message}" if note.resource else note.message
    return f"{text} ({note.location})" if note.location else text


def _resource(key: ResourceKey | None) -> Object:
    return {"resource": key and key.label, "namespace": (key and key.namespace) or None}


def identity_data(app: AppResult | AppChange) -> Object:
    return {
        "name": app.key.name,
        "namespace": app.key.namespace,
        "cluster": app.cluster,
        "parent": app.parent and app.parent.name,
        "set": app.set,
        "file": app.location and app.location.file,
    }


def effect_data(effect: Effect) -> Object:
    own = {"from": effect.before, "to": effect.after, "message": effect.message}
    return {"topic": effect.topic, **_resource(effect.resource), **own, "since": effect.since}


def distinct_names(keys: Sequence[tuple[str, AppKey]]) -> list[str]:
    """Return a name for each prefix and key, which is longer where two have the same."""
    counts = Counter((prefix, key.name) for prefix, key in keys)

    def name(prefix: str, key: AppKey) -> str:
        if counts[prefix, key.name] == 1:
            return key.name
        folder = key.instance.folder
        return f"{key.namespace}/{key.name}" + f" of {folder}" * bool(folder)

    return [prefix + name(prefix, key) for prefix, key in keys]


def some(names: Iterable[str], shown: int = 8) -> str:
    every = list(names)
    return ", ".join(every[:shown]) + f" and {len(every) - shown} more" * (len(every) > shown)
