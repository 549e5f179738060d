"""The user's repo, which the lab only reads: its files, its remotes and its history."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path

from .._git import worktree
from .._git.isolated import IsolatedGit, repository_around
from .._model.errors import LabError
from .._model.pipeline import Tree

_USUAL_DEFAULTS = ("main", "master")
_SUBMODULE_MODE = "160000"


class Repository:
    def __init__(self, root: Path, temporary: Path) -> None:
        """`temporary` is an empty folder of the lab's."""
        self.root, self.temporary = root, temporary
        self.is_git = (root / ".git").exists()
        self._git = IsolatedGit(root)

    def work_tree(self) -> Tree:
        """Returns the files as they are now: uncommitted ones too, and ignored ones not."""
        IsolatedGit(self.temporary).init("--quiet", "--template=")
        ignored = worktree.users_ignore_file(self.root)
        files = worktree.files_to_copy(self.root, ".", self.temporary / ".git", ignored)
        worktree.check_size(self.root, files)
        return Tree(self.root, tuple(files), absent_submodules=self.absent_submodules)

    def tree_at(self, ref: str) -> Tree:
        """Returns a commit with its submodules, unpacked in a folder of the lab's."""
        if not self.is_git:
            raise LabError(f"--from needs a git repo, and {self.root} is not the top of one.")
        if not (sha := self.resolve(ref)):
            raise LabError(f"{self.root} has no commit {ref!r}. Check --from, or fetch it.")
        target = self.temporary.resolve() / "earlier"
        return Tree(
            target,
            tuple(self._unpack(self.root, sha, target)),
            title=ref,
            absent_submodules=self.absent_submodules,
        )

    def merge_base(self) -> tuple[str, str]:
        """Returns the commit at which HEAD left the default branch, and that branch's name."""
        for ref in self._default_branches():
            name = re.sub(r"refs/(heads|remotes)/", "", ref)
            own = ref if ref in self.refs else self.branch_ref(name)
            if own and (sha := self._ask("merge-base", "HEAD", own)):
                return sha, name
        raise LabError(
            f"{self.root} has no merge base with a default branch. Fetch that branch with its "
            "history, or name a commit with --from REF."
        )

    def resolve(self, revision: str) -> str | None:
        """Returns the SHA of a commit, if the repo has it."""
        return (
            self._ask("rev-parse", "--verify", "-q", "--end-of-options", f"{revision}^{{commit}}")
            or None
        )

    @cached_property
    def refs(self) -> list[str]:
        return self._ask("for-each-ref", "--format=%(refname)").split()

    @cached_property
    def has_no_history(self) -> bool:
        return not self.refs and not self.resolve("HEAD")

    @cached_property
    def remotes(self) -> set[str]:
        """The address of each remote."""
        listing = self._ask("config", "--get-regexp", r"^remote\..*\.(push)?url$")
        urls = [line.partition(" ")[2] for line in listing.splitlines()]
        return {address(url) for url in [*urls, str(self.root)]} if urls else set()

    @cached_property
    def is_partial(self) -> bool:
        """Whether it is a shallow clone, or one of some branches only."""
        fetched = self._ask("config", "--get-regexp", r"^remote\..*\.fetch$")
        is_shallow = self._ask("rev-parse", "--is-shallow-repository") == "true"
        return is_shallow or bool(fetched and "*" not in fetched)

    def branch_ref(self, name: str) -> str | None:
        """Returns the ref of a branch: the local one, or else a remote's."""
        remote = [
            ref for ref in self.refs if re.fullmatch(rf"refs/remotes/[^/]+/{re.escape(name)}", ref)
        ]
        candidates = [f"refs/heads/{name}", f"refs/remotes/origin/{name}", *remote]
        return next((ref for ref in candidates if ref in self.refs), None)

    def work_tree_revisions(self, earlier: str | None, named: Iterable[str]) -> frozenset[str]:
        """Returns the revisions that mean the work tree, since a merge will put it there."""
        branches = [self._ask("symbolic-ref", "-q", "HEAD"), *self._default_branches()]
        if earlier:
            branches.append(
                self._ask(
                    "rev-parse",
                    "--symbolic-full-name",
                    "--verify",
                    "-q",
                    "--end-of-options",
                    earlier,
                )
            )
        matches = (re.fullmatch(r"refs/(?:heads|remotes/[^/]+)/(.+)", ref) for ref in branches)
        return frozenset(["", "HEAD", *named, *(match[1] for match in matches if match)])

    def _default_branches(self) -> list[str]:
        heads = [ref for ref in self.refs if re.fullmatch(r"refs/remotes/[^/]+/HEAD", ref)]
        if told := [self._ask("symbolic-ref", "-q", head) for head in heads]:
            return told
        # A clone that CI makes does not say which is the default, and may hold no branch at all.
        present = [name for name in _USUAL_DEFAULTS if self.branch_ref(name)][:1]
        cannot_tell = self.is_partial or not self.resolve("HEAD") or not self.refs
        return [f"refs/heads/{name}" for name in present or _USUAL_DEFAULTS * cannot_tell]

    def _unpack(self, repo: Path, sha: str, target: Path) -> list[str]:
        """Checks a commit out through an index of its own, so that the user's stays as it is."""
        git = IsolatedGit(repo)
        git.update_environment(GIT_INDEX_FILE=str(self.temporary / f"index-{sha}"))
        target.mkdir(parents=True, exist_ok=True)
        git(c=["core.splitIndex=false", "core.sparseCheckout=false"]).read_tree(sha)
        git.checkout_index("--all", f"--prefix={target}/")
        files = []
        for entry in filter(None, git.ls_files("-z", "--stage").split("\0")):
            details, _, name = entry.partition("\t")
            mode, commit, _ = details.split()
            if mode != _SUBMODULE_MODE:
                files.append(name)
            elif (inner := repo / name).joinpath(".git").exists():
                if not Repository(inner, self.temporary).resolve(commit):
                    raise LabError(
                        f"The submodule {name} lacks the commit {commit[:7]}, which --from needs. "
                        f"Run `git -C {name} fetch`, with --unshallow if it is shallow."
                    )
                files += [f"{name}/{each}" for each in self._unpack(inner, commit, target / name)]
        return files

    @cached_property
    def absent_submodules(self) -> tuple[str, ...]:
        """The submodules that are not checked out, so that the work tree lacks their files."""
        entries = self._ask("ls-files", "-z", "--stage").split("\0")
        names = [each.partition("\t")[2] for each in entries if each.startswith(_SUBMODULE_MODE)]
        return tuple(name for name in names if not (self.root / name / ".git").exists())

    def _ask(self, *args: str) -> str:
        """Returns git's answer, which is empty if it has none."""
        return str(self._git.execute(["git", *args], with_exceptions=False)) if self.is_git else ""


def address(url: str) -> str:
    """Returns one spelling for the HTTPS and the SSH form of a URL."""
    bare = re.sub(r"^([a-z+]+://)?([^/@]*@)?", "", url.strip().lower())
    return re.sub(r":(\d+/|/?)", "/", bare, count=1).rstrip("/").removesuffix(".git")


def root_of(named: Path | None, paths: Sequence[Path]) -> Path:
    """Returns the repo that --repo names, or else the one around the paths."""
    if named:
        if not named.is_dir():
            raise LabError(f"--repo {named} is not a folder. Name the top of the GitOps repo.")
        return named.resolve()
    roots = {repository_around(path.resolve()) for path in paths}
    root = roots.pop()
    if roots or not root:
        problem = (
            "The files are not all in one git repo" if roots else f"{paths[0]} is in no git repo"
        )
        raise LabError(f"{problem}. Name the folder that the sources mean with --repo DIR.")
    return root
