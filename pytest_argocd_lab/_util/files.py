"""Small files that several processes share, their locks, and a full disk."""

import fcntl
import json
import os
import shutil
import threading
from contextlib import ExitStack, suppress
from dataclasses import fields
from pathlib import Path
from typing import IO, Any, TypeVar

from .._model.errors import LabError, NewerFormat


def write_text(path: Path, text: str, mode: int = 0o600) -> None:
    """Writes a file whole: readers see the old content or the new, never a part."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}.{threading.get_ident()}")
    draft.touch(mode)
    draft.write_text(text, encoding="utf-8")
    draft.replace(path)


def write_json(path: Path, data: Any) -> None:
    write_text(path, json.dumps(data, indent=2) + "\n")


def read_json(path: Path, default: Any = None) -> Any:
    try:
        return json.loads(path.read_bytes())
    except FileNotFoundError:
        return default


def last_lines(text: str, count: int = 12) -> str:
    return "\n".join(f"    {line[:400]}" for line in text.strip().splitlines()[-count:])


def tail(path: Path) -> str:
    return last_lines(path.read_text(encoding="utf-8", errors="replace"))


def read_bytes(path: Path | str) -> bytes:
    """Read a file. For the thousands of a repo, making a `Path` of each would take longer."""
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123
        return file.read()


def remove(path: Path, within: Path) -> None:
    """Removes a file, a link or a folder, if it is there. All of the lab's removal comes here.

    `within` is a folder that the lab made. A path that leads out of it is refused.
    """
    is_inside = path.name != ".." and path.parent.resolve().is_relative_to(within.resolve())
    if path != within and not is_inside:
        raise LabError(f"The lab will not remove {path}, which is outside its own {within}.")
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    shutil.rmtree(path, ignore_errors=True)
    for parent, folders, _ in os.walk(path):  # the repo-server leaves folders that nobody may read
        for folder in (Path(parent, name) for name in folders):
            if not folder.is_symlink():
                folder.chmod(0o700)
    if path.exists():
        shutil.rmtree(path)


_LEAST_BYTES = 4 << 20
_LEAST_FILES = 50


def is_disk_full(folder: Path) -> bool:
    with suppress(OSError):
        status = os.statvfs(folder)
        # Some file systems state no size, or no number of files.
        lacks_bytes = status.f_blocks > 0 and status.f_bavail * status.f_frsize < _LEAST_BYTES
        return lacks_bytes or (status.f_files > 0 and status.f_favail < _LEAST_FILES)
    return False


def blames_a_full_disk(message: str) -> bool:
    """Whether a program says that it ran out of room. It may have freed that room since."""
    return any(
        words in message.lower() for words in ("no space left on device", "disk quota exceeded")
    )


def full_disk_message(folder: Path) -> str:
    return (
        f"The disk of {folder} is full. Make room there, or name a folder on another disk in "
        "TMPDIR (for a kept or warm lab, in XDG_STATE_HOME)."
    )


# A held file lock as a sign of life.
#
# The kernel frees it when its holder dies. Unlike a process id, it means the same in every
# container that shares the folder.


def hold_lock(path: Path) -> IO[bytes]:
    """Takes a shared lock, which lasts until the returned file is closed."""
    file = path.open("ab")
    fcntl.flock(file, fcntl.LOCK_SH)
    return file


def create_held_lock(path: Path) -> IO[bytes]:
    """Creates the lock's file, which nobody can see before it is held."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    file = hold_lock(draft)
    draft.replace(path)
    return file


def is_lock_held(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except OSError:
        return False
    return False


def try_lock_alone(path: Path) -> IO[bytes] | None:
    """Takes a lock that nobody shares, if it is free. It lasts until the file is closed."""
    with suppress(OSError), ExitStack() as stack:
        file = stack.enter_context(path.open("ab"))
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        stack.pop_all()
        return file
    return None


T = TypeVar("T")


def check_format(document: dict[str, Any], newest: int, origin: object) -> None:
    """Accepts the newest format and every earlier one."""
    number = document.get("format")
    if type(number) is not int:
        raise LabError(f"{origin} is damaged: its format is {number!r}, and not a whole number.")
    if number > newest:
        raise NewerFormat(
            f"{origin} has the format {number}, from a newer pytest-argocd-lab. Upgrade to read it."
        )


def from_known_keys(record: type[T], data: dict[str, Any]) -> T:
    """Makes a dataclass of stored data, without the keys that a later release has added."""
    known = {field.name for field in fields(record)}  # type: ignore[arg-type]
    return record(**{key: value for key, value in data.items() if key in known})
