"""Charts and repos of other servers, with the cache that lets a later run work offline.

The server is always asked first. Its last good answer is used only when it cannot be reached.
"""

import hashlib
import json
import re
import tempfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date
from pathlib import Path

from .._model.config import Login
from .._tools import cache
from . import forwarding
from .exchange import UNREACHABLE, Request, Response, refusal

_KEPT_HEADERS = "content-type content-encoding content-length docker-content-digest etag link"
# These select the content. The login does not: what was read with one can be used offline.
_SELECTING_HEADERS = ("accept", "accept-encoding", "git-protocol", "range")
_BELOW_A_SOURCE = r"/(info/refs|git-upload-pack|index\.yaml|(manifests|blobs|tags)/[^/]*)$"


class RemoteSources:
    def __init__(self, logins: Sequence[Login], allowed_hosts: Collection[str]) -> None:
        self.logins, self.allowed_hosts = logins, allowed_hosts
        # Each is by the URL of a repo, a Helm repository or an OCI chart.
        self.from_cache: dict[str, date] = {}  # when the answer was stored
        self.unreachable: dict[str, str] = {}  # why
        self.asking_for_a_login: set[str] = set()

    def answer(self, request: Request) -> Response:
        entry, source = _entry_of(request), _source_of(request)
        stored = _stored(entry)
        if stored and "etag" in stored.headers:
            condition = {"if-none-match": stored.headers["etag"]}
            request = replace(request, headers={**request.headers, **condition})
        try:
            response = forwarding.fetch(request, self.logins, self.allowed_hosts)
            if response.status >= 500:
                raise OSError(f"it answers with the status {response.status}")
        except OSError as error:
            if stored:
                self.from_cache[source] = date.fromtimestamp(entry.stat().st_mtime)
                return stored
            self.unreachable[source] = error.strerror or str(error)
            return refusal(UNREACHABLE, self.unreachable[source])
        if response.status in (401, 403):
            self.asking_for_a_login.add(source)
        if response.status == 304 and stored:
            return stored
        if response.status in (200, 404):  # Kustomize needs the 404 for a remote base
            return replace(response, chunks=_storing(response, entry))
        return response

    def notices(self) -> list[str]:
        cached = (
            f"{url} cannot be reached, so the lab used its cached answer of {day}"
            for url, day in self.from_cache.items()
        )
        lacking = (f"{url} cannot be reached: {why}" for url, why in self.unreachable.items())
        return sorted([*cached, *lacking])


def cache_folder() -> Path:
    return cache.cache_root() / "charts"


def _source_of(request: Request) -> str:
    url = request.url
    path = re.sub(_BELOW_A_SOURCE, "", url.path)
    if path.startswith("/v2/"):
        return f"oci://{url.netloc}{path.removeprefix('/v2')}"
    return f"{url.scheme}://{url.netloc}{path}"


def _entry_of(request: Request) -> Path:
    selecting = [request.headers.get(name) for name in _SELECTING_HEADERS]
    key = json.dumps([request.method, request.url.geturl(), selecting]).encode() + request.body
    return cache_folder() / f"{hashlib.sha256(key).hexdigest()[:32]}.http"


def _stored(entry: Path) -> Response | None:
    """An entry is a line of JSON with the status and the headers, and then the content."""

    def content() -> Iterator[bytes]:
        with entry.open("rb") as file:
            file.readline()
            yield from iter(lambda: file.read(1 << 16), b"")

    with suppress(OSError, ValueError, TypeError), entry.open("rb") as file:
        status, headers = json.loads(file.readline())
        return Response(status, headers, content())
    return None


def _storing(response: Response, entry: Path) -> Iterator[bytes]:
    """Yield the content, and store it once it is whole."""
    headers = {k: v for k, v in response.headers.items() if k in _KEPT_HEADERS.split()}
    with tempfile.SpooledTemporaryFile(1 << 20) as whole:
        whole.write(json.dumps([response.status, headers]).encode() + b"\n")
        last = b""
        for chunk in response.chunks:
            whole.write(chunk)
            yield last
            last = chunk
        whole.seek(0)
        with suppress(OSError):  # with a read-only cache, the next run needs the server again
            entry.parent.mkdir(0o700, parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=entry.parent, delete=False) as draft:
                draft.writelines(whole)
            Path(draft.name).replace(entry)
        yield last  # only now, since the command may end once the client has it all
