"""Which files of a tree a source reads."""

import posixpath
import re
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any

from .._model.errors import LabError
from .._model.objects import Object, dig
from .._model.pipeline import Blob, Declared, Tree
from .._util import documents

SUFFIXES = (".yaml", ".yml", ".json")
KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")
_INCLUDES = ("resources", "bases", "components")
# Several steps read each file, and both sides of a change have mostly the same files.
_small_files: dict[Blob | None, bytes] = {}


class Files:
    def __init__(self, tree: Tree) -> None:
        self._tree, self._names = tree, sorted(tree.files)
        self._known = set(tree.files)
        self._absent_submodules = tree.absent_submodules
        self._objects: dict[str, list[Declared]] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._known

    def below(self, folder: str) -> list[str]:
        return self.starting_with("" if folder == "." else f"{folder}/")

    def starting_with(self, prefix: str) -> list[str]:
        first, last = (bisect_left(self._names, prefix + end) for end in ("", "\U0010ffff"))
        return self._names[first:last]

    def content(self, name: str) -> bytes:
        """Return a file's content. It is empty for a link, and for what cannot be read."""
        blob = self._tree.blobs.get(name)
        if blob in _small_files:
            return _small_files[blob]
        path = f"{self._tree.root}/{name}"
        with suppress(LabError):
            content = b"" if self._tree.is_link(name) else documents.read(path)
            if blob and len(content) < 16_384 and len(_small_files) < 20_000:
                _small_files[blob] = content
            return content
        return b""

    def text(self, name: str) -> str:
        with suppress(LabError):
            return documents.decode(self.content(name), name)
        return ""

    def mentions(self, text: str) -> bool:
        return any(text in self.text(name) for name in self._names)

    def objects(self, name: str) -> list[Declared]:
        """Return the maps that a file holds, or none if it cannot be parsed."""
        if name not in self._objects:
            parsed = []
            with suppress(LabError):
                parsed = list(documents.unpacked(documents_in(self.text(name), name)))
            maps = (document for document in parsed if isinstance(document.data, dict))
            self._objects[name] = [
                Declared(document.data, name, document.lines) for document in maps
            ]
        return self._objects[name]

    def tool(self, source: Object) -> str:
        """Return what renders a source: helm, kustomize, plugin or directory."""
        if named := next(
            (t for t in ("plugin", "helm", "kustomize", "directory") if t in source), None
        ):
            return named
        if join(folder_of(source), "Chart.yaml") in self:
            return "helm"
        return "kustomize" if self.kustomization(folder_of(source)) else "directory"

    def kustomization(self, folder: str) -> str | None:
        return next(
            (name for file_name in KUSTOMIZATIONS if (name := join(folder, file_name)) in self),
            None,
        )

    def manifest_files(self, source: Object) -> list[str]:
        """Return the files whose objects, or templates of objects, a source renders."""
        folder, tool = folder_of(source), self.tool(source)
        if tool == "kustomize":
            return list(self.included_by(folder))
        names = [name for name in self.below(folder) if name.lower().endswith(SUFFIXES)]
        if tool == "helm":
            return [name for name in names if {"templates", "crds"} & {*name.split("/")}]
        is_deep = tool == "plugin" or dig(source, "directory", "recurse")
        names = [name for name in names if is_deep or (posixpath.dirname(name) or ".") == folder]
        return [name for name in names if _is_included(posixpath.relpath(name, folder), source)]

    def absent_submodules(self, source: Object) -> list[str]:
        """Return the submodules that a source reads, and that are not checked out."""
        folder = folder_of(source)
        is_deep = self.tool(source) != "directory" or dig(source, "directory", "recurse")
        return [
            name
            for name in self._absent_submodules
            if is_within(folder, name) or (is_deep and is_within(name, folder))
        ]

    def included_by(self, folder: str, seen: set[str] | None = None) -> Iterator[str]:
        """Yield the kustomization of a folder, and all files that it includes."""
        seen = set() if seen is None else seen
        if folder in seen or not (file := self.kustomization(folder)):
            return
        seen.add(folder)
        yield file
        for path in self.named_by(file, *_INCLUDES):
            yield from [path] if path in self else self.included_by(path, seen)

    def named_by(self, kustomization: str, *keys: str) -> list[str]:
        """Return the paths that a kustomization lists under these keys."""
        entries: list[Any] = []
        for declared in self.objects(kustomization):
            lists = (declared.manifest.get(key) for key in keys)
            entries += [entry for listed in lists if isinstance(listed, list) for entry in listed]
        paths = [entry.get("path") if isinstance(entry, dict) else entry for entry in entries]
        return [join(posixpath.dirname(kustomization), p) for p in paths if isinstance(p, str)]


def forget_contents() -> None:
    """Empty the cache of files, which may hold one that was saved while it was being read."""
    _small_files.clear()


@lru_cache(maxsize=20_000)
def documents_in(text: str, origin: str) -> list[documents.Document]:
    """Parses a file once, though several steps and both sides of a change read it."""
    return documents.documents(text, origin)


def is_within(name: str, folder: str) -> bool:
    return folder == "." or f"{name}/".startswith(f"{folder}/")


def _is_included(path: str, source: Object) -> bool:
    include, exclude = (dig(source, "directory", key) for key in ("include", "exclude"))
    return (not include or _matches(path, str(include))) and not _matches(path, str(exclude or ""))


def _matches(path: str, glob: str) -> bool:
    if not (choice := re.search(r"\{([^{}]*)\}", glob)):
        return fnmatchcase(path, glob)
    head, tail = glob[: choice.start()], glob[choice.end() :]
    return any(_matches(path, head + alternative + tail) for alternative in choice[1].split(","))


def folder_of(source: Object) -> str:
    return join(".", str(source.get("path") or "."))


def join(folder: str, path: str) -> str:
    return posixpath.normpath(posixpath.join(folder, path)).lstrip("/") or "."
