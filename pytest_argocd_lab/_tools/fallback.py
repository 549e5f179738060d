"""The version that the lab takes in place of the default, remembered for a day."""

import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from .._model.settings import DEFAULT_VERSION
from .._util.files import read_json, write_json
from . import cache

PACKAGE = "argocd-cli"
_REMEMBER_SECONDS = 24 * 3600


@dataclass(frozen=True)
class Fallback:
    version: str
    failure: str | None = None  # how the default failed its canary, if it could be downloaded

    def notice(self) -> str:
        cause = "failed its first run here" if self.failure else "is not available"
        text = (
            f"the default, Argo CD v{DEFAULT_VERSION}, {cause}, so the lab uses v{self.version}, "
            "the newest older version; choose another with --argocd-version"
        )
        return f"{text}. The failure: {self.failure}" if self.failure else text


def remembered() -> Fallback | None:
    with suppress(ValueError, OSError, LookupError, TypeError):  # a damaged note is no note
        note = read_json(_file())
        is_current = (
            note["for"] == DEFAULT_VERSION and 0 <= time.time() - note["at"] < _REMEMBER_SECONDS
        )
        is_needed = note.get("failure") or not cache.cached(PACKAGE, DEFAULT_VERSION)
        if is_current and is_needed and cache.cached(PACKAGE, note["took"]):
            return Fallback(note["took"], note.get("failure"))
    return None


def remember(fallback: Fallback) -> None:
    note = {"for": DEFAULT_VERSION, "took": fallback.version, "failure": fallback.failure}
    with suppress(OSError):  # with a read-only cache, the next run asks again
        write_json(_file(), {**note, "at": time.time()})


def _file() -> Path:
    return cache.cache_root() / "default-version.json"
