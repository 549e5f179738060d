"""Helm and Kustomize settings that never reach the render. A further real render confirms each."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

from .._diagnose.application_settings import no_effect
from .._git.snapshot import Snapshot
from .._model import application
from .._model.errors import LabError
from .._model.findings import FieldPath, Finding, Location, Note, Stage, Statement
from .._model.objects import Object, dig
from .._util import documents, helm_keys
from .._util.helm_keys import Key

_MAX_RENDERS = 10

# From a source and Argo CD's SHA for it to that commit, if it is one of a local repo.
SnapshotOf = Callable[[Object, str | None], Snapshot | None]
# From the app's sources to their manifests, or a LabError.
Render = Callable[[list[Object]], list[Object]]


@dataclass(frozen=True)
class _Suspect:
    """A value that the chart neither defines nor mentions."""

    key: Key
    siblings: list[str]  # what the chart does define there
    location: Location | None  # in a values file


def unused_overrides(
    app: Object, name: str, snapshot_of: SnapshotOf, render: Render | None
) -> Iterator[Statement]:
    """`name` is the one in the app's own .argocd-source file."""
    if not application.is_rendered(app):
        return
    for index, source in enumerate(application.sources(app["spec"])):
        field = application.source_field(app["spec"], index)
        has_overrides = "path" in source and source.keys() & {"helm", "kustomize"}
        if not (has_overrides and (snapshot := _snapshot(snapshot_of, app, source))):
            continue
        replaced = list(_replaced_by_source_files(snapshot, source, name, field))
        yield from replaced
        if not render or replaced:
            continue
        with suppress(LabError):  # a copy that does not render proves nothing
            if suspects := _suspects(snapshot_of, app, snapshot, source):
                has_dependencies = bool(_load(snapshot, source, "Chart.yaml").get("dependencies"))
                unread = _unread(render, app, index, suspects)
                yield from (_about(suspect, field, has_dependencies) for suspect in unread)
            if dig(source, "kustomize", "patches"):
                yield from _idle_patches(render, app, index)


def _snapshot(snapshot_of: SnapshotOf, app: Object, source: Object) -> Snapshot | None:
    index = application.sources(app["spec"]).index(source)
    with suppress(LabError):  # Argo CD has read it by some name that git does not know
        return snapshot_of(source, application.compared_revision(app, index))
    return None


def _load(snapshot: Snapshot, source: Object, name: str) -> Object:
    with suppress(LabError):
        return documents.first_map(snapshot.read(f"{source['path']}/{name}") or b"", name)
    return {}


def _replaced_by_source_files(
    snapshot: Snapshot, source: Object, name: str, field: FieldPath
) -> Iterator[Finding]:
    for file in (".argocd-source.yaml", f".argocd-source-{name}.yaml"):
        content = _load(snapshot, source, file)
        for tool in ("helm", "kustomize"):
            for option, own in dig(source, tool, default={}).items():
                stronger = dig(content, tool, option)
                if own and stronger is not None and stronger != own and not isinstance(own, dict):
                    yield no_effect(
                        (*field, tool, option),
                        f"{tool}.{option} has no effect: {source['path']}/{file} replaces "
                        "it whole.",
                        f"Make the change in {file}, or remove {option} there.",
                    )


def _set_keys(
    snapshot_of: SnapshotOf, app: Object, source: Object
) -> Iterator[tuple[Key, str | None, dict[FieldPath, int]]]:
    """Yield each key that the app sets, with its values file and that file's lines."""
    helm = source.get("helm") or {}
    names = [entry.get("name", "") for entry in helm.get("parameters") or []]
    inline = helm.get("valuesObject") or documents.first_map(helm.get("values") or "", "values")
    keys = [helm_keys.parse(name) for name in names if helm_keys.is_key(name)]
    yield from ((key, None, {}) for key in keys + helm_keys.leaves(inline))
    for holder, path in application.value_files(app["spec"], source):
        snapshot = _snapshot(snapshot_of, app, holder)
        for document in documents.documents((snapshot and snapshot.read(path)) or b"", path):
            yield from ((key, path, document.lines) for key in helm_keys.leaves(document.data))


def _suspects(
    snapshot_of: SnapshotOf, app: Object, snapshot: Snapshot, source: Object
) -> list[_Suspect]:
    dependencies = _load(snapshot, source, "Chart.yaml").get("dependencies") or []
    foreign = {
        "global",
        "tags",
        *(dependency.get("alias") or dependency.get("name") for dependency in dependencies),
    }
    defaults = _load(snapshot, source, "values.yaml")
    chart = [
        f"{source['path']}/{name}"
        for name in (
            "templates",
            "charts",
            "Chart.yaml",
            "values.yaml",
            "values.schema.json",
            "files",
        )
    ]
    suspects: dict[Key, _Suspect | None] = {}
    for key, file, lines in _set_keys(snapshot_of, app, source):
        unknown, siblings = _first_unknown(defaults, key)
        if not unknown or key[0] in foreign or unknown in suspects:
            continue
        location = Location(file, lines.get(unknown)) if file else None
        is_mentioned = snapshot.mentions(str(unknown[-1]), *chart)
        suspects[unknown] = None if is_mentioned else _Suspect(unknown, siblings, location)
    return [suspect for suspect in suspects.values() if suspect]


def _first_unknown(defaults: Object, key: Key) -> tuple[Key, list[str]]:
    """Return the key up to its first step that the defaults lack, and what they have there."""
    known: Any = defaults
    for depth, step in enumerate(key):
        if not isinstance(known, dict) or (depth and not known):
            break  # a free-form value
        if step not in known:
            return key[: depth + 1], list(known)
        known = known[step]
    return (), []


def _unread(render: Render, app: Object, index: int, suspects: list[_Suspect]) -> list[_Suspect]:
    sources = deepcopy(application.sources(app["spec"]))
    before, helm = render(sources), sources[index]["helm"]
    parameters = helm.get("parameters") or []

    def changes_nothing(group: list[_Suspect]) -> bool:
        names = [helm_keys.spell(suspect.key) for suspect in group]
        below = tuple(name + step for name in names for step in ".[")
        others = [entry for entry in parameters if not f"{entry.get('name')}.".startswith(below)]
        markers = [{"name": name, "value": "argocd-lab-marker"} for name in names]
        helm["parameters"] = others + markers
        return _gives(render, sources, before)

    # A whole map may be copied into a Secret, where a change would not show.
    has_secret = any(obj["kind"] == "Secret" for obj in before)
    suspects = [suspect for suspect in suspects if len(suspect.key) == 1 or not has_secret]
    if len(suspects) > 1 and changes_nothing(suspects):
        return suspects
    return [suspect for suspect in suspects[:_MAX_RENDERS] if changes_nothing([suspect])]


def _gives(render: Render, sources: list[Object], expected: list[Object]) -> bool:
    try:
        return render(sources) == expected
    except LabError:
        return False


def _about(unread: _Suspect, field: FieldPath, has_dependencies: bool) -> Statement:
    close = get_close_matches(
        str(unread.key[-1]), unread.siblings, 1, 0.8 if unread.location else 0.6
    )
    message = (
        f"The Helm value {helm_keys.spell(unread.key)} has no effect: the chart never reads it."
    )
    # A values file may serve other charts too, and a library chart may read a key in some cases.
    if not close and (unread.location or has_dependencies):
        return Note(None, message, unread.location)
    fix = (
        f"Did you mean {helm_keys.spell((*unread.key[:-1], close[0]))}?"
        if close
        else "Correct its name, or remove it."
    )
    return Finding(
        Stage.OVERRIDE,
        None,
        message,
        fix,
        (*field, "helm", "valuesObject", *unread.key),
        unread.location,
    )


def _idle_patches(render: Render, app: Object, index: int) -> Iterator[Finding]:
    sources = deepcopy(application.sources(app["spec"]))
    whole, kustomize = render(sources), sources[index]["kustomize"]
    patches = kustomize["patches"]
    for number, patch in enumerate(patches[:_MAX_RENDERS]):
        kustomize["patches"] = patches[:number] + patches[number + 1 :]
        # Argo CD hides a Secret's data, so a patch of that would seem to change nothing.
        if "Secret" not in str(patch) and _gives(render, sources, whole):
            yield no_effect(
                (*application.source_field(app["spec"], index), "kustomize", "patches", number),
                f"kustomize.patches[{number}] changes nothing in the render.",
                "Correct its target, or remove it.",
            )
