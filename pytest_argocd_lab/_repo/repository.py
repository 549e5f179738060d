"""The user's repo, which the lab only reads: its files, its remotes and its history."""

import re
import shutil
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

from .._model.errors import LabError
from .._model.names import address
from .._model.pipeline import Blob, Tree
from .._util import git
from .._util.files import read_bytes
from .._util.git import IsolatedGit, not_behind_a_link, repository_around
from .next_commit import Content, ScratchGit, content_of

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
        readable = not_behind_a_link(root, names)
        listing.write("".join(f"{name}\0" for name in readable).encode(errors="surrogateescape"))
        listing.seek(0)
        try:
            git(c="core.compression=0").update_index("--add", "-z", "--stdin", istream=listing)
        except LabError as error:
            raise LabError(f"Cannot read the files of {root}: {error}") from None
        return str(git.commit_tree("-m", "The files as they are", git.write_tree()))


_POINTER = re.compile(
    rb"version https://git-lfs\.github\.com/spec/v1\n.*?oid sha256:(\w{64})\n", re.S
)
_POINTER_SIZES = range(100, 1024)


def lfs_pointers(
    root: Path, names: Iterable[str], repos: Sequence[ScratchGit]
) -> dict[str, Path | None]:
    """Return each file that is a pointer, with its content if one of the repos has that."""
    found = {}
    for name in names:
        if match := _POINTER.match(read_bytes(f"{root}/{name}")):
            oid = match[1].decode()
            stores = (store for repo in repos for store in repo.lfs_stores)
            places = (store / "objects" / oid[:2] / oid[2:4] / oid for store in stores)
            found[name] = next(filter(Path.is_file, places), None)
    return found


def with_lfs_content(tree: Tree, temporary: Path) -> Tree:
    """Return a copy of the tree that has the content in place of each pointer."""
    contents = {name: content for name in tree.files if (content := tree.lfs_files.get(name))}
    if not contents:
        return tree
    root = Path(tempfile.mkdtemp(dir=temporary)).resolve()
    git.copy_files(tree.root, tree.files, root)
    for name, content in contents.items():
        shutil.copyfile(content, root / name)
    return replace(tree, root=root)


_USUAL_DEFAULTS = ("main", "master")
_BRANCH = r"refs/(?:heads|remotes/[^/]+)/(.+)"


@dataclass(frozen=True)
class Base:
    """The commit with which the work tree is compared."""

    sha: str
    title: str  # as the user knows it


class Repository:
    def __init__(
        self, root: Path, temporary: Path, is_staged: bool = False, earlier: str | None = None
    ) -> None:
        """`temporary` is an empty folder of the lab's, and `earlier` the ref of --from."""
        self.root, self.temporary = root, temporary
        self._is_staged, self._earlier = is_staged, earlier
        self.is_git = (root / ".git").exists()
        self._git = IsolatedGit(root)
        self._ask = cache(self._answer)
        self._commits: dict[tuple[Path, tuple[str, ...]], str] = {}

    @cached_property
    def store(self) -> Path:
        """A bare repo of the lab's, which holds the commits of `commit_of`."""
        return new_bare_repo(self.temporary)

    def commit_of(self, tree: Tree) -> str:
        if (key := (tree.root, tree.files)) not in self._commits:
            self._commits[key] = commit_files(self.store, *key)
        return self._commits[key]

    def files_on_disk(self) -> list[str]:
        """Return the files as they are now: uncommitted ones too, and ignored ones not."""
        IsolatedGit(self.temporary).init("--quiet", "--template=")
        files = git.files_to_copy(self.root, ".", self.temporary / ".git")
        git.check_size(self.root, files)
        return files

    @cached_property
    def work_tree(self) -> Tree:
        """What a commit of the work tree would hold. It is a copy if the disk differs from that."""
        top = repository_around(self.root)
        if self._is_staged and not top:
            raise LabError(f"--staged needs a git repo, and {self.root} is in none.")
        if top:
            git, folder = ScratchGit(top, self.temporary), self.root.relative_to(top).as_posix()
            tree = (
                git.staged_tree()
                if self._is_staged
                else git.tree_of_work_tree(folder, self._last_reviewed_commit(top))
            )
            content = content_of(git, tree, self.temporary, folder, not self._is_staged)
            if self.is_git or self._is_staged or content.files or content.submodules:
                is_copied = self._is_staged or not content.is_on_disk()
                return self._as_tree(content, folder, is_copied)
        return Tree(self.root, tuple(self.files_on_disk()))  # no repo knows these files

    def _last_reviewed_commit(self, top: Path) -> str | None:
        """Return the commit whose .gitignore files count, beside those of the work tree."""
        whole = self if top == self.root else Repository(top, self.temporary)
        for takes_merge_base in (True, False):
            with suppress(LabError):
                return whole.base(self._earlier, takes_merge_base).sha
        branch = whole.default_branch and whole.branch_ref(whole.default_branch)
        return whole.resolve(branch or "HEAD")

    def _as_tree(self, content: Content, folder: str, is_copied: bool) -> Tree:
        top = content.git.top
        if is_copied:
            content.check_out(top := Path(tempfile.mkdtemp(dir=self.temporary)).resolve())
        parts, root = list(content.walk()), top / folder
        root.mkdir(parents=True, exist_ok=True)
        outside = "" if folder == "." else f"{folder}/"
        blobs = {
            (prefix + file.name).removeprefix(outside): Blob(file.mode, file.sha)
            for prefix, part in parts
            for file in part.files
        }
        sizes = git.check_size(root, list(blobs))
        may_be_pointers = [
            name for name in blobs if sizes[name] in _POINTER_SIZES and not blobs[name].is_link
        ]
        absent = [
            (prefix + path).removeprefix(outside)
            for prefix, part in parts
            for path, submodule in part.submodules.items()
            if not submodule
        ]
        return Tree(
            root,
            tuple(blobs),
            absent_submodules=tuple(absent),
            lfs_files=lfs_pointers(root, may_be_pointers, [part.git for _, part in parts]),
            blobs_by_root={root: blobs},
        )

    def in_work_tree(self, path: Path) -> Path:
        """Return where `work_tree` has a path of the user's. One that it lacks stays as it is."""
        real = path.resolve() if path.is_dir() else path.parent.resolve() / path.name
        if self.work_tree.root != self.root and real.is_relative_to(self.root):
            copy = self.work_tree.root / real.relative_to(self.root)
            return copy if copy.exists() else path
        return path

    def base(self, ref: str | None, takes_merge_base: bool = True) -> Base:
        """Return the commit that a change starts from. With no `ref`, take the default branch."""
        if not ref:
            return self._base_on_the_default_branch()
        if not self.is_git:
            raise LabError(f"--from needs a git repo, and {self.root} is not the root of one.")
        if not (tip := self.resolve(ref)):
            raise LabError(f"{self.root} has no commit {ref!r}. Check --from, or fetch it.")
        if not (sha := self._merge_base(tip) if takes_merge_base else tip):
            raise LabError(
                f"HEAD and {ref} have no commit in common in this clone. Fetch their history with "
                f"`git fetch --unshallow`, or pass --no-merge-base to compare with {ref} itself."
            )
        return Base(sha, ref if sha == tip else f"the merge base with {ref} ({sha[:7]})")

    def tree_at(self, base: Base) -> Tree:
        """Return a commit with its submodules, unpacked in a folder of the lab's."""
        content = content_of(ScratchGit(self.root, self.temporary), base.sha, self.temporary)
        return replace(self._as_tree(content, ".", is_copied=True), title=base.title)

    def messages_since(self, base: Base) -> list[tuple[str, str]]:
        """Return the short SHA and the message of each commit of a change, oldest first."""
        heads = filter(None, map(self.resolve, ("HEAD", "MERGE_HEAD")))
        log = self._ask("rev-list", "--reverse", "--format=%h %B%x00", *heads, f"^{base.sha}", "--")
        return re.findall(r"(?s)commit \w+\n(\w+) (.*?)\0", log)

    def reviewed_text(self, name: str, target: str | None) -> str | None:
        """Return a file as `target` or the default branch has it, where a change cannot edit it."""
        refs = (
            [target] if target else [self.branch_ref(branch) for branch in self._default_branches]
        )
        shas = (sha for ref in refs if ref and (sha := self.resolve(ref)))
        return next((self._ask("cat-file", "blob", f"{sha}:{name}") for sha in shas), None)

    def _base_on_the_default_branch(self) -> Base:
        for name in self._default_branches:
            if (ref := self.branch_ref(name)) and (sha := self._merge_base(ref)):
                short = re.sub(r"refs/(heads|remotes)/", "", ref)
                return Base(sha, f"the merge base with {short} ({sha[:7]})")
        raise LabError(
            f"{self.root} has no merge base with a default branch. Fetch that branch with its "
            "history, or name a commit with --from REF."
        )

    def _merge_base(self, commit: str) -> str:
        # During a merge, the work tree has the other side's commits already.
        heads = filter(None, map(self.resolve, ("HEAD", "MERGE_HEAD")))
        return self._ask("merge-base", commit, *heads)

    def resolve(self, revision: str) -> str | None:
        """Return the SHA of a commit, if the repo has it."""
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
        addresses = {remote_address for _, remote_address in self._remote_addresses}
        return addresses | {address(str(self.root))} if addresses else set()

    @cached_property
    def _remote_addresses(self) -> list[tuple[str, str]]:
        listing = self._ask("config", "--get-regexp", r"^remote\..*\.(push)?url$")
        pairs = re.findall(r"^remote\.(.*?)\.(?:push)?url (.*)", listing, re.MULTILINE)
        return [(name, address(url)) for name, url in pairs]

    @cached_property
    def is_partial(self) -> bool:
        """Whether it is a shallow clone, or one of some branches only."""
        fetched = self._ask("config", "--get-regexp", r"^remote\..*\.fetch$")
        is_shallow = self._ask("rev-parse", "--is-shallow-repository") == "true"
        return is_shallow or bool(fetched and "*" not in fetched)

    def branch_ref(self, name: str, url: str = "") -> str | None:
        """Return the ref of a branch. Production reads a remote, so the local one comes last.

        The first is that of the remote with this `url`.
        """
        remotes = [
            remote
            for remote, remote_address in self._remote_addresses
            if remote_address == address(url)
        ]
        candidates = [f"refs/remotes/{remote}/{name}" for remote in (*remotes, "origin")]
        pattern = rf"refs/remotes/[^/]+/{re.escape(name)}"
        candidates += [ref for ref in self.refs if re.fullmatch(pattern, ref)]
        return next((ref for ref in [*candidates, f"refs/heads/{name}"] if ref in self.refs), None)

    @property
    def default_branch(self) -> str | None:
        return next(iter(self._default_branches), None)

    def work_tree_revisions(
        self, earlier: str | None, named: Iterable[str], into: str | None = None
    ) -> frozenset[str]:
        """Return the revisions that mean the work tree, since a merge will put it there.

        `into` is the branch that it will be merged into, if the user has said that.
        """
        branches = {into, *named} if into else {"HEAD", *named, *self._default_branches}
        if into in self._default_branches:
            branches.add("HEAD")
        for revision in () if into else filter(None, ["HEAD", earlier]):
            options = ["--symbolic-full-name", "--verify", "-q", "--end-of-options"]
            ref = self._ask("symbolic-ref", "-q", revision) if revision == "HEAD" else ""
            if match := re.fullmatch(_BRANCH, ref or self._ask("rev-parse", *options, revision)):
                branches.add(match[1])
        return frozenset(branches | {""} if "HEAD" in branches else branches)

    @cached_property
    def _default_branches(self) -> list[str]:
        """The name of the default branch by each remote's word, origin's first, or by custom."""
        heads = [ref for ref in self.refs if re.fullmatch(r"refs/remotes/[^/]+/HEAD", ref)]
        heads.sort(key=lambda ref: ref != "refs/remotes/origin/HEAD")
        told = (re.fullmatch(_BRANCH, self._ask("symbolic-ref", "-q", head)) for head in heads)
        if names := [match[1] for match in told if match]:
            return names
        # A clone that CI makes does not say which is the default, and may hold no branch at all.
        present = [name for name in _USUAL_DEFAULTS if self.branch_ref(name)][:1]
        cannot_tell = self.is_partial or not self.resolve("HEAD") or not self.refs
        return present or list(_USUAL_DEFAULTS * cannot_tell)

    def _answer(self, *args: str) -> str:
        """Return git's answer, which is empty if it has none."""
        return str(self._git.execute(["git", *args], with_exceptions=False)) if self.is_git else ""


def root_of(named: Path | None, paths: Sequence[Path]) -> Path:
    """Return the repo that --repo names, or else the one around the paths."""
    if named:
        if not named.is_dir():
            raise LabError(f"--repo {named} is not a folder. Name the root of the GitOps repo.")
        return named.resolve()
    roots = {repository_around(path.resolve()) for path in paths}
    root = roots.pop()
    if roots or not root:
        problem = (
            "The files are not all in one git repo" if roots else f"{paths[0]} is in no git repo"
        )
        raise LabError(
            f"{problem}. Name the folder that the apps' repoURL stands for with --repo DIR."
        )
    return root
