"""Asking an embedded lab's keeper to do something, over a socket in the lab's private folder."""

import json
import socket
import socketserver
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from .._model.errors import LabError
from .._util.unix_sockets import short_address
from .folder import LabFolder

_SOCKET = "keeper.sock"


def can_ask(folder: LabFolder) -> bool:
    return (folder.path / _SOCKET).exists()


def ask(folder: LabFolder, *words: str) -> None:
    """Return once the keeper has done it, and raises what the keeper raised."""
    try:
        with _request(folder, words) as connection, connection.makefile("rb") as answer:
            error = json.loads(answer.readline())
    except (OSError, ValueError) as cause:
        error = f"The lab's keeper does not answer: {cause}"
    if error:
        folder.raise_if_down()
        raise LabError(error)


def tell(folder: LabFolder, *words: str) -> None:
    """Return at once. The keeper does it before any later request."""
    with _request(folder, words):
        pass


@contextmanager
def _request(folder: LabFolder, words: tuple[str, ...]) -> Iterator[socket.socket]:
    with (
        short_address(folder.path / _SOCKET) as address,
        socket.socket(socket.AF_UNIX) as connection,
    ):
        connection.connect(address)
        connection.sendall(json.dumps(words).encode() + b"\n")
        yield connection


def serve(folder: LabFolder, act: Callable[..., None]) -> None:
    """Calls `act` with the words of each request, one request at a time."""

    class Handler(socketserver.StreamRequestHandler):
        def handle(self) -> None:
            error = None
            try:
                act(*json.loads(self.rfile.readline()))
            except LabError as cause:
                error = str(cause)
            with suppress(BrokenPipeError):
                self.wfile.write(json.dumps(error).encode() + b"\n")

    with short_address(folder.path / _SOCKET) as address:
        server = socketserver.UnixStreamServer(address, Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
