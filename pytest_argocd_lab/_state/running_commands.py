"""The commands that run against a lab, noted in its folder so that they end when it does."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

from .._util.files import read_json, write_json
from .folder import LabFolder


@contextmanager
def noted(folder: LabFolder, pid: int) -> Iterator[None]:
    path = folder.commands / f"{pid}.json"
    with suppress(psutil.NoSuchProcess):
        write_json(path, {"started": psutil.Process(pid).create_time(), "parent": os.getpid()})
    try:
        folder.raise_failure()  # it may have come just before the note
        yield
    finally:
        folder.remove(path)


def end(folder: LabFolder, only_orphans: bool = False) -> None:
    for path in folder.commands.glob("*.json"):
        with suppress(psutil.Error, OSError, ValueError, LookupError, TypeError):  # or damaged
            note, process = read_json(path), psutil.Process(int(path.stem))
            if not note or note["started"] != process.create_time():
                continue  # the number has gone to a stranger
            if not (only_orphans and process.ppid() == note["parent"]):
                for child in [process, *process.children(recursive=True)]:
                    child.kill()
