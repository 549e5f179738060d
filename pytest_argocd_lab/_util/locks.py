"""A held file lock as a sign of life.

The kernel frees it when its holder dies. Unlike a process id, it means the same in every
container that shares the folder.
"""

import fcntl
import os
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO


def hold(path: Path) -> IO[bytes]:
    """Takes a shared lock, which lasts until the returned file is closed."""
    file = path.open("ab")
    fcntl.flock(file, fcntl.LOCK_SH)
    return file


def create_held(path: Path) -> IO[bytes]:
    """Creates the lock's file, which nobody can see before it is held."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    file = hold(draft)
    draft.replace(path)
    return file


def is_held(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except OSError:
        return False
    return False


def try_alone(path: Path) -> IO[bytes] | None:
    """Takes a lock that nobody shares, if it is free. It lasts until the file is closed."""
    with suppress(OSError), ExitStack() as stack:
        file = stack.enter_context(path.open("ab"))
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        stack.pop_all()
        return file
    return None
