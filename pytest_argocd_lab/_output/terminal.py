"""Printing."""

import json
import os
import re
import sys
from typing import Any

_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_RED = r"NOT OK|DESTROYS DATA|BREAKS|: not safe$|\d+ with findings"
_AMBER = (
    r"NOT (?:JUDGED|CHECKED|COMPARED)|: (?:no answer|safe after these steps)$"
    r"|(?:\d+ (?:files? )?)?not (?:judged(?: in part| before the change either)?|checked|compared)"
)


def print_json(data: Any) -> None:
    print(json.dumps(data, indent=2))


def print_text(text: str) -> None:
    print(printable(text))


def print_verdict(text: str) -> None:
    """On a terminal, failures are red, and what was not judged is amber."""
    text = printable(text)
    if sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb":
        for pattern, colour in ((_RED, 31), (_AMBER, 33)):
            text = re.sub(pattern, f"\x1b[{colour}m\\g<0>\x1b[0m", text, flags=re.MULTILINE)
    print(text)


def printable(text: str) -> str:
    """Spells out control characters, since the user's logs must not steer a terminal."""
    return _UNPRINTABLE.sub(lambda match: repr(match[0])[1:-1], text)
