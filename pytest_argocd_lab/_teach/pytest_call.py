"""Calling pytest on lessons."""

import os
from collections.abc import Sequence
from pathlib import Path

from .lesson_files import Lessons


def files_for(lessons: Lessons, given: Sequence[str]) -> list[str]:
    """Return the lessons' files, unless the user's own arguments name some."""
    paths = (Path(word.partition("::")[0]) for word in given if not word.startswith("-"))
    if any(path.suffix in (".py", ".md") and path.is_file() for path in paths):
        return []
    return list(map(str, lessons.files))


def options_for(lessons: Lessons) -> list[str]:
    """The built-in lessons take none of the settings of the project around the user."""
    if not lessons.is_built_in:
        return []
    return [
        f"--rootdir={lessons.root}",
        f"--confcutdir={lessons.root}",
        f"--config-file={os.devnull}",
        "--override-ini=timeout=600",
        "--strict-markers",
    ]
