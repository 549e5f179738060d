"""Where the folders of labs are."""

import os
import secrets
import tempfile
from pathlib import Path

from .._record import FOLDER_PREFIX, LabFolder


def new_folder(is_kept: bool) -> LabFolder:
    """It is not created yet."""
    return LabFolder(_parent(is_kept) / f"{FOLDER_PREFIX}{secrets.token_hex(4)}")


def folders(is_kept: bool) -> list[LabFolder]:
    paths = sorted(_parent(is_kept).glob(f"{FOLDER_PREFIX}{'[0-9a-f]' * 8}"))
    found = [LabFolder(path) for path in paths if _is_mine(path)]
    return [folder for folder in found if folder.request.exists()]


def _parent(is_kept: bool) -> Path:
    import platformdirs

    return platformdirs.user_state_path("argocd-lab") if is_kept else Path(tempfile.gettempdir())


def _is_mine(path: Path) -> bool:
    try:
        return path.lstat().st_uid == os.getuid() and not path.is_symlink()
    except FileNotFoundError:
        return False
