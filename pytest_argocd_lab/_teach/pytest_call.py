"""Calling pytest on the lessons, with none of the settings of the project around the user."""

import os
from pathlib import Path


def pytest_arguments(root: Path) -> list[str]:
    return [
        str(root / "tests" / "lessons"),
        f"--rootdir={root}",
        f"--confcutdir={root}",
        f"--config-file={os.devnull}",
        "--override-ini=timeout=600",
        "--strict-markers",
    ]
