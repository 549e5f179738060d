"""From a source's URL and revision to what the lab serves for it."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from .._client.repo import MAIN
from .._client.workspace import Workspace
from .._model import application
from .._model.config import Login
from .._model.errors import LabError
from .._model.findings import Note, NotJudged, Statement
from .._model.messages import why_unreadable
from .._model.objects import Object
from .._model.pipeline import Served, SourceMap, Tree
from .._repo.repository import Repository, address
from .._repo.source_files import folder_of, join
from .chart_folders import Charts
from .mirror import Mirror
from .rewrite import with_dry_source

_ONLY_IN_A_CLUSTER = re.compile(r"\.svc(\.cluster\.local)?\.?$")


def sources_of(app: Object) -> list[Object]:
    return application.sources(with_dry_source(app)["spec"])


def map_to_test_repo(workspace: Workspace, url: str, sources: list[Object]) -> SourceMap:
    """Maps every foreign Git source to a test's repo. A revision that it lacks becomes main."""
    refs = workspace.refs(url)

    def serve(revision: str) -> Served:
        spellings = {revision, f"refs/heads/{revision}", f"refs/tags/{revision}"}
        is_known = (
            revision in ("", "HEAD") or "{{" in revision or spellings & {*refs, *refs.values()}
        )
        return Served(url, revision if is_known else MAIN)

    foreign = [s for s in sources if application.is_git(s) and s["repoURL"] not in workspace.repos]
    return {key: serve(key[2]) for key in map(application.source_key, foreign)}


@dataclass(frozen=True)
class SourceOptions:
    """How the user wants sources to be read."""

    work_tree_revisions: Collection[str] = ("", "HEAD", MAIN)
    local_copies: Mapping[str, Path] = field(default_factory=dict)  # by URL
    logins: tuple[Login, ...] = ()


class Sources:
    """Serves what the apps of one tree read, each source once."""

    def __init__(
        self, workspace: Workspace, repository: Repository, tree: Tree, options: SourceOptions
    ) -> None:
        self._workspace, self._repository, self._tree = workspace, repository, tree
        self._options, self._names = options, set(tree.files)
        self._local_copies = {address(url): path for url, path in options.local_copies.items()}
        self._mirrors: dict[Path, Mirror] = {}
        self._served: dict[tuple[str, str, str], Served | None] = {}
        self._seen_charts: set[str] = set()
        self._guessed: set[str] = set()
        self._dependency_errors: dict[str, str] = {}  # by the chart's folder

    def guess_from(self, specs: Iterable[Object]) -> None:
        """Decides which URLs mean a fork, a mirror or a repo with no remote.

        `specs` have sources.
        """
        remotes = self._repository.remotes
        pairs = [
            (spec, source)
            for spec in specs
            for source in application.sources(spec)
            if application.is_git(source)
            and "{{" not in source["repoURL"]
            and address(source["repoURL"]) not in self._local_copies
        ]
        named = {address(source["repoURL"]) for _, source in pairs}
        repo_names = {remote.rpartition("/")[2] for remote in remotes}
        if len(named) == 1 and not remotes:
            self._guessed = named
        elif not named & remotes:
            self._guessed = {
                address(source["repoURL"])
                for spec, source in pairs
                if address(source["repoURL"]).rpartition("/")[2] in repo_names
                or any((self._tree.root / path).exists() for path in _paths_read(spec, source))
            }

    def is_work_tree(self, source: Object) -> bool:
        """Whether a source reads this tree."""
        url, _, revision = application.source_key(source)
        local = self._local_copies.get(address(url))
        is_own = address(url) in self._repository.remotes | self._guessed
        if local:
            is_own = local.resolve() == self._repository.root
        names = {revision, revision.removeprefix("refs/heads/")}
        is_current = names & {*self._options.work_tree_revisions} or self._repository.has_no_history
        return bool(application.is_git(source) and is_own and is_current)

    def part(self, files: Iterable[str]) -> "Sources":
        """Return sources that serve only these of the tree's files, in a repo of their own."""
        tree = replace(self._tree, files=tuple(sorted(files)))
        part = Sources(self._workspace, self._repository, tree, self._options)
        part._guessed = self._guessed
        return part

    def map(self, sources: Iterable[Object]) -> SourceMap:
        sources = list(sources)
        by_key = {application.source_key(source): source for source in sources}
        for key in by_key.keys() - self._served.keys():
            self._served[key] = self._serve(by_key[key])
        source_map = {key: served for key in by_key if (served := self._served[key])}
        self._add_dependencies(
            s
            for s in sources
            if (own := source_map.get(application.source_key(s))) and own.is_work_tree
        )
        # Last, since each of the above may have changed a copy, and so its URL.
        urls = {mirror.repo.url: mirror for mirror in self._mirrors.values()}
        return {
            key: replace(each, url=urls[each.url].url) if each.url in urls else each
            for key, each in source_map.items()
        }

    def dependency_error(self, sources: Iterable[Object]) -> str:
        """Return why Helm could not fetch the charts' dependencies, which Argo CD hides."""
        folders = (folder_of(source) for source in sources if "path" in source)
        return " ".join(self._dependency_errors.get(folder, "") for folder in folders)

    def of_this_tree(self, folder: str) -> Object:
        """Return a source for one of the tree's own folders."""
        self._add_dependencies([{"path": folder}])
        return {"repoURL": self._own.url, "path": folder}

    @property
    def _own(self) -> Mirror:
        root, revisions = self._repository.root, self._options.work_tree_revisions
        if root not in self._mirrors:
            self._mirrors[root] = Mirror(self._workspace, self._repository, self._tree, revisions)
        return self._mirrors[root]

    @cached_property
    def _charts(self) -> Charts:
        return Charts(self._workspace.connection, self._options.logins, self._repository.temporary)

    def _serve(self, source: Object) -> Served | None:
        url, chart, revision = application.source_key(source)
        local = self._local_copies.get(address(url))
        if local and not chart and local.resolve() != self._repository.root:
            return replace(self._mirror_of(local).serve(revision, url), is_work_tree=False)
        if application.is_git(source) and (local or address(url) in self._repository.remotes):
            return self._own.serve(revision, url)
        if application.is_git(source) and address(url) in self._guessed:
            served = self._own.serve(revision, url)
            return replace(served, statements=(*served.statements, self._about_guess(url)))
        if not local and _ONLY_IN_A_CLUSTER.search(address(url).partition("/")[0]):
            return _unreadable(revision, why_unreadable("no such host", url))
        return self._serve_chart(url, chart, revision, local) if chart and revision else None

    def _mirror_of(self, folder: Path) -> Mirror:
        if folder not in self._mirrors:
            repository = Repository(folder.resolve(), self._repository.temporary)
            revisions = repository.work_tree_revisions(None, [])
            self._mirrors[folder] = Mirror(
                self._workspace, repository, repository.work_tree, revisions
            )
        return self._mirrors[folder]

    def _serve_chart(self, url: str, chart: str, version: str, local: Path | None) -> Served | None:
        try:
            folder, error = (
                (self._charts.from_folder(local, chart), None)
                if local
                else self._charts.fetch(url, chart, version)
            )
        except LabError as cause:
            if local:
                raise LabError(f"Cannot serve the chart {chart} from {local}: {cause}") from None
            reason = why_unreadable(str(cause), url)
            return (
                _unreadable(version, reason) if reason else None
            )  # Argo CD will say what is wrong
        doubt = NotJudged(
            None,
            f"which version of {chart} {version} means now: {url} cannot be read, so the "
            "lab took that of an earlier run",
        )
        return Served(
            self._workspace.serve(folder, folder.name), version, statements=(doubt,) * bool(error)
        )

    def _add_dependencies(self, sources: Iterable[Object]) -> None:
        """Commits the remote dependencies of the tree's charts to the lab's copy."""
        folders = {folder_of(source) for source in sources if "path" in source} - self._seen_charts
        self._seen_charts |= folders
        charts = [each for each in folders if join(each, "Chart.yaml") in self._names]
        is_changed = False
        for folder in charts:
            try:
                is_changed |= self._charts.add_dependencies(self._own.repo.path / folder)
            except LabError as error:
                self._dependency_errors[folder] = f"helm dependency build failed: {error}"
        if is_changed:
            self._own.commit()

    def _about_guess(self, url: str) -> Statement:
        if not self._repository.remotes:
            return Note(None, f"This repo has no remote, so the lab took {url} to mean it.")
        return NotJudged(
            None,
            f"whether {url} is this repo: it is none of its remotes, and only resembles it. The "
            f"lab took it to be. If it is, say so with --map {url}=.",
        )


def _unreadable(revision: str, reason: str | None) -> Served:
    return Served(None, revision, statements=(NotJudged(None, reason or "", is_whole=True),))


def _paths_read(spec: Object, source: Object) -> list[str]:
    files = [
        pair for each in application.sources(spec) for pair in application.value_files(spec, each)
    ]
    paths = [str(source.get("path", "")), *(path for holder, path in files if holder is source)]
    paths = [re.split(r"[*{]", path)[0] for path in paths]  # a set's, up to its first variable
    return [path.lstrip("/") for path in paths if path.strip("./") and "\0" not in path]
