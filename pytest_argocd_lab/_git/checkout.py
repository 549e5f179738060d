"""Which repo and commit a result is of."""

from pathlib import Path

from .._model.objects import Object
from . import users_settings
from .isolated import IsolatedGit, repository_around


def describe_checkout(folder: Path) -> Object:
    """Return the repo's name, its commit if it has one, and whether the work tree differs."""
    if not (root := repository_around(folder)):
        return {"name": folder.name, "commit": None, "edited": False}
    settings = [word for path in users_settings.line_endings(root) for word in ("-c", path)]

    def ask(*args: str) -> str:
        command = ["git", *settings, "--no-optional-locks", *args]  # or `status` writes the index
        return str(IsolatedGit(root).execute(command, with_exceptions=False))

    commit = ask("rev-parse", "--verify", "-q", "HEAD") or None
    return {"name": root.name, "commit": commit, "edited": bool(ask("status", "--porcelain"))}
