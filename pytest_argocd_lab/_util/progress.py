"""Progress of a start, a download or a check: reported in one process, perhaps shown in another."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, Protocol

SECONDS_BETWEEN_LINES = 10


class Progress(Protocol):
    def __call__(self, phase: str, done: int = 0, total: int = 0, awaited: str = "") -> None:
        """Says which phase is under way. It counts bytes or, with what is `awaited`, apps."""


@contextmanager
def progress_display(is_shown: bool = True, new_line: bool = False) -> Iterator[Progress]:
    """Yield a display on standard error: a line for each phase, and its counts.

    Those are a bar on a terminal. In a pipe, they and repeated phases get a line now and then.
    """
    current, printed_at, turn = None, 0.0, threading.Lock()
    bar: Any = None
    verbs: set[str] = set()

    def show(phase: str, done: int = 0, total: int = 0, awaited: str = "") -> None:
        nonlocal current, bar, printed_at
        if not is_shown:
            return
        with turn:
            # A large repo goes through such phases hundreds of times.
            verb = phase.partition(" ")[0]
            is_noise = verb in verbs and time.monotonic() - printed_at < SECONDS_BETWEEN_LINES
            if phase != current and is_noise and not sys.stderr.isatty():
                return
            if phase != current:
                verbs.add(verb)
                stack.close()
                start = "\n" if new_line and current is None else ""
                print(f"{start}argocd-lab: {phase}", file=sys.stderr, flush=True)
                current, bar, printed_at = phase, None, time.monotonic()
            counts = f"{done} of {total}, waiting for {awaited}"
            if not awaited:
                counts = f"{done >> 20} of {total >> 20} MiB"
            if total and sys.stderr.isatty():
                bar = bar or stack.enter_context(_bar())
                bar.update(bar.task_ids[0], completed=done, total=total, description=counts)
            elif total and time.monotonic() - printed_at > SECONDS_BETWEEN_LINES:
                print(f"argocd-lab:   {counts}", file=sys.stderr, flush=True)
                printed_at = time.monotonic()

    with ExitStack() as stack:
        yield show


def _bar() -> Any:
    from rich import progress
    from rich.console import Console

    columns = (progress.BarColumn(20), progress.TextColumn("{task.description}", markup=False))
    bar = progress.Progress(*columns, console=Console(stderr=True), transient=True)
    bar.add_task("")
    return bar
