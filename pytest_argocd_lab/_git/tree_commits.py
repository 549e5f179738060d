"""Commits of the user's files, in a store of the lab's. The files themselves are only read."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from .._model.errors import LabError
from . import worktree
from .isolated import IsolatedGit

# The same files give the same commit, so that $ARGOCD_APP_REVISION does not differ between runs.
_DATE = "2000-01-01T00:00:00Z"


def new_bare_repo(parent: Path) -> Path:
    folder = Path(tempfile.mkdtemp(dir=parent))
    IsolatedGit(folder).init("--quiet", "--bare", "--template=")
    return folder


def commit_files(store: Path, root: Path, names: Sequence[str]) -> str:
    """Return the SHA of a new commit with no parent, which holds these files below `root`."""
    git = IsolatedGit(root)
    with tempfile.TemporaryDirectory(dir=store) as scratch, tempfile.TemporaryFile() as listing:
        git.update_environment(
            GIT_DIR=str(store),
            GIT_WORK_TREE=str(root),
            GIT_INDEX_FILE=f"{scratch}/index",
            GIT_AUTHOR_DATE=_DATE,
            GIT_COMMITTER_DATE=_DATE,
        )
        readable = worktree.not_behind_a_link(root, names)
        listing.write("".join(f"{name}\0" for name in readable).encode(errors="surrogateescape"))
        listing.seek(0)
        try:
            git(c="core.compression=0").update_index("--add", "-z", "--stdin", istream=listing)
        except LabError as error:
            raise LabError(f"Cannot read the files of {root}: {error}") from None
        return str(git.commit_tree("-m", "The files as they are", git.write_tree()))
