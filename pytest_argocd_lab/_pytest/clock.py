"""Stops pytest-timeout's clock while the lab does slow work of its own."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pytest


class Clock:
    def __init__(self) -> None:
        self._running: tuple[pytest.Item, Any, float] | None = None

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_timeout_set_timer(self, item: pytest.Item, settings: Any) -> None:
        self._running = (item, settings, time.monotonic())

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_timeout_cancel_timer(self) -> None:
        self._running = None

    @contextmanager
    def stopped(self) -> Iterator[None]:
        if not self._running:
            yield
            return
        item, settings, started = self._running
        left = max(settings.timeout - (time.monotonic() - started), 0.1)
        item.config.hook.pytest_timeout_cancel_timer(item=item)
        try:
            yield
        finally:
            rest = settings._replace(timeout=round(left, 1))
            item.config.hook.pytest_timeout_set_timer(item=item, settings=rest)
