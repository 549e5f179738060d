"""Joining two connections.

As a script, this is the one process that holds a lab's network open and carries connections into
it. It imports only the standard library, so that it starts quickly and stays small.
"""

import os
import socket
import threading
from contextlib import suppress

NEW_SOCKET = b"socket"


def join(one: socket.socket, other: socket.socket) -> None:
    """Pass the bytes of each connection to the other, until one of them ends."""
    for connection in (one, other):
        with suppress(OSError):  # a Unix socket has no such option
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    threading.Thread(target=_copy, args=(other, one), daemon=True).start()
    _copy(one, other)


def _copy(source: socket.socket, target: socket.socket) -> None:
    with suppress(OSError):
        while chunk := source.recv(1 << 16):
            target.sendall(chunk)
    with suppress(OSError):
        target.shutdown(socket.SHUT_RDWR)


def _serve_keeper(keeper: socket.socket) -> None:
    """Hand out sockets of this network, and take listening sockets of the machine's."""
    keeper.send(str(os.getpid()).encode())
    while True:
        request, listeners, _, _ = socket.recv_fds(keeper, 16, 1)
        if not request:
            return
        if request == NEW_SOCKET:
            with socket.socket() as new:
                socket.send_fds(keeper, [NEW_SOCKET], [new.fileno()])
        for listener in listeners:
            arguments = (socket.socket(fileno=listener),)
            threading.Thread(target=_accept, args=arguments, daemon=True).start()


def _accept(listener: socket.socket) -> None:
    while True:
        with suppress(OSError):
            arguments = (listener.accept()[0], listener.getsockname())
            threading.Thread(target=_carry_in, args=arguments, daemon=True).start()


def _carry_in(outside: socket.socket, address: tuple[str, int]) -> None:
    with outside, suppress(OSError), socket.socket() as inside:
        inside.connect(address)
        join(outside, inside)


if __name__ == "__main__":
    _serve_keeper(socket.socket(fileno=0))
