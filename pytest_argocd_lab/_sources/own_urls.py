"""Which of the apps' URLs mean the repo that is checked, where its remotes do not say."""

import re
from collections.abc import Collection, Iterable

from .._model import application
from .._model.findings import Note, NotJudged, Statement
from .._model.objects import Object
from .._model.pipeline import Tree
from .._model.urls import address


def guess(
    specs: Iterable[Object], tree: Tree, remotes: set[str], mapped: Collection[str]
) -> frozenset[str]:
    """Return the addresses that seem to mean a fork, a mirror or a repo with no remote."""
    pairs = [
        (spec, source)
        for spec in specs
        for source in application.sources(spec)
        if application.is_git(source)
        and "{{" not in source["repoURL"]
        and address(source["repoURL"]) not in mapped
    ]
    named = frozenset(address(source["repoURL"]) for _, source in pairs)
    if len(named) == 1 and not remotes:
        return named
    if named & remotes:
        return frozenset()
    repo_names = {remote.rpartition("/")[2] for remote in remotes}
    return frozenset(
        address(source["repoURL"])
        for spec, source in pairs
        if address(source["repoURL"]).rpartition("/")[2] in repo_names
        or any((tree.root / path).exists() for path in _paths_read(spec, source))
    )


def about_guess(url: str, has_remotes: bool) -> Statement:
    if not has_remotes:
        return Note(None, f"This repo has no remote, so the lab assumed that {url} is this repo.")
    return NotJudged(
        None,
        f"whether {url} is this repo: the URL is none of the repo's remotes, and only resembles "
        f"it. The lab assumed that it is this repo. If so, confirm that with --map {url}=.",
    )


def _paths_read(spec: Object, source: Object) -> list[str]:
    files = [
        pair
        for source in application.sources(spec)
        for pair in application.value_files(spec, source)
    ]
    paths = [str(source.get("path", "")), *(path for holder, path in files if holder is source)]
    paths = [re.split(r"[*{]", path)[0] for path in paths]  # a set's, up to its first variable
    return [path.lstrip("/") for path in paths if path.strip("./") and "\0" not in path]
