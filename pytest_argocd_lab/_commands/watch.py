"""--watch: running `check` or `diff` again on each save."""

import os
import sys
from argparse import Namespace
from collections.abc import Callable
from contextlib import suppress
from copy import copy
from pathlib import Path

from .._model.errors import CommandFailed, LabError
from .._repo.repository import Repository, root_of
from .._state import locations, warm
from .._util.waiting import attempts


def is_warm(arguments: Namespace) -> bool:
    return bool(arguments.warm or arguments.watch)


def once_or_on_each_save(command: Callable[[Namespace], int], arguments: Namespace) -> int:
    """With --watch only a signal ends it. A fault in the files is shown, and awaits its fix."""
    if not arguments.watch:
        return command(arguments)
    root = root_of(arguments.repo, arguments.paths or [Path.cwd()])
    outputs = [arguments.markdown, arguments.junit, arguments.lab_report]
    written = {path.resolve() for path in outputs if path}
    with locations.temporary_folder() as temporary, warm.ending_new_labs(not arguments.warm):
        repository = Repository(root, temporary)
        while True:
            seen = _state_of(repository, written)
            try:
                command(copy(arguments))
            except (LabError, CommandFailed) as error:
                print(f"argocd-lab: {error}", file=sys.stderr)
            sys.stdout.flush()
            print("argocd-lab: waiting for a save; Ctrl-C ends this", file=sys.stderr, flush=True)
            last = seen
            for _ in attempts(float("inf"), longest=0.5):
                before, last = last, _state_of(repository, written)
                if last == before != seen:  # an editor may save in several steps
                    break


def _state_of(repository: Repository, written: set[Path]) -> set[tuple[str, int, int]]:
    """Return what a save changes. This command's own output is no part of it."""
    streams = [os.fstat(descriptor) for descriptor in (1, 2)]
    state = set()
    with suppress(LabError, OSError):  # a file has just gone
        for name in repository.files_on_disk():
            status = (path := repository.root / name).lstat()
            if path not in written and not any(os.path.samestat(status, own) for own in streams):
                state.add((name, status.st_ctime_ns, status.st_size))
    return state
