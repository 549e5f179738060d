"""A new render with its Secrets' data, on the embedded backend.

argocd-server hides that data, and answers from the repo-server's cache. The cache holds the
manifests as they were rendered, so the lab empties an app's part of it and reads what comes.
"""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from .._backends.argocd_settings import OPEN_PROJECT
from .._client.connection import Connection
from .._model.errors import LabError
from .._model.objects import Object, dig, qualified_kind
from .._util import documents
from . import renderer


def render(lab: Connection, app: Object, open_project: str = OPEN_PROJECT) -> list[Object]:
    """Return the manifests. No two apps of one name can be rendered at once."""
    name = app["metadata"]["name"]
    _forget(lab, name)
    shown = renderer.render(lab, app, open_project)[0]
    secrets = list(filter(is_secret, _cached(lab, name)))
    others = [obj for obj in shown if not is_secret(obj)]
    if len(secrets) + len(others) != len(shown):
        raise _unreadable(lab)
    return [*others, *secrets]


def _forget(lab: Connection, name: str) -> None:
    with _cache(lab) as cache:
        for key in _keys(cache, name):
            cache.delete(key)


def _cached(lab: Connection, name: str) -> list[Object]:
    """Return all that the repo-server has rendered for an app since `_forget`."""
    with _cache(lab) as cache:
        entries = [json.loads(cache.get(key)) for key in _keys(cache, name)]
    if not entries:
        raise _unreadable(lab)
    of_sources = [dig(each, "manifestResponse", "manifests", default=[]) for each in entries]
    texts = [text for own in sorted(of_sources) for text in own]  # the keys come in any order
    return [obj for text in texts if (obj := documents.parse_rendered(text, name))]


def is_secret(obj: Object) -> bool:
    return qualified_kind(obj) == "Secret"


def _keys(cache: Any, name: str) -> list[bytes]:
    """Leaves out the keys in which the name is that of a namespace."""
    return [key for key in cache.keys(f"mfst|*|{name}|*") if key.decode().split("|")[2] == name]


def _unreadable(lab: Connection) -> LabError:
    return LabError(f"the lab cannot read the cache of Argo CD {lab.version}")


@contextmanager
def _cache(lab: Connection) -> Iterator[Any]:
    import redis  # it is slow to import, and most runs need none

    socket = lab.folder.redis_socket
    folder = os.open(socket.parent, os.O_RDONLY)  # its own path may be too long for a socket
    try:
        with redis.Redis(unix_socket_path=f"/proc/self/fd/{folder}/{socket.name}") as client:
            yield client
    except redis.RedisError as error:
        raise LabError(f"the lab's Redis does not answer: {error}") from None
    finally:
        os.close(folder)
