"""How an AppProject judges a test's app by its production URLs, although it reads the lab's.

The lab's URL for a repo or a cluster ends with the production URL that it stands for. The project
gets each of its patterns once more, with the same beginning. So Argo CD's own matching permits and
refuses the stand-in as it would the original:

    app      https://git.test/team/shop.git  ->  LAB/repo-1.for/https+/_/git.test/team/shop.git
    project  https://git.test/team/*         ->  LAB/*.for/https+/_/git.test/team/*
"""

import hashlib
import re
from collections.abc import Callable, Sequence
from copy import deepcopy

from .._model.application import IN_CLUSTER
from .._model.objects import Object, dig
from .._model.record import Record

_MATCH_ALL = ("*", "", None)


def repo_path(url: str) -> str:
    """Return a URL or a pattern as a relative path that a glob matches in the same way.

    Like Argo CD, it ignores case, a final .git, and the two spellings of an SSH address.
    """
    text = url.strip().lower().removesuffix(".git")
    if re.fullmatch(r"[^/:]*@[^@]+", text):
        text = text.replace(":", "/", 1)
    text = re.sub(r"[^/]*:[^/]*@", lambda login: _digest(login[0]), text.removeprefix("ssh://"))
    parts = text.replace(":", "+").replace("@", "=").split("/")
    return "/".join(part if part.strip(".") else f"_{part}" for part in parts)


def with_stand_ins(project: Object, lab: Record) -> Object:
    """Return the project's spec, with a twin for each of its patterns for a repo or a cluster."""
    spec = deepcopy(dig(project, "spec", default={}))
    repos, clusters = f"{lab.git_url}*.for/", f"{lab.api_url}?as=*&for="
    own = [
        each for each in spec.get("sourceRepos") or [] if _is_about_production(each, lab.git_url)
    ]
    _extend(spec, "sourceRepos", [_twin(each, lambda url: repos + repo_path(url)) for each in own])
    for key in ("destinations", "destinationServiceAccounts"):
        twins = [
            {**entry, "server": _twin(entry["server"], lambda url: clusters + url)}
            for entry in spec.get(key) or []
            if _is_about_production(dig(entry, "server"), f"{lab.api_url}?as=")
        ]
        _extend(spec, key, twins)
    return dict(spec)


def names_repos_or_clusters(project: Object) -> bool:
    entries = dig(project, "spec", "destinations", default=[])
    patterns = [dig(entry, key) for entry in entries for key in ("server", "name")]
    patterns += dig(project, "spec", "sourceRepos", default=[])
    return any(pattern not in _MATCH_ALL for pattern in patterns)


def undecided_cluster(project: Object, name: str | None, server: str | None) -> str | None:
    """Return a destination's pattern for what the lab does not know: a cluster's name or URL."""
    unknown, known = ("server", "name") if name else ("name", "server")
    if name and server:
        return None
    entries = dig(project, "spec", "destinations", default=[])
    patterns = (dig(each, unknown) for each in entries if not dig(each, known))
    return next(
        (each for each in patterns if each not in (*_MATCH_ALL, IN_CLUSTER, "in-cluster")), None
    )


def _is_about_production(pattern: object, own_prefix: str) -> bool:
    is_specific = isinstance(pattern, str) and pattern not in _MATCH_ALL
    return is_specific and not str(pattern).removeprefix("!").startswith(own_prefix)


def _twin(pattern: str, stand_in: Callable[[str], str]) -> str:
    denial, url = ("!", pattern[1:]) if pattern.startswith("!") else ("", pattern)
    return denial + stand_in(url)


def _extend(spec: Object, key: str, twins: Sequence[object]) -> None:
    if new := [each for each in twins if each not in spec[key]]:
        spec[key] += new


def _digest(login: str) -> str:
    return hashlib.sha256(login.encode()).hexdigest()[:8]
