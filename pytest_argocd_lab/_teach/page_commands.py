"""The commands of a console block, and whether an output is the one that the page shows."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass

from .._model.errors import LabError
from .._util.processes import run
from .page_blocks import Block

_UNFINISHED = re.compile(r"unexpected (EOF|end of file)|delimited by end-of-file")
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_ANY = "..."


@dataclass(frozen=True)
class Command:
    line: int
    text: str
    output: str  # empty if any will do


def commands_of(block: Block, name: str) -> Iterator[Command]:
    lines = block.text.splitlines()
    index = 0
    while index < len(lines):
        first, index = index, index + 1
        if not _is_a_command(lines[first]):
            if lines[first].strip() and not lines[first].startswith("#"):
                raise LabError(
                    f"{name}:{block.line + first}: this console block starts with no command. "
                    "Put `$ ` before the command, or call a block that is only read `text`."
                )
            continue
        text = lines[first][2:]
        has_prompts = lines[index:] and re.match(r">( |$)", lines[index])
        while _is_unfinished(text):
            if index == len(lines):
                raise LabError(
                    f"{name}:{block.line + first}: this command does not end. Look for a missing "
                    "quote, or for the last line of its here-document."
                )
            text += "\n" + (re.sub(r"^> ?", "", lines[index]) if has_prompts else lines[index])
            index += 1
        start = index
        while index < len(lines) and not _is_a_command(lines[index]):
            index += 1
        yield Command(block.line + first, text, "\n".join(lines[start:index]).strip("\n"))


def is_as_shown(seen: str, shown: str) -> bool:
    """`...` stands for any text. Runs of spaces are alike, and empty lines do not count."""
    if not shown.strip():
        return True
    text, (first, *rest) = _marked(_COLOUR.sub("", seen)), _marked(shown, _ANY).split(_ANY)
    if not rest or not text.startswith(first):
        return text == first
    position, before = len(first), first
    for number, piece in enumerate(rest, 1):
        if before.endswith(" ") and piece.startswith(" "):  # `a ... b` is also `a b`
            position -= 1
        found = text.rfind(piece, position) if number == len(rest) else text.find(piece, position)
        if found < 0:
            return False
        position, before = found + len(piece), piece
    return position == len(text)


def _marked(text: str, bare: str | None = None) -> str:
    """Return the lines with a mark at each end. A line that is just `bare` has none."""
    lines = (" ".join(line.split()) for line in text.splitlines() if line.strip())
    return "".join(line if line == bare else f"\x02 {line} \x03" for line in lines)


def _is_a_command(line: str) -> bool:
    return line.startswith(("$ ", "$\N{NO-BREAK SPACE}")) or line == "$"


def _is_unfinished(command: str) -> bool:
    """The shell itself knows whether a quote, a loop or a here-document is still open."""
    if (len(command) - len(command.rstrip("\\"))) % 2:
        return True
    variables = {"PATH": os.environ.get("PATH", os.defpath), "LC_ALL": "C"}
    checked = run(["bash", "-n"], input=f"{command}\n", env=variables, check=False)
    return bool(_UNFINISHED.search(checked.stderr))
