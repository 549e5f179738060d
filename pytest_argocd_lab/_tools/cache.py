"""The user's cache: a folder for each tool, which counts only once it is complete."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from .._errors import LabError
from .._files import read_json, write_json
from .._progress import Progress

_RECEIPT = "argocd-lab.json"


class Unavailable(LabError):
    """A source does not have the thing, or cannot be asked. Another source may."""


@dataclass(frozen=True)
class Tool:
    prefix: Path
    version: str

    def program(self, name: str) -> str:
        return str(self.prefix / "bin" / name)


def cache_root() -> Path:
    named = os.environ.get("ARGOCD_LAB_CACHE")
    return (
        Path(named).expanduser().absolute() if named else platformdirs.user_cache_path("argocd-lab")
    )


def require_online() -> None:
    if os.environ.get("ARGOCD_LAB_OFFLINE", "").strip().lower() not in ("", "0", "false", "no"):
        raise Unavailable("ARGOCD_LAB_OFFLINE forbids downloads")


def cached(name: str, wanted: str) -> Tool | None:
    prefix = _prefix(name, wanted)
    receipt = read_json(prefix / _RECEIPT)
    return Tool(prefix, receipt["version"]) if receipt else None


def cached_versions(name: str) -> list[str]:
    return [receipt.parent.name for receipt in _prefix(name, "").glob(f"*/{_RECEIPT}")]


def ensure(name: str, wanted: str, install: Callable[[Path], str], progress: Progress) -> Tool:
    """`install` fills the folder that it is given, and returns the version that it put there."""
    if tool := cached(name, wanted):
        return tool
    require_online()
    prefix = _prefix(name, wanted)
    with _locked(prefix, progress):
        if tool := cached(name, wanted):
            return tool
        shutil.rmtree(prefix, ignore_errors=True)  # left by an interrupted download
        try:
            version = install(prefix)
        except BaseException:
            shutil.rmtree(prefix, ignore_errors=True)
            raise
        write_json(prefix / _RECEIPT, {"version": version})
    return Tool(prefix, version)


def _prefix(name: str, wanted: str) -> Path:
    return cache_root() / "tools" / name / wanted


@contextmanager
def _locked(prefix: Path, progress: Progress) -> Iterator[None]:
    from filelock import FileLock, Timeout

    lock = FileLock(f"{prefix}.lock")
    try:
        prefix.parent.mkdir(parents=True, exist_ok=True)
        lock.acquire(blocking=False)
    except Timeout:
        progress(f"waiting for another process that downloads {prefix.parent.name}")
        lock.acquire()
    except OSError as error:
        raise LabError(
            f"Cannot write to the cache: {error}. Set ARGOCD_LAB_CACHE to a folder of yours."
        ) from None
    try:
        yield
    finally:
        lock.release()
