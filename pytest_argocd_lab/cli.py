"""The argocd-lab command. Each subcommand's module is imported only when it is called."""

import atexit
import gc
import os
import signal
import sys
from contextlib import nullcontext
from importlib import import_module

from ._commands.parser import parse
from ._commands.signals import Interrupted, as_interruptions
from ._model.errors import CommandFailed, LabError


def main(argv: list[str] | None = None) -> int:
    """0 is good, 1 is a finding or a failed test, 2 a wrong call or a lab that did not start."""
    if argv is None:  # the process is the command's own
        gc.set_threshold(100_000, 20, 100)  # manifests are many small objects, and no garbage
        atexit.register(gc.freeze)
    try:
        try:
            arguments = parse(sys.argv[1:] if argv is None else argv)
        finally:
            sys.stdout.flush()  # --help
        # `lessons` is pytest, and takes signals as that does.
        with nullcontext() if arguments.command == "lessons" else as_interruptions():
            module = import_module(f"._commands.{arguments.module}", __package__)
            status = int(getattr(module, arguments.command)(arguments))
            sys.stdout.flush()
            return status
    except BrokenPipeError:  # the reader has seen enough, as `head` does
        for stream in (sys.stdout, sys.stderr):  # or Python would fail on them again as it exits
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        return 128 + signal.SIGPIPE
    except (LabError, CommandFailed, AssertionError) as error:
        print(f"argocd-lab: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt as interruption:
        return interruption.status if isinstance(interruption, Interrupted) else 130
