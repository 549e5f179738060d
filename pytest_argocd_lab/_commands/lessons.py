"""`argocd-lab lessons`."""

import os
from argparse import Namespace
from pathlib import Path

from .._tools.cache import cache_root


def content_root() -> Path:
    """A wheel carries the lessons and their content, and a checkout has them beside the package."""
    package = Path(__file__).parents[1]
    return package / "_lessons" if (package / "_lessons").is_dir() else package.parent


def lessons(arguments: Namespace) -> int:
    import pytest

    root = content_root()
    own = [
        str(root / "tests" / "lessons"),
        f"--rootdir={root}",
        f"--confcutdir={root}",
        f"--config-file={os.devnull}",
        f"--override-ini=cache_dir={cache_root() / 'pytest'}",
        "--override-ini=timeout=600",
        "--strict-markers",
        "-ra",
    ]
    return min(int(pytest.main([*own, *arguments.for_pytest])), 2)
