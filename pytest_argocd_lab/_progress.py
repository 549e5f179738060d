"""Progress of a start or a download: reported in one process, perhaps shown in another."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol


class Progress(Protocol):
    def __call__(self, phase: str, done: int = 0, total: int = 0) -> None:
        """Says which phase is under way and, for a download, how many bytes have come."""


@contextmanager
def progress_display() -> Iterator[Progress]:
    """A line for each phase on standard error, with a bar for downloads on a terminal."""
    from rich import progress as bars
    from rich.console import Console

    console = Console(file=sys.stderr, markup=False, highlight=False, soft_wrap=True)
    display = bars.Progress(
        bars.BarColumn(),
        bars.DownloadColumn(),
        console=console,
        transient=True,
        disable=not sys.stderr.isatty(),
        redirect_stdout=False,
        redirect_stderr=False,
    )
    bar = display.add_task("", visible=False)
    current = None

    def show(phase: str, done: int = 0, total: int = 0) -> None:
        nonlocal current
        if phase != current:
            current = phase
            console.print(f"argocd-lab: {phase}")
        display.update(bar, completed=done, total=total, visible=total > 0)

    with display:
        yield show
