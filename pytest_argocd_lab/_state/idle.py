"""Ending a kept lab that nobody uses."""

import math
import os
import re
import time
from contextlib import suppress

from .._model.errors import LabError
from .._util import locks
from .._util.files import read_json, write_json
from .folder import LabFolder

DEFAULT_SECONDS = 8 * 3600
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_FILE = "idle-timeout.json"


def parse(text: str) -> float:
    """Turns "30m" into 1800, and "never" into infinity."""
    if text.strip().lower() == "never":
        return math.inf
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhd])", text.strip().lower())
    if not match or not float(match[1]):
        raise LabError(
            f"{text!r} is not a valid idle time. Write it like 90s, 30m, 8h or 2d, or `never`."
        )
    return float(match[1]) * _UNITS[match[2]]


def spell(seconds: float) -> str:
    unit = next((name for name in "dhm" if seconds % _UNITS[name] == 0), "s")
    return f"{seconds / _UNITS[unit]:g}{unit}"


def set_timeout(folder: LabFolder, seconds: float) -> None:
    write_json(folder.path / _FILE, "never" if seconds == math.inf else spell(seconds))


def timeout(folder: LabFolder) -> float:
    with suppress(LabError, OSError, ValueError):
        return parse(str(read_json(folder.path / _FILE)))
    return DEFAULT_SECONDS


class IdleClock:
    """The keeper's measure of how long its lab has gone unused."""

    def __init__(self, folder: LabFolder) -> None:
        self._folder = folder
        self._used_at = time.monotonic()

    def has_run_out(self) -> bool:
        if self._was_used():
            self._used_at = time.monotonic()
        return time.monotonic() - self._used_at > timeout(self._folder)

    def _was_used(self) -> bool:
        """Whether anybody has used the lab since the last look."""
        folder = self._folder
        was_used = locks.is_held(folder.users_lock) or folder.last_used.exists()
        folder.remove(folder.last_used)
        # A tool of the user's own shows only by reading a kubeconfig. The kernel notes that
        # read if the last one seems long ago.
        for kubeconfig in (folder.kubeconfig, folder.argocd_kubeconfig):
            with suppress(OSError):
                if (status := kubeconfig.stat()).st_atime:
                    was_used = True
                    os.utime(kubeconfig, (0, status.st_mtime))
        return was_used
