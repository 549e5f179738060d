"""Reading a lesson page: its settings, and the blocks that run."""

import re
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .._model.errors import LabError
from .._util import documents

_SETTINGS = re.compile(r"\A.*\n\s*<!-- *argocd-lab\s(?s:(.*?))-->")
_TITLE = re.compile(r"""\btitle=(?:"([^"]*)"|'([^']*)'|(\S+))""")
_SHAPES: dict[str, tuple[type, str]] = {
    "since": (str, 'a version in quotes, such as "3.0"'),
    "needs": (list, 'a list, such as ["real-pods"]'),
    "markers": (list, 'a list, such as ["slow"]'),
    "timeout": (int, "a number of seconds"),
    "order": (int, "a number"),
}


@dataclass(frozen=True)
class Block:
    line: int  # of its first line of content
    text: str
    file: str | None = None  # to which it is written
    is_console: bool = False
    waits: bool = False
    fails: bool = False


@dataclass(frozen=True)
class PageSettings:
    since: str | None = None  # the oldest Argo CD that the page is about
    needs: tuple[str, ...] = ()
    markers: tuple[str, ...] = ()
    timeout: int = 120  # of each command
    order: int | None = None  # its place in `argocd-lab learn`


def text_of(page: Path) -> str:
    return documents.decode(documents.read(page), str(page)).replace("\r\n", "\n")


def heading_of(text: str) -> str:
    return match[1].strip() if (match := re.search(r"^# (.*)", text, re.MULTILINE)) else ""


def settings_of(text: str, name: str) -> PageSettings:
    """They stand in a second comment, in TOML."""
    try:
        data: dict[str, Any] = tomllib.loads(m[1] if (m := _SETTINGS.match(text)) else "")
    except tomllib.TOMLDecodeError as error:
        raise LabError(f"The settings of {name} are not valid TOML: {error}.") from None
    for key, value in data.items():
        if key not in _SHAPES:
            raise LabError(f"{name} has the setting {key}. Choose from: {', '.join(_SHAPES)}.")
        if type(value) is not _SHAPES[key][0]:
            raise LabError(f"In {name}, {key} must be {_SHAPES[key][1]}.")
    data |= {key: tuple(map(str, data[key])) for key in ("needs", "markers") if key in data}
    return PageSettings(**data)


def blocks_of(text: str, name: str) -> list[Block]:
    from markdown_it import MarkdownIt

    blocks = []
    for token in MarkdownIt().parse(text):
        if token.type != "fence" or not token.map:
            continue
        title, line = _TITLE.search(token.info), token.map[0] + 2
        language, *words = _TITLE.sub("", token.info).lower().split() or [""]
        # Other tools take words such as linenums="1".
        unknown = [word for word in words if word.isalpha() and word not in ("wait", "fails")]
        if language == "console" and unknown:
            raise LabError(
                f"{name}:{line - 1}: a console block has no option {unknown[0]}. Write "
                "`console`, `console wait` or `console fails`."
            )
        if title or language == "console":
            file = title and "".join(filter(None, title.groups()))
            options = (language == "console", "wait" in words, "fails" in words)
            blocks.append(Block(line, token.content, file, *options))
    return blocks
