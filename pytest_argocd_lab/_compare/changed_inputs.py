"""Whether a change has edited what an app renders from, in more than comments and layout."""

import re

from .._model import application
from .._model.pipeline import Rendered
from .._repo.source_files import SUFFIXES, folder_of
from .side import Side

_COMMENT = re.compile(r"\{\{-?\s*/\*.*?\*/\s*-?\}\}|^[ \t]*#[^\n{]*$", re.DOTALL | re.MULTILINE)


def have_changed(old: Rendered, before: Side, new: Rendered, after: Side) -> bool:
    if application.sources_of(old.app.manifest) != application.sources_of(new.app.manifest):
        return True
    names = {name for name in _files(old, before) | _files(new, after) if not name.endswith(".md")}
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


def _meaning(side: Side, name: str) -> object:
    if name not in side.files:
        return None
    is_data = name.endswith(SUFFIXES) and "templates/" not in name
    if is_data and (objects := side.files.objects(name)):
        return [declared.manifest for declared in objects]
    return _COMMENT.sub("", side.files.text(name)).split() or side.files.content(name).strip()
