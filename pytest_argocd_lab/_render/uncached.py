"""A new render with its Secrets' data, on the embedded backend.

argocd-server hides that data, and answers from the repo-server's cache. The cache holds the
manifests as they were rendered, so the lab empties an app's part of it and reads what comes.
"""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from .._client.connection import Connection
from .._model.errors import LabError
from .._model.objects import Object, dig, qualified_kind
from . import renderer


def render(lab: Connection, app: Object) -> list[Object]:
    """Returns the manifests. No two apps of one name can be rendered at once."""
    with _cache(lab) as cache:
        pattern = f"mfst|*|{app['metadata']['name']}|*"
        for key in _of_app(cache.keys(pattern), app):
            cache.delete(key)
        shown = renderer.render(lab, app)[0]
        entries = [json.loads(cache.get(key)) for key in _of_app(cache.keys(pattern), app)]
    of_sources = [dig(each, "manifestResponse", "manifests", default=[]) for each in entries]
    texts = [text for own in sorted(of_sources) for text in own]  # the keys come in any order
    secrets = [obj for obj in map(json.loads, texts) if obj and is_secret(obj)]
    others = [obj for obj in shown if not is_secret(obj)]
    if not entries or len(secrets) + len(others) != len(shown):
        raise LabError(f"the lab cannot read the cache of Argo CD {lab.version}")
    return [*others, *secrets]


def is_secret(obj: Object) -> bool:
    return qualified_kind(obj) == "Secret"


def _of_app(keys: list[bytes], app: Object) -> list[bytes]:
    """Leaves out the keys in which the name is that of a namespace."""
    return [key for key in keys if key.decode().split("|")[2] == app["metadata"]["name"]]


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
