"""From a name such as `3.4` or `latest` to the newest such Argo CD release that can be had."""

import re
from functools import cached_property

from .._model.errors import LabError
from .._model.settings import DEFAULT_VERSION
from .._model.version import Version
from .._util.progress import Progress
from . import argocd
from .cache import Unavailable

_SUPPORTED_LINES = 3  # upstream makes patches for this many minor lines
_MOST_FAILED_DOWNLOADS = 3  # then the server is the cause, and not a release


class VersionNames:
    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._failed: set[str] = set()
        self.notices: list[str] = []  # why a newer release may have been missed

    def resolve(self, word: str) -> list[str]:
        """Return the full versions that a name stands for. Any other word is returned as it is."""
        name = word.strip().lower()
        if name == "default":
            return [DEFAULT_VERSION]
        if name == "latest":
            return [self._required(None)]
        if name == "supported":
            lines = dict.fromkeys(Version(version).line for version in self._newest_first)
            newest = filter(None, map(self._newest, lines))
            found = [version for _, version in zip(range(_SUPPORTED_LINES), newest, strict=False)]
            return found[::-1] or [self._required(None)]
        if re.fullmatch(r"v?\d+\.\d+", name):
            return [self._required(Version(name).line)]
        return [word]

    def _required(self, line: str | None) -> str:
        if version := self._newest(line):
            return version
        offered = ", ".join(reversed(self._at_hand)) or "none"
        causes = "".join(f" Note: {notice}." for notice in self.notices)
        wanted = f"Argo CD {line}" if line else "Argo CD"
        raise LabError(
            f"No release of {wanted} is available. The cache and conda-forge have: {offered}. "
            f"Name one of those, or the path of a build.{causes}"
        )

    def _newest(self, line: str | None) -> str | None:
        for version in self._newest_first:
            gives_up = len(self._failed) >= _MOST_FAILED_DOWNLOADS and version not in self._at_hand
            if line not in (None, Version(version).line) or version in self._failed or gives_up:
                continue
            try:
                return argocd.exact(version, self._progress).version
            except Unavailable as error:
                self._failed.add(version)
                self.notices.append(
                    f"Argo CD {version} is released, but cannot be downloaded: {error}"
                )
        return None

    @cached_property
    def _at_hand(self) -> list[str]:
        return [
            version for version in reversed(argocd.available_versions()) if "-rc" not in version
        ]

    @cached_property
    def _newest_first(self) -> list[str]:
        from . import release_list

        self._progress("looking up Argo CD's releases")
        listed = release_list.read()
        if listed.problem:
            self.notices.append(
                f"a newer Argo CD may exist, since the list of releases was not read in full: "
                f"{listed.problem}"
            )
        return sorted({*listed.versions, *self._at_hand}, key=Version, reverse=True)
