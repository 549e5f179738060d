"""Argo CD's cache in Redis."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from .._model.errors import LabError
from .._util.unix_sockets import short_address
from .connection import Connection

_FORGET_REFS = (
    "for _, key in ipairs(redis.call('keys', 'git-refs|*')) do redis.call('del', key) end"
)


@contextmanager
def client(lab: Connection) -> Iterator[Any]:
    """Yield a Redis client. Only the embedded backend has one."""
    import redis  # it is slow to import, and most runs need none

    try:
        with (
            short_address(lab.folder.redis_socket) as address,
            redis.Redis(unix_socket_path=address) as connected,
        ):
            yield connected
    except redis.RedisError as error:
        raise LabError(f"the lab's Redis does not answer: {error}") from None


def forget_refs(lab: Connection) -> None:
    """Make the repo-server ask each repo anew which commit a branch or a tag names."""
    if lab.record.backend == "embedded":
        with client(lab) as cache:
            cache.eval(_FORGET_REFS, 0)
        return
    script = 'REDISCLI_AUTH="$REDIS_PASSWORD" redis-cli -e eval "$0" 0'
    pod = ["-n", lab.namespace, "deploy/argocd-redis", "-c", "redis"]
    lab.commands.kubectl(["exec", *pod, "--", "sh", "-c", script, _FORGET_REFS])
