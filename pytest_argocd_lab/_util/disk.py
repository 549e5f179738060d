"""Noticing a full disk. It makes programs fail in ways that look like a fault of the repo."""

import os
from contextlib import suppress
from pathlib import Path

_LEAST_BYTES = 4 << 20
_LEAST_FILES = 50


def is_full(folder: Path) -> bool:
    with suppress(OSError):
        status = os.statvfs(folder)
        # Some file systems state no size, or no number of files.
        lacks_bytes = status.f_blocks > 0 and status.f_bavail * status.f_frsize < _LEAST_BYTES
        return lacks_bytes or (status.f_files > 0 and status.f_favail < _LEAST_FILES)
    return False


def is_blamed_in(message: str) -> bool:
    """Whether a program says that it ran out of room. It may have freed that room since."""
    return any(
        words in message.lower() for words in ("no space left on device", "disk quota exceeded")
    )


def full_message(folder: Path) -> str:
    return (
        f"The disk of {folder} is full. Make room there, or name a folder on another disk in "
        "TMPDIR (for a kept or warm lab, in XDG_STATE_HOME)."
    )
