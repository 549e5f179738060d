"""The argocd-lab command. Each subcommand's module is imported only when it is called."""

import atexit
import gc
import os
import signal
import sys
from contextlib import nullcontext, suppress

from ._commands.parser import parse
from ._commands.signals import Interrupted, as_interruptions
from ._model.errors import LabError

_NO_ANSWER = 2


def main(argv: list[str] | None = None) -> int:
    """Return the exit status. 0 and 1 are answers, and a command that has none gives 2."""
    if argv is None:  # the process is the command's own
        gc.set_threshold(100_000, 20, 100)  # manifests are many small objects, and no garbage
        sys.setswitchinterval(0.0005)  # a busy thread must not hold up the gateway's answers
        atexit.register(gc.freeze)
    try:
        return _run(sys.argv[1:] if argv is None else argv)
    except BrokenPipeError:  # the reader has seen enough, as `head` does
        _discard_output(1, 2)
        return 128 + signal.SIGPIPE
    except KeyboardInterrupt as interruption:
        return interruption.status if isinstance(interruption, Interrupted) else 130
    except Exception as error:
        with suppress(Exception):  # standard error may be on the full disk too
            from ._commands.failures import describe

            print(f"argocd-lab: {describe(error)}", file=sys.stderr, flush=True)
        if argv is None:
            _discard_output(1, 2)
        return _NO_ANSWER


def _run(argv: list[str]) -> int:
    if sys.stderr is None:  # or `print` would send progress to standard output
        _discard_output(2)
        sys.stderr = os.fdopen(2, "w")
    if sys.stdout is None:
        raise LabError("Standard output is closed. To discard the result, write >/dev/null.")
    try:
        # `lessons` is pytest, and takes signals as that does.
        with nullcontext() if argv[:1] == ["lessons"] else as_interruptions():
            return parse(argv)()
    finally:
        sys.stdout.flush()


def _discard_output(*descriptors: int) -> None:
    """Python would otherwise try to write the rest as it exits, fail, and exit with 120."""
    for descriptor in descriptors:
        os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
