"""Running a lesson page, block by block."""

import textwrap
from collections.abc import Sequence
from pathlib import Path

from .._model.errors import LabError
from .._util.waiting import attempts
from .page_blocks import Block
from .page_commands import Command, commands_of, is_as_shown
from .page_shell import Outcome, PageShell

_SHOWN_LINES = 60
Steps = Sequence[tuple[Block, Sequence[Command]]]


class PageFailed(AssertionError):
    pass


def steps_of(blocks: Sequence[Block], name: str) -> Steps:
    steps = [(own, list(commands_of(own, name)) if own.is_console else []) for own in blocks]
    if not any(commands for _, commands in steps):
        raise LabError(f"{name} has no command to run. Add a `console` block with a `$ ` line.")
    return steps


def run_steps(steps: Steps, name: str, shell: PageShell, folder: Path, timeout: float) -> None:
    for block, commands in steps:
        if block.file:
            _write(block, name, shell.folder() / block.file, folder)
        for command in commands:
            for _ in attempts(timeout if block.waits else 0, longest=1):
                outcome = shell.run(command.text, timeout)
                if not (problem := _problem(block, command, outcome)) or outcome.status is None:
                    break
            if problem:
                waited = (
                    f", also after {timeout:g} s" if block.waits or outcome.has_timed_out else ""
                )
                raise PageFailed(
                    _message(f"{name}:{command.line}: {problem}{waited}", command, outcome)
                )


def _write(block: Block, name: str, path: Path, folder: Path) -> None:
    place = f"{name}:{block.line - 1}"
    if not path.resolve().is_relative_to(folder.resolve()):
        raise LabError(f"{place}: {block.file} is outside the page's folder. Give a relative path.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(block.text, encoding="utf-8")
    except OSError as error:
        raise LabError(f"{place}: cannot write {block.file}: {error.strerror}.") from None


def _problem(block: Block, command: Command, outcome: Outcome) -> str | None:
    if outcome.status is None:
        return (
            "the command has not ended" if outcome.has_timed_out else "the command ended the shell"
        )
    if block.fails and not outcome.status:
        return "the command should fail, and exited with 0"
    if outcome.status and not block.fails:
        return f"the command exited with {outcome.status}"
    return None if is_as_shown(outcome.output, command.output) else "the output differs"


def _message(headline: str, command: Command, outcome: Outcome) -> str:
    lines = outcome.output.rstrip().splitlines() or ["(no output)"]
    if len(lines) > _SHOWN_LINES:
        lines[_SHOWN_LINES - 10 : -10] = [f"({len(lines) - _SHOWN_LINES} more lines)"]
    parts = {"command": f"$ {command.text}", "wanted": command.output, "seen": "\n".join(lines)}
    blocks = (f"{title}:\n{textwrap.indent(text, '  ')}" for title, text in parts.items() if text)
    return "\n".join([headline, *blocks])
