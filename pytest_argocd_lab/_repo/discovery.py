"""Finding Argo CD's own objects in the user's files. What may hide one is named."""

import os
import posixpath
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from difflib import get_close_matches
from fnmatch import fnmatchcase
from itertools import compress
from pathlib import Path
from typing import Any
from unicodedata import normalize

from .._model.application import is_app_or_set, is_argo, sources
from .._model.config import is_repository_secret
from .._model.errors import LabError
from .._model.findings import Location
from .._model.objects import Object, dig
from .._model.pipeline import Bootstrap, Declared, Skipped, Tree
from .._util import documents
from .._util.git import repository_around
from .._util.written_files import is_as_written
from . import settings_files
from .argocd_objects import (
    applications_among,
    is_a_form,
    is_cluster_secret,
    shape_problem,
    with_advice_on_a_form,
)
from .source_files import KUSTOMIZATIONS, SUFFIXES, Files, documents_in, is_within, join

_PATCHES = ("patches", "patchesStrategicMerge", "patchesJson6902", "transformers", "replacements")
_MAKES_AN_APP = re.compile(r"""\bkind"?: *["']?Application(Set)?\b""")
_OTHER_VALUES = re.compile(r"(values[-_./].+|[^/]+[-_./]values)\.ya?ml")
PLACEHOLDER = re.compile(r"\{\{|\{%|\$\{(?!ARGOCD_)\w+\}|<[A-Za-z][\w -]*>")


def sort_out(tree: Tree, files: Files, scope: Collection[str], named: Collection[str]) -> Tree:
    """Return the tree with its charts and overlays in place of the files that they are made of.

    `scope` has the files of the paths that are checked, and `named` those named one by one.
    """
    kustomizations = [name for name in scope if posixpath.basename(name) in KUSTOMIZATIONS]
    included = {
        kustomization: list(files.included_by(posixpath.dirname(kustomization) or "."))
        for kustomization in kustomizations
    }
    patches = {
        path: kustomization
        for kustomization in kustomizations
        for path in files.named_by(kustomization, *_PATCHES)
    }
    inner = {name for names in included.values() for name in names[1:]}
    overlays = [
        Bootstrap(posixpath.dirname(item) or ".", item, raw)
        for item, included_files in included.items()
        if item not in inner
        and not any(part.manifest.get("kind") == "Component" for part in files.objects(item))
        and (raw := tuple(o for name in included_files for o in _apps_in(files, name)))
    ]
    completed = {declared.file for overlay in overlays for declared in overlay.raw} - {*named}
    objects, skipped = (
        [],
        [skipped for skipped in tree.skipped if skipped.location.file not in patches],
    )
    for declared in tree.objects:
        is_app = is_app_or_set(declared.manifest) and declared.file not in named
        if declared.file in patches and declared.file not in named:
            reason = f"This file is a patch of {patches[declared.file]}."
            skipped += (
                [Skipped(declared.location(), reason, may_hide_an_app=False)] if is_app else []
            )
        elif (
            is_app
            and (placeholder := _placeholder(declared.manifest))
            and declared.file not in completed
        ):
            reason = f"This file is a template: it holds {placeholder}."
            skipped.append(Skipped(declared.location(), reason, may_hide_an_app=False))
        elif not (is_app and declared.file in completed):
            objects.append(declared)
    skipped += [
        Skipped(
            Location(skipped.location.file),
            f"This file is a patch of {patches[skipped.location.file]}.",
            False,
        )
        for skipped in tree.skipped
        if skipped.location.file in patches
    ]
    bootstraps = (*overlays, *_charts(files, scope))
    return replace(tree, objects=tuple(objects), bootstraps=bootstraps, skipped=tuple(skipped))


def _apps_in(files: Files, name: str) -> list[Declared]:
    if "Application" not in files.text(name):
        return []
    return [declared for declared in files.objects(name) if is_app_or_set(declared.manifest)]


def _charts(files: Files, scope: Collection[str]) -> list[Bootstrap]:
    charts = {
        posixpath.dirname(name) or ".": name
        for name in scope
        if posixpath.basename(name) == "Chart.yaml"
    }

    def is_subchart(folder: str) -> bool:
        parent, last = posixpath.split(posixpath.dirname(folder))
        return last == "charts" and (parent or ".") in charts

    def other_values(folder: str) -> tuple[str, ...]:
        in_scope = (name for name in files.below(folder) if name in scope)
        return tuple(n for n in in_scope if _OTHER_VALUES.fullmatch(posixpath.relpath(n, folder)))

    def makes_an_app(folder: str) -> bool:
        names = [name for name in files.below(folder) if "templates" in name.split("/")]
        texts = map(files.text, [*names, join(folder, "values.yaml")])
        has_template = any(_MAKES_AN_APP.search(t) and "argoproj.io/v1alpha1" in t for t in texts)
        return has_template or "argocd-apps" in files.text(charts[folder])

    return [
        Bootstrap(folder, file, other_values=other_values(folder))
        for folder, file in charts.items()
        if not is_subchart(folder) and makes_an_app(folder)
    ]


def _placeholder(obj: Object) -> str | None:
    """Return a field that some other tool has yet to fill in. A set's template may have those."""
    fields = [dig(obj, "metadata", "name")]
    if obj["kind"] == "Application":
        fields += dig(obj, "spec", "destination", default={}).values()
        keys = ("repoURL", "path", "targetRevision")
        fields += [source.get(key) for source in sources(obj["spec"]) for key in keys]
    return next(
        (text for text in fields if isinstance(text, str) and PLACEHOLDER.search(text)), None
    )


KINDS = ("Application", "ApplicationSet", "AppProject")
_MAY_BE_ABOUT_ARGO_CD = re.compile(r"AppProject|secret-type")
_MAY_HOLD_AN_OBJECT = re.compile(rb"kind|destination|argo|\0", re.I)
_DECLARES_AN_APP = re.compile(r"^kind: Application", re.MULTILINE)
# Only a file that cannot be parsed is judged by its text.
_MENTIONS_AN_APP = re.compile(r"argoproj\.io/v1alpha1|kind\W+Application", re.I)


def discover(tree: Tree, paths: Sequence[Path], exclude: Sequence[str] = ()) -> Tree:
    """Return the tree with what these files and folders hold.

    A fault in a file that was named is raised. One below a folder is listed, and the rest goes on.
    """
    named = {name_in(tree, path): path for path in paths if not path.is_dir()}
    for name in (name for name, path in named.items() if _leaves(path, tree.root)):
        raise LabError(f"{name} is a link that leaves the repo. Name its target instead.")
    below = dict(pair for path in paths if path.is_dir() for pair in _files_below(tree, path))
    scope = {name: file for name, file in below.items() if not _is_excluded(name, exclude)}
    files = Files(tree)
    found: list[Declared | Skipped] = []
    for name, file in (named | scope).items():
        content = files.content(name) if name in files else b""
        has_no_object = content and name not in named and not _MAY_HOLD_AN_OBJECT.search(content)
        if has_no_object or posixpath.basename(name) == "Kustomization":
            continue
        in_the_file = _read(name, Path(file), is_named=name in named)
        if name in named and (
            faults := [entry for entry in in_the_file if isinstance(entry, Skipped)]
        ):
            raise LabError(f"{faults[0].location}: {faults[0].reason}")
        found += map(_with_advice_on_forms, in_the_file)
    found += _absent_submodules(tree, paths, exclude)
    is_readable = (name.lower().endswith((*SUFFIXES, "kustomization")) for name in tree.files)
    manifests = [
        name for name in compress(tree.files, is_readable) if not _is_excluded(name, exclude)
    ]
    tree = replace(
        tree,
        settings=settings_files.readings(files, manifests),
        objects=tuple(entry for entry in found if isinstance(entry, Declared)),
        skipped=tuple(entry for entry in found if isinstance(entry, Skipped)),
        elsewhere=tuple(_about_argo_cd(tree, files, exclude)),
    )
    return sort_out(tree, files, [name for name in scope if name in files], named)


def discover_earlier(
    earlier: Tree, tree: Tree, paths: Sequence[Path], exclude: Sequence[str]
) -> Tree:
    """Return an earlier tree with what the same paths held there.

    A file outside the repo has no history, and is taken as it is now.
    """
    usable = []
    for path in (earlier.root / name_in(tree, path / "_").removesuffix("_") for path in paths):
        with suppress(LabError):  # it was not there yet, or the change is what fixes it
            if path.is_relative_to(earlier.root) and (path.is_dir() or discover(earlier, [path])):
                usable.append(path)
    found = discover(earlier, usable, exclude)
    outside = [declared for declared in tree.objects if Path(declared.file).is_absolute()]
    return replace(found, objects=(*found.objects, *outside))


def has_apps(tree: Tree) -> bool:
    return bool(tree.bootstraps) or any(
        is_app_or_set(declared.manifest) for declared in tree.objects
    )


def refuse_for_lack_of_apps(tree: Tree, paths: Sequence[Path]) -> None:
    if any(skipped.may_hide_an_app for skipped in tree.skipped) or (
        tree.skipped and not tree.objects
    ):
        raise LabError(
            "\n".join(f"{skipped.location}: {skipped.reason}" for skipped in tree.skipped)
        )
    applications_among([declared.manifest for declared in tree.objects], ", ".join(map(str, paths)))


def read_manifests(paths: Sequence[Path]) -> list[Object]:
    """Return every Kubernetes object of these files and folders."""
    objects = []
    for path in paths:
        below = _walk(path, repository_around(path.resolve()))
        files = [Path(file) for _, file in below] if path.is_dir() else [path]
        in_the_files = [
            obj for file in files for obj in documents.manifests(documents.read(file), str(file))
        ]
        if not in_the_files:
            raise LabError(f"{path} holds no Kubernetes object to apply. Each needs a `kind`.")
        objects += in_the_files
    return objects


def name_in(tree: Tree, file: Path) -> str:
    """Return a file's name in the tree or, for a file outside it, its absolute path."""
    real = file.absolute().parent.resolve() / file.name
    return real.relative_to(tree.root).as_posix() if real.is_relative_to(tree.root) else str(real)


def _absent_submodules(
    tree: Tree, paths: Sequence[Path], exclude: Sequence[str]
) -> Iterator[Skipped]:
    folders = [name_in(tree, path / "_")[:-2] or "." for path in paths if path.is_dir()]
    reason = (
        "This submodule is not checked out, and may hold apps. Run `git submodule update --init`, "
        "or add it to `exclude` in argocd-lab.toml."
    )
    for name in tree.absent_submodules:
        if any(is_within(name, folder) for folder in folders) and not _is_excluded(name, exclude):
            yield Skipped(Location(name), reason)


def _read(name: str, file: Path, is_named: bool) -> list[Declared | Skipped]:
    try:
        content = documents.read(file)
        if not (is_named or _MAY_HOLD_AN_OBJECT.search(content)):
            return []
        origin = str(file) if is_named else name
        text = documents.decode(content, origin)
        if not is_named and is_as_written(name, text):
            reason = "This file is the output of `argocd-lab render`, so its apps are copies."
            return [Skipped(Location(name), reason, False)] if _DECLARES_AN_APP.search(text) else []
        parsed = documents_in(text, origin)
    except LabError as error:
        if is_named:
            raise
        is_large = isinstance(error, documents.TooLarge)
        may_hide = _mentions_an_app(file)
        if may_hide and not is_large and _is_a_template(file):
            return [
                Skipped(
                    Location(name),
                    "This file is a template, and is not YAML until it is rendered.",
                    False,
                )
            ]
        return [Skipped(Location(name), str(error), may_hide)] if may_hide or is_large else []
    found: list[Declared | Skipped] = []
    for document in documents.unpacked(parsed):
        declared = Declared(document.data, name, document.lines)
        if problem := _why_no_application(document.data):
            found.append(Skipped(declared.location(), problem))
        elif isinstance(document.data, dict) and "kind" in document.data:
            found.append(declared)
    return found


def _with_advice_on_forms(entry: Declared | Skipped) -> Declared | Skipped:
    if isinstance(entry, Skipped) and entry.may_hide_an_app and is_a_form(entry.location.file):
        return replace(entry, reason=with_advice_on_a_form(entry.reason, entry.location.file))
    return entry


def _why_no_application(data: Any) -> str | None:
    """Says what keeps something that is nearly an Application, or a set, from being one."""
    if isinstance(data, list) and any(isinstance(item, dict) and _is_meant(item) for item in data):
        return (
            "Kubernetes does not read a bare list. Use `kind: List` with `items`, or one YAML "
            "document for each object."
        )
    if not isinstance(data, dict) or not _is_meant(data):
        return None
    for key in ("apiVersion", "kind"):
        if key not in data:
            spelt = next((name for name in data if name.lower() == key.lower()), None)
            return f"Write {key}, not {spelt}." if spelt else f"The manifest lacks its {key}."
    if data["kind"] not in KINDS:
        meant = get_close_matches(normalize("NFKC", str(data["kind"])).title(), KINDS, 1, 0)[0]
        return f"Argo CD has no kind {data['kind']}. Did you mean {meant}?"
    if data["apiVersion"] != "argoproj.io/v1alpha1":
        return f"Its apiVersion is {data['apiVersion']}, and has to be argoproj.io/v1alpha1."
    if data["kind"] != "Application" and not (
        isinstance(dig(data, "metadata", "name"), str)
        and isinstance(dig(data, "spec", default={}), dict)
    ):
        return f"This {data['kind']} needs a text as its metadata.name, and a map as its spec."
    if is_argo(data, "Application") and (problem := shape_problem(data)):
        return f"In this Application, {problem}."
    return None


def _is_meant(data: Object) -> bool:
    """Whether two of these say that it is Argo CD's: its kind, its group and its spec."""
    if data.get("apiVersion") == "argoproj.io/v1alpha1" and data.get("kind") in KINDS:
        return True
    lower = {key.lower(): value for key, value in data.items()}
    group = str(lower.get("apiversion")).lower().partition("/")[0]
    spec = dig(lower, "spec", default={})
    signs = [
        get_close_matches(
            str(lower.get("kind")).lower(), [kind.lower() for kind in KINDS], 1, 0.85
        ),
        get_close_matches(group, ["argoproj.io", "argocd.argoproj.io"], 1, 0.75),
        isinstance(spec, dict) and "destination" in spec and spec.keys() & {"source", "sources"},
    ]
    return sum(map(bool, signs)) >= 2


def _is_a_template(file: Path) -> bool:
    """Whether it is YAML once some other tool has filled it in.

    In a set, {{ without quotes is a fault.
    """
    text = file.read_text(encoding="latin-1")
    if "ApplicationSet" in text and not re.search(r"\.Values\b|\{%|cookiecutter", text):
        return False
    filled = re.sub(r"\{\{.*?\}\}|\{%.*?%\}", "\0", text)
    filled = re.sub(r"^[ \0]+$", "", filled, flags=re.M).replace("\0", "x")
    with suppress(LabError):
        return filled != text and bool(documents.documents(filled.encode("latin-1"), file.name))
    return False


def _about_argo_cd(tree: Tree, files: Files, exclude: Sequence[str]) -> Iterator[Declared]:
    """Yield the projects, cluster Secrets and repository Secrets of the whole repo."""
    for declared in objects_in_files_with(_MAY_BE_ABOUT_ARGO_CD, tree, files, exclude):
        obj = declared.manifest
        if is_argo(obj, "AppProject") or is_cluster_secret(obj) or is_repository_secret(obj):
            yield declared


def objects_in_files_with(
    words: re.Pattern[str], tree: Tree, files: Files, exclude: Sequence[str]
) -> Iterator[Declared]:
    """Yield the objects of each file in the whole repo that has these words and is no template."""
    for name in tree.files:
        is_manifest = name.lower().endswith(SUFFIXES) and not _is_excluded(name, exclude)
        text = files.text(name) if is_manifest else ""
        if words.search(text) and not is_as_written(name, text):
            yield from files.objects(name) if "{{ ." not in text or "templates/" not in name else ()


def _is_excluded(name: str, exclude: Sequence[str]) -> bool:
    if not exclude:
        return False
    patterns = [pattern.removeprefix("./").rstrip("/") for pattern in exclude]
    patterns += [pattern.removeprefix("**/") for pattern in patterns]
    return any(
        fnmatchcase(name, pattern) or fnmatchcase(name, f"{pattern}/*") for pattern in patterns
    )


def _mentions_an_app(file: Path) -> bool:
    try:
        with file.open(encoding="latin-1") as lines:
            return any(_MENTIONS_AN_APP.search(line.replace("\0", "")) for line in lines)
    except OSError:
        return True


def _files_below(tree: Tree, folder: Path) -> list[tuple[str, str]]:
    """Return the name and path of a folder's manifests. In the repo, it has only those of Git."""
    prefix = name_in(tree, folder / "_").removesuffix("_")
    in_git = {name for name in tree.files if name.startswith(prefix)}
    around_the_repo = tree.root.is_relative_to(folder.resolve()) and prefix != ""
    named = (
        (name_in(tree, Path(path)) if around_the_repo else prefix + below, path)
        for below, path in _walk(folder, tree.root)
    )
    return [(name, path) for name, path in named if name in in_git or not in_git]


def _walk(folder: Path | str, root: Path | None, prefix: str = "") -> Iterator[tuple[str, str]]:
    """Yield each manifest's name below the folder, and its path.

    A link that leaves the repo at `root` is left out, since it could name any file of the user's.
    """
    entries = []
    with suppress(OSError):
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    for entry in entries:
        is_a_manifest = entry.name.lower().endswith(SUFFIXES) or entry.name == "Kustomization"
        if is_a_manifest and _is_a_usable_file(entry, root):
            yield prefix + entry.name, entry.path
    is_a_chart = any(entry.name == "Chart.yaml" for entry in entries)
    passed_over = (".git", "templates") if is_a_chart else (".git",)
    for entry in entries:
        if entry.is_dir(follow_symlinks=False) and entry.name not in passed_over:
            yield from _walk(entry.path, root, f"{prefix}{entry.name}/")


def _is_a_usable_file(entry: os.DirEntry[str], root: Path | None) -> bool:
    if entry.is_symlink():
        return Path(entry).is_file() and not _leaves(Path(entry), root)
    return entry.is_file()


def _leaves(file: Path, root: Path | None) -> bool:
    if not (root and file.is_symlink() and file.parent.resolve().is_relative_to(root)):
        return False
    return not file.resolve().is_relative_to(root)
