"""The lab's copy of one local repo: a tree as its main branch, and other revisions on demand."""

import re
from collections.abc import Collection, Iterator
from difflib import get_close_matches

from .._client.repo import MAIN
from .._client.workspace import Workspace
from .._git import worktree
from .._git.isolated import IsolatedGit
from .._model.errors import LabError
from .._model.findings import Finding, Note, NotJudged, Stage, Statement
from .._model.pipeline import Served, Tree
from .._repo.repository import Repository

_VERSION_OR_RANGE = re.compile(r"[\s<>=!~^]*(v?\d+(\.[\dxX*]+){0,2}([-+\s,|].*)?|[*xX])")
_RANGE = re.compile(r"[<>=~^*|]|\.[xX]\b")
_OWN_BRANCHES = "argocd-lab"


class Mirror:
    def __init__(
        self,
        workspace: Workspace,
        repository: Repository,
        tree: Tree,
        work_tree_revisions: Collection[str],
    ) -> None:
        self._repository, self._work_tree_revisions = repository, work_tree_revisions
        self._workspace = workspace
        self._aliases: set[str] = set()
        self._branches: dict[str, str] = {}  # the user's ref for each copied branch
        self._url: str | None = None  # None until it is asked for, and after each change
        self.repo = workspace.new_repo()
        worktree.copy(tree.root, tree.files, self.repo.path)
        self.repo.commit({})
        self._git = IsolatedGit(self.repo.path)
        self._git.update_environment(GIT_NO_LAZY_FETCH="1")  # it would write into the user's repo

    @property
    def url(self) -> str:
        """The copy's URL. It is another after each change, since Argo CD caches a URL's refs."""
        self._url = self._url or self._workspace.further_url(self.repo)
        return self._url

    def serve(self, revision: str, url: str) -> Served:
        """Serves a revision of the repo that a source calls `url`."""
        name = revision.removeprefix("refs/heads/")
        if name in self._work_tree_revisions or revision in self._work_tree_revisions:
            return self._work_tree(revision, name)
        if self._repository.has_no_history:
            reason = (
                f"the revision {revision}: with no history here, the lab took the files as they are"
            )
            return Served(self.repo.url, MAIN, True, (NotJudged(None, reason),))
        if revision in ("", "HEAD") and (default := self._repository.default_branch):
            revision = name = default  # the change goes into another branch
        branch = self._repository.branch_ref(name, url)
        try:
            served_as = self._copy_branch(branch, revision) if branch else self._copy(revision)
        except LabError as error:
            reason = f"the revision {revision} cannot be read from the local repo: {error}"
            return Served(None, revision, statements=(NotJudged(None, reason, is_whole=True),))
        if served_as:
            return Served(self.repo.url, served_as, statements=tuple(self._notes(name, branch)))
        return Served(None, revision, statements=(self._absent(revision),))

    def commit(self) -> None:
        """Publishes what was added to the copy, under every name that means the work tree."""
        self.repo.commit({})
        self._url = None
        for name in self._aliases:
            self.repo.branch(name)

    def _work_tree(self, revision: str, name: str) -> Served:
        if name not in ("", "HEAD", MAIN, *self._aliases):
            self._url = None
            try:
                self.repo.branch(name)
                self._aliases.add(name)
            except LabError:  # it is no name for a branch
                revision = MAIN
        return Served(self.repo.url, revision, is_work_tree=True)

    def _copy_branch(self, ref: str, revision: str) -> str:
        """Copies a branch, and returns its name in the copy."""
        name = revision.removeprefix("refs/heads/")
        # The copy's main is the work tree, and two remotes may have a branch of one name.
        if name == MAIN or self._branches.setdefault(name, ref) != ref:
            revision = name = f"{_OWN_BRANCHES}/{ref.removeprefix('refs/')}"
        self._transfer(ref, f"refs/heads/{name}")
        return revision

    def _notes(self, name: str, ref: str | None) -> Iterator[Note]:
        local, resolve = f"refs/heads/{name}", self._repository.resolve
        if ref and ref != local and resolve(local) not in (None, resolve(ref)):
            remote = ref.removeprefix("refs/remotes/")
            yield Note(
                None, f"The lab took {remote}, as production does. Your local {name} differs."
            )

    def _copy(self, revision: str) -> str | None:
        """Copies the tags or the commit of a revision. Returns the revision if the repo has it."""
        repository = self._repository
        tag = f"refs/tags/{revision.removeprefix('refs/tags/')}"
        has_tag, is_range = tag in repository.refs, bool(_RANGE.search(revision))
        if _VERSION_OR_RANGE.fullmatch(revision) and (has_tag or is_range):
            if is_range and repository.is_partial:
                return None
            self._transfer("refs/tags/*", "refs/tags/*")
        elif has_tag or revision in repository.refs:
            ref = tag if has_tag else revision
            self._transfer(ref, ref)
        elif re.fullmatch(r"[0-9a-fA-F]{7,40}", revision) and (sha := repository.resolve(revision)):
            self._transfer(sha, f"refs/heads/{_OWN_BRANCHES}/{sha}")
        else:
            return None
        return revision

    def _transfer(self, source: str, target: str) -> None:
        root, self._url = str(self._repository.root), None
        if any(ref.startswith("refs/tags/") for ref in self._repository.refs) or "*" not in source:
            self._git.fetch("--quiet", "--no-tags", "--update-shallow", root, f"+{source}:{target}")
            self._git.push("--quiet", "origin", f"+{target}:{target}")

    def _absent(self, revision: str) -> Statement:
        is_never_cloned = revision.startswith("refs/") and not revision.startswith(
            ("refs/heads/", "refs/tags/")
        )
        if self._repository.is_partial or is_never_cloned:
            reason = (
                f"the revision {revision} is not in this clone, which holds only a part of the "
                f"repo. Fetch it, or pass --revision {revision} if it means the work tree."
            )
            return NotJudged(None, reason, is_whole=True)
        names = {
            re.sub(r"refs/(heads|tags|remotes/[^/]+)/", "", ref) for ref in self._repository.refs
        }
        close = get_close_matches(revision, names | {*self._work_tree_revisions}, 1)
        fix = f"Fetch it if it exists, or pass --revision {revision} if it means the work tree."
        return Finding(
            Stage.GENERATION,
            None,
            f"The repo has no branch, tag or commit {revision}, so Argo CD cannot resolve "
            "that revision.",
            f"Did you mean {close[0]}?" if close else fix,
            ("targetRevision",),
        )
