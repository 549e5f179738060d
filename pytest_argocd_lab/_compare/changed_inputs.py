"""Whether a change has edited what an app renders from, in more than comments and layout."""

import re

from .._model import application
from .._model.objects import Object
from .._model.pipeline import Rendered
from .._repo.source_files import SUFFIXES, folder_of
from .side import Side

_COMMENT = re.compile(r"\{\{-?\s*/\*.*?\*/\s*-?\}\}|^[ \t]*#[^\n{]*$", re.DOTALL | re.MULTILINE)
_OF_A_CHART = re.compile(
    r"(^|/)(templates/|crds/|\.argocd-source|(values|Chart)\.(yaml|lock)$)|\.tgz$"
)


def have_changed(old: Rendered, before: Side, new: Rendered, after: Side) -> bool:
    if application.sources_of(old.app.manifest) != application.sources_of(new.app.manifest):
        return True
    names = _read_among(_files(old, before), old, before) | _read_among(
        _files(new, after), new, after
    )
    return any(_meaning(before, name) != _meaning(after, name) for name in names)


def _files(rendered: Rendered, side: Side) -> set[str]:
    manifest = rendered.app.manifest
    if (known := side.inputs.of(manifest).files) is not None:
        return set(known)
    names: set[str] = set()
    for source in application.sources_of(manifest):
        names.update(side.files.below(folder_of(source)) if "path" in source else ())
        names.update(path for _, path in application.value_files(manifest["spec"], source))
    return names


def _read_among(names: set[str], rendered: Rendered, side: Side) -> set[str]:
    """Leave out what lies in a chart's folder for other apps and for people."""
    spec, sources = rendered.app.manifest["spec"], application.sources_of(rendered.app.manifest)
    are_charts = all(side.files.tool(source) == "helm" for source in sources if source.get("path"))
    if not are_charts or any(".Files" in side.files.text(name) for name in names):
        return {name for name in names if not name.endswith(".md")}
    named = {path for source in sources for _, path in application.value_files(spec, source)}
    has_others = re.search(
        r"fileParameters|[*$?]", " ".join([*named, *map(_helm_options, sources)])
    )
    return {name for name in names if has_others or name in named or _OF_A_CHART.search(name)}


def _helm_options(source: Object) -> str:
    return " ".join(source.get("helm") or ())


def _meaning(side: Side, name: str) -> object:
    if name not in side.files:
        return None
    is_data = name.endswith(SUFFIXES) and "templates/" not in name
    if is_data and (objects := side.files.objects(name)):
        return [declared.manifest for declared in objects]
    return _COMMENT.sub("", side.files.text(name)).split() or side.files.content(name).strip()
