"""Finding lessons: the pages and modules of a project, and those that come with the package."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

FIRST_LINE = "<!-- argocd-lab lesson -->"
_USES_THE_LAB = re.compile(rb"def \w+\([^)]*\blab\b")
_NOT_ITS_OWN = (".git", "pyvenv.cfg", "pyproject.toml", "pytest.ini", "package.json")
_DEEPEST, _MOST_FOLDERS = 5, 2000


@dataclass(frozen=True)
class Lessons:
    root: Path
    files: tuple[Path, ...]  # pages and modules
    is_built_in: bool


def content_root() -> Path:
    """A wheel carries the lessons and their content, and a checkout has them beside the package."""
    package = Path(__file__).parents[1]
    return package / "_lessons" if (package / "_lessons").is_dir() else package.parent


def built_in() -> Lessons:
    root = content_root()
    pages = [*sorted(root.glob("docs/lessons/*.md")), root / "docs" / "walkthrough.md"]
    return Lessons(root, (*sorted(root.glob("tests/lessons/test_*.py")), *pages), True)


def of_the_project(folder: Path) -> Lessons | None:
    """Return the lessons in and below a folder, unless those are the built-in ones."""
    if folder.resolve().is_relative_to(content_root().resolve()):
        return None
    files = tuple(path for path in _files_below(folder) if is_a_page(path) or _is_a_module(path))
    return Lessons(folder, files, False) if files else None


def is_a_page(path: Path) -> bool:
    if path.suffix.lower() not in (".md", ".markdown"):
        return False
    with suppress(OSError), path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.readline(200).strip() == FIRST_LINE
    return False


def lesson_of(path: Path) -> str:
    """Return the lesson that a page or a module belongs to. It is also a marker."""
    stem = path.stem.lower()
    stem = path.parent.name.lower() if stem in ("readme", "index") else stem
    return re.sub(r"\W+", "_", stem.removeprefix("test_")).strip("_") or "lesson"


def _is_a_module(path: Path) -> bool:
    with suppress(OSError):
        return path.match("test_*.py") and bool(_USES_THE_LAB.search(path.read_bytes()))
    return False


def _files_below(top: Path) -> Iterator[Path]:
    """A home folder holds many projects, so this stays out of those, and gives up early."""
    for number, (parent, folders, names) in enumerate(os.walk(top)):
        here = Path(parent)
        if number > _MOST_FOLDERS:
            return
        if here != top and not {*folders, *names}.isdisjoint(_NOT_ITS_OWN):
            folders.clear()
            continue
        is_deep = len(here.relative_to(top).parts) >= _DEEPEST
        folders[:] = [] if is_deep else sorted(name for name in folders if name[0] != ".")
        yield from (here / name for name in sorted(names))
