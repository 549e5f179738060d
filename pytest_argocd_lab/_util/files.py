"""Small files that several processes share."""

import json
import os
import shutil
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .._model.errors import LabError


def write_text(path: Path, text: str, mode: int = 0o600) -> None:
    """Writes a file whole: readers see the old content or the new, never a part."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}.{threading.get_ident()}")
    draft.touch(mode)
    draft.write_text(text, encoding="utf-8")
    draft.replace(path)


def replace_own_files(folder: Path, texts: Mapping[Path, str], header: str) -> None:
    """Write files into a folder of the user's, and remove those that an earlier call left there.

    Those start with the header. No other file is ever changed.
    """

    def is_own(path: Path) -> bool:
        if path.is_symlink() or not path.is_file():
            return False
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            return file.readline(len(header)).rstrip() == header.rstrip()

    try:
        for path in texts:
            is_taken = os.path.lexists(path) and not is_own(path)
            if is_taken or not path.resolve().is_relative_to(folder.resolve()):
                raise LabError(
                    f"{path} exists already or leads elsewhere, and argocd-lab did not write it. "
                    "Move it away, or name another folder."
                )
        for path, text in texts.items():
            write_text(path, text, 0o666)
        for path in (path for path in [*folder.rglob("*.yaml")] if path not in texts):
            if is_own(path):
                remove(path, within=folder)
    except OSError as error:
        raise LabError(f"Cannot write to {folder}: {error.strerror}. Name another place.") from None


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
