"""The two ways to start a program: to its end, or in the background."""

import os
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ._errors import CommandFailed, LabError

Arguments = Sequence[str | os.PathLike[str]]


def run(
    args: Arguments,
    *,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    input: str = "",
    check: bool = True,
    timeout: float | None = 300,
) -> subprocess.CompletedProcess[str]:
    __tracebackhide__ = True
    command = [str(part) for part in args]
    try:
        done = subprocess.run(
            command,
            env=env,
            cwd=cwd,
            input=input,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=timeout,
        )
    except OSError as error:
        raise LabError(f"Cannot run {command[0]}: {error.strerror}.") from None
    except subprocess.TimeoutExpired:
        raise LabError(f"{' '.join(command[:4])} did not end within {timeout:g} s.") from None
    if check and done.returncode:
        raise CommandFailed(done.returncode, command, done.stdout, done.stderr)
    return done


def spawn(args: Arguments, log: Path | None, **options: Any) -> subprocess.Popen[bytes]:
    """Both outputs go to `log`, or without one to a pipe."""
    options = {"stdin": subprocess.DEVNULL, "stderr": subprocess.STDOUT, **options}
    if log is None:
        return subprocess.Popen(args, **{"stdout": subprocess.PIPE, **options})
    log.parent.mkdir(exist_ok=True)
    with log.open("ab") as output:
        return subprocess.Popen(args, stdout=output, **options)
