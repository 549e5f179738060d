"""The one shell in which a page's commands run, as a reader would type them."""

import os
import select
import shlex
import signal
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from subprocess import PIPE
from typing import Self

from .._util.processes import spawn
from .._util.waiting import attempts

_LONGEST_OUTPUT = 1 << 20


@dataclass(frozen=True)
class Outcome:
    output: str  # with standard error
    status: int | None  # None if the command did not end in time, or ended the shell
    has_timed_out: bool = False


class PageShell:
    def __init__(
        self, folder: Path, scratch: Path, variables: Mapping[str, str], guard: Callable[[], None]
    ) -> None:
        """`guard` raises if there is no use in waiting any longer."""
        self._scratch, self._guard, self._count, self._status = scratch, guard, 0, 0
        options = {"cwd": folder, "env": variables, "stdin": PIPE, "start_new_session": True}
        self._process = spawn(["bash", "--noprofile", "--norc"], None, bufsize=0, **options)
        self._send("shopt -s expand_aliases")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """What the page has left running in the background ends too."""
        with suppress(ProcessLookupError), self._process:
            os.killpg(self._process.pid, signal.SIGKILL)

    def run(self, command: str, timeout: float) -> Outcome:
        self._count += 1
        script, output = (self._scratch / f"{name}-{self._count}" for name in ("command", "output"))
        script.write_text(f"{command}\n", encoding="utf-8")
        output.touch()
        files = f"{shlex.quote(str(script))} </dev/null >{shlex.quote(str(output))} 2>&1"
        self._send(f'(exit {self._status}) && :; . {files}; builtin echo "status $?"')
        status, has_timed_out = self._await_status(timeout)
        self._status = status or 0
        with output.open("rb") as file:
            text = file.read(_LONGEST_OUTPUT).decode(errors="replace")
        return Outcome(text.replace(f"{script}: line 1: ", "bash: "), status, has_timed_out)

    def folder(self) -> Path:
        """Return the one that the page has changed to."""
        status, outcome = self._status, self.run("builtin pwd -P", 10)
        self._status = status
        return Path(outcome.output.splitlines()[-1])

    def _await_status(self, timeout: float) -> tuple[int | None, bool]:
        assert self._process.stdout
        for _ in attempts(timeout, longest=0.001):
            self._guard()
            if select.select([self._process.stdout], [], [], 0.5)[0]:
                if not (line := self._process.stdout.readline()):
                    return None, False
                if line.startswith(b"status "):  # other lines come of `set -x`
                    return int(line.split()[1]), False
            elif self._process.poll() is not None:
                return None, False
        return None, True

    def _send(self, line: str) -> None:
        assert self._process.stdin
        with suppress(BrokenPipeError):  # the wait for its status says that
            self._process.stdin.write(f"{line}\n".encode())
