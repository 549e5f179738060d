"""What a commit of the user's repo holds, or would hold.

Argo CD reads commits, and a commit can differ from the disk: through clean filters, line endings,
a sparse checkout, `skip-worktree` or a nested clone. So git itself makes the tree, under the
user's settings, but with an index, an object folder and an LFS store of the lab's.
"""

import hashlib
import os
import posixpath
import shlex
import shutil
import stat
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from .._model.errors import LabError
from .._model.objects import Object
from .._util import git
from .._util.files import read_bytes
from .._util.git import AS_ARGO_CD_CHECKS_OUT, GitWithUsersSettings, IsolatedGit, repository_around

_SUBMODULE, _LINK, _PROGRAM = "160000", "120000", "100755"
_FROM_STDIN = ("-z", "--stdin")


@dataclass(frozen=True)
class TreeEntry:
    """A file or a submodule in a Git tree."""

    mode: str
    sha: str
    name: str

    def is_on_disk(self, top: Path) -> bool:
        """Whether the work tree has exactly this file."""
        path = f"{top}/{self.name}"
        try:
            is_link = stat.S_ISLNK(bits := os.lstat(path).st_mode)
            data = os.fsencode(Path(path).readlink()) if is_link else read_bytes(path)
            mode = _LINK if is_link else _PROGRAM if bits & 0o100 else "100644"
        except OSError:
            return False
        algorithm = hashlib.sha1 if len(self.sha) == 40 else hashlib.sha256
        sha = algorithm(b"blob %d\0" % len(data) + data, usedforsecurity=False).hexdigest()
        return (mode, sha) == (self.mode, self.sha)


class ScratchGit:
    """Git in the user's repo, which writes only into a folder of the lab's."""

    def __init__(self, top: Path, temporary: Path) -> None:
        self.top = top
        self._settings: list[str] = []
        self._scratch = Path(tempfile.mkdtemp(dir=temporary)).resolve()
        self._git = GitWithUsersSettings(top)
        self._users_index = self._path("index")
        objects = self._path("objects")
        keys = self._ask("config", "--name-only", "--get-regexp", r"^filter\.").splitlines()
        self._filters = {key.rpartition(".")[0] for key in keys}
        self._settings += [
            f"core.hooksPath={self._scratch / 'hooks'}",
            *("core.splitIndex=false", "index.sparse=false", "core.safecrlf=false"),
            *("submodule.recurse=false", f"lfs.storage={self._scratch / 'lfs'}"),
        ]
        IsolatedGit(self._scratch).init("--quiet", "--bare", "--template=")
        if "filter.lfs" in self._filters:  # git-lfs writes into the repo in which it runs
            in_scratch = f"git --git-dir={shlex.quote(str(self._scratch))}"
            self._settings.append(f"filter.lfs.process={in_scratch} lfs filter-process")
        self._git.update_environment(
            GIT_INDEX_FILE=str(self._scratch / "index"),
            GIT_OBJECT_DIRECTORY=str(self._scratch / "objects"),
            GIT_ALTERNATE_OBJECT_DIRECTORIES=f'"{objects}"',
            GIT_OPTIONAL_LOCKS="0",  # or `git status` in a submodule writes that one's index
        )

    @cached_property
    def lfs_stores(self) -> tuple[Path, Path]:
        """The lab's store of LFS objects, and the user's."""
        common = self.top / str(self._git.rev_parse("--git-common-dir"))
        named = self._git.config("--path", "lfs.storage", with_exceptions=False)
        return self._scratch / "lfs", common / (named or "lfs")

    def is_edited(self) -> bool:
        self._copy_index(self._users_index)
        return bool(self._ask("status", "--porcelain"))

    def staged_tree(self) -> str:
        # `git commit --all` and `git commit FILE` give their hooks an index of their own.
        of_hook = self.top / os.environ.get("GIT_INDEX_FILE", self._users_index)
        is_ours = of_hook.resolve().parent == self._users_index.resolve().parent
        self._copy_index(of_hook if is_ours else self._users_index)
        if self._run("ls-files", "--unmerged"):
            raise LabError(f"{self.top} has merge conflicts. Resolve them, and run `git add`.")
        return self._run("write-tree", "--missing-ok")

    def tree_of_work_tree(self, folder: str, base: str | None) -> str:
        """Return the tree that `git add --all FOLDER` would stage.

        An untracked file that the commit `base` ignores stays out.
        """
        self._copy_index(self._users_index)
        tracked = self._names("ls-files", "-z", "--", folder)
        others = self._names("ls-files", "-z", "--others", "--exclude-standard", "--", folder)
        new = [name for name in others if not name.endswith("/")]  # that is a nested clone
        if new and base:
            new = sorted({*new} - self._ignored_by(base, new))
        present = [name for name in (*tracked, *new) if os.path.lexists(f"{self.top}/{name}")]
        git.check_size(self.top, present)
        try:
            if tracked:
                self._run("add", "--update", "--", folder)
            conflicts_elsewhere = [
                line.partition("\t")[2] for line in self._names("ls-files", "-z", "--unmerged")
            ]
            if conflicts_elsewhere:
                self._run("update-index", "--force-remove", *_FROM_STDIN, names=conflicts_elsewhere)
            if new:
                self._run("update-index", "--add", "--replace", *_FROM_STDIN, names=new)
        except LabError as error:
            raise LabError(f"Cannot read the files of {self.top}: {error}") from None
        return self._run("write-tree", "--missing-ok")

    def entries(self, tree: str, folder: str = ".") -> list[TreeEntry]:
        lines = (line.partition("\t") for line in self._names("ls-tree", "-rz", tree, "--", folder))
        return [TreeEntry(head.split()[0], head.split()[2], name) for head, _, name in lines]

    def has_commit(self, sha: str) -> bool:
        return self._ask("cat-file", "-t", sha) == "commit"

    def submodule_paths(self, tree: str) -> set[str]:
        """Return the paths that .gitmodules lists. Argo CD gets no other gitlink's files."""
        options = ("-z", f"--blob={tree}:.gitmodules", "--get-regexp", r"^submodule\..*\.path$")
        return {item.partition("\n")[2] for item in self._ask("config", *options).split("\0")}

    def check_out(self, tree: str, target: Path) -> None:
        """Write a tree's files as Argo CD's clone has them: with no smudge filter."""
        target.mkdir(parents=True, exist_ok=True)
        settings = [*AS_ARGO_CD_CHECKS_OUT, f"core.attributesFile={os.devnull}"]
        for name in self._filters:
            settings += [f"{name}.smudge=", f"{name}.process=", f"{name}.required=false"]
        self._run("read-tree", "--empty")
        self._run(f"--work-tree={target}", "read-tree", "--reset", "-u", tree, settings=settings)

    def _ignored_by(self, commit: str, names: Sequence[str]) -> set[str]:
        rules = Path(tempfile.mkdtemp(dir=self._scratch))
        for entry in self.entries(commit):
            if posixpath.basename(entry.name) == ".gitignore" and ".." not in entry.name.split("/"):
                (rules / entry.name).parent.mkdir(parents=True, exist_ok=True)
                with (rules / entry.name).open("wb") as file:
                    self._git.cat_file("blob", entry.sha, output_stream=file)
        command = ("--no-literal-pathspecs", f"--work-tree={rules}", "check-ignore", "--no-index")
        paths = [f"./{name}" for name in names]  # a name may start like the magic of a pathspec
        listing = self._run(*command, "-z", "--stdin", names=paths, may_fail=True)
        return {name.removeprefix("./") for name in listing.split("\0")}

    def _copy_index(self, index: Path) -> None:
        with suppress(FileNotFoundError):  # nothing has been staged yet
            shutil.copy2(index, self._scratch / "index")  # git goes by its time too

    def _path(self, name: str) -> Path:
        return self.top / str(self._git.rev_parse("--git-path", name))

    def _ask(self, *args: str) -> str:
        """Return git's answer, which is empty if it has none."""
        return self._run(*args, may_fail=True)

    def _names(self, *args: str) -> list[str]:
        return [name for name in self._run(*args).split("\0") if name]

    def _run(
        self,
        *args: str,
        settings: Sequence[str] = (),
        names: Iterable[str] = (),
        may_fail: bool = False,
    ) -> str:
        options = [word for setting in (*self._settings, *settings) for word in ("-c", setting)]
        with tempfile.TemporaryFile(dir=self._scratch) as stdin:
            stdin.write(os.fsencode("".join(f"{name}\0" for name in names)))
            stdin.seek(0)
            command = ["git", *options, "--literal-pathspecs", *args]
            return str(self._git.execute(command, istream=stdin, with_exceptions=not may_fail))


@dataclass(frozen=True)
class Content:
    """The files of a tree, with those of its submodules."""

    git: ScratchGit
    tree: str
    files: list[TreeEntry]
    submodules: dict[str, "Content | None"]  # by path; None if it is not checked out

    def walk(self, prefix: str = "") -> Iterator[tuple[str, "Content"]]:
        """Yield it and each submodule, with the text that the names of their files start with."""
        yield prefix, self
        for path, submodule in self.submodules.items():
            yield from submodule.walk(f"{prefix}{path}/") if submodule else ()

    def is_on_disk(self) -> bool:
        return all(file.is_on_disk(part.git.top) for _, part in self.walk() for file in part.files)

    def check_out(self, target: Path) -> None:
        for prefix, part in self.walk():
            part.git.check_out(part.tree, target / prefix)


def content_of(
    git: ScratchGit, tree: str, temporary: Path, folder: str = ".", with_edits: bool = False
) -> Content:
    """Return what a tree or a commit holds below `folder`.

    `with_edits` takes a submodule's work tree, and not the commit that the tree records.
    """
    entries = git.entries(tree, folder)
    gitlinks = [entry for entry in entries if entry.mode == _SUBMODULE]
    registered = git.submodule_paths(tree) if gitlinks else set()
    submodules: dict[str, Content | None] = {}
    for entry in (entry for entry in gitlinks if entry.name in registered):
        submodules[entry.name] = None
        if not (git.top / entry.name / ".git").exists():
            continue
        inner = ScratchGit(git.top / entry.name, temporary)
        if not inner.has_commit(entry.sha):
            raise LabError(
                f"The submodule {entry.name} lacks the commit {entry.sha[:7]}. Run "
                f"`git -C {entry.name} fetch`, with --unshallow if it is shallow."
            )
        inner_tree = inner.tree_of_work_tree(".", entry.sha) if with_edits else entry.sha
        submodules[entry.name] = content_of(inner, inner_tree, temporary, ".", with_edits)
    return Content(git, tree, [entry for entry in entries if entry.mode != _SUBMODULE], submodules)


def describe_checkout(folder: Path) -> Object:
    """Return the repo's name, its commit if it has one, and whether the work tree differs."""
    if not (root := repository_around(folder)):
        return {"name": folder.name, "commit": None, "edited": False}
    commit = IsolatedGit(root).rev_parse("--verify", "-q", "HEAD", with_exceptions=False)
    with tempfile.TemporaryDirectory() as temporary:
        is_edited = ScratchGit(root, Path(temporary)).is_edited()
    return {"name": root.name, "commit": commit or None, "edited": is_edited}
