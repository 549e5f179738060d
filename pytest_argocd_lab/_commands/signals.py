"""Lets a command clean up when it is told to end."""

import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager

_SECONDS_TO_CLEAN_UP = 2  # a terminal that closes, or a hasty finger, sends several


class Interrupted(KeyboardInterrupt):
    def __init__(self, number: int) -> None:
        self.status = 128 + number


@contextmanager
def as_interruptions() -> Iterator[None]:
    deaf_until = 0.0

    def interrupt(number: int, _: object) -> None:
        nonlocal deaf_until
        if time.monotonic() > deaf_until:
            deaf_until = time.monotonic() + _SECONDS_TO_CLEAN_UP
            raise Interrupted(number)

    before = {
        number: signal.signal(number, interrupt)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
        if signal.getsignal(number) != signal.SIG_IGN  # as under nohup
    }
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
