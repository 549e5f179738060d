"""The values that a test reads from the lab, so that a failed wait can say what it saw."""

import inspect
import reprlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import wraps
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")
_SHORT = reprlib.Repr()
_SHORT.maxstring = 120


@dataclass(frozen=True)
class Call:
    name: str
    arguments: dict[str, Any]
    result: Any

    def __str__(self) -> str:
        arguments = ", ".join(map(repr, self.arguments.values()))
        return f"{self.name}{f'({arguments})' if arguments else ''} = {_SHORT.repr(self.result)}"


_log: ContextVar[list[Call] | None] = ContextVar("log", default=None)


@contextmanager
def collecting() -> Iterator[list[Call]]:
    """Meanwhile, calls go into the yielded list and into no outer one."""
    calls: list[Call] = []
    token = _log.set(calls)
    try:
        yield calls
    finally:
        _log.reset(token)


def logged(method: Callable[P, T]) -> Callable[P, T]:
    """Notes each call of a method that returns, and none that it makes itself."""

    @wraps(method)
    def call(*args: P.args, **options: P.kwargs) -> T:
        __tracebackhide__ = True
        with collecting():
            result = method(*args, **options)
        if (log := _log.get()) is not None:
            arguments = dict(inspect.signature(method).bind(*args, **options).arguments)
            del arguments["self"]
            log.append(Call(method.__name__, arguments, result))
        return result

    return call
