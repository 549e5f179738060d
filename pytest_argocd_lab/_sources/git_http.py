"""Git's protocol over HTTP, answered by the real `git upload-pack`."""

import gzip
import os
import re
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from .._gateway.exchange import Request, Response
from .._util.processes import spawn

_ENDINGS = r"/+(info/refs|git-upload-pack)$"
_GREETING = b"001e# service=git-upload-pack\n0000"


def repo_url(request: Request) -> str | None:
    """Return the URL of the repo that git asks for, or None if the request is not git's."""
    path, count = re.subn(_ENDINGS, "", request.url.path)
    return f"{request.url.scheme}://{request.url.netloc}{path}" if count else None


def revisions_asked_for(request: Request) -> list[str]:
    """Return the branches, tags and commits that a fetch names, as Kustomize's does."""
    text = _body(request).decode(errors="replace")
    if "ref-prefix refs/heads/\n" in text:  # it takes all that there is
        return []
    names = re.findall(r"ref-prefix (?:refs/heads/(.+)|(HEAD))\n|want ([0-9a-f]{40})", text)
    return ["".join(groups) for groups in names]


def answer(git_dir: Path, request: Request) -> Response:
    is_first = request.method == "GET"
    content_type = f"application/x-git-upload-pack-{'advertisement' if is_first else 'result'}"
    return Response(200, {"content-type": content_type}, _upload_pack(git_dir, request, is_first))


def _upload_pack(git_dir: Path, request: Request, is_first: bool) -> Iterator[bytes]:
    protocol = request.headers.get("git-protocol", "")
    command = ["git", "-c", "pack.compression=0", "-c", "pack.window=0", "upload-pack"]
    command += ["--stateless-rpc", "--advertise-refs"] if is_first else ["--stateless-rpc"]
    env = {"PATH": os.environ.get("PATH", os.defpath), "GIT_CONFIG_NOSYSTEM": "1"}
    if is_first and "version=2" not in protocol:
        yield _GREETING
    with tempfile.TemporaryFile() as body:
        body.write(_body(request))
        body.seek(0)
        options = {"stdin": body, "stderr": subprocess.DEVNULL}
        with spawn(
            [*command, git_dir], None, env=env | {"GIT_PROTOCOL": protocol}, **options
        ) as git:
            assert git.stdout
            while chunk := os.read(git.stdout.fileno(), 1 << 16):
                yield chunk


def _body(request: Request) -> bytes:
    is_packed = request.headers.get("content-encoding") == "gzip"
    return gzip.decompress(request.body) if is_packed else request.body
