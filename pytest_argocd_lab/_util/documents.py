"""The one reader of YAML and JSON. It reads a file as kubectl and Helm do.

Go's YAML library is a port of libyaml, so libyaml finds the structure here. What a scalar, an
anchor and a merge mean follows Go's library. No error quotes the file, which may hold a secret.
"""

import base64
import json
import math
import os
import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

import yaml

from .._model.errors import LabError
from .._model.objects import Object
from .._model.patches import FieldPath
from .files import read_bytes

_WORDS: dict[str, Any] = {
    **dict.fromkeys("y Y yes Yes YES on On ON true True TRUE".split(), True),
    **dict.fromkeys("n N no No NO off Off OFF false False FALSE".split(), False),
    **dict.fromkeys(["", "~", "null", "Null", "NULL"], None),
    **dict.fromkeys([".nan", ".NaN", ".NAN"], math.nan),
    **{
        f"{sign}.{word}": float(f"{sign}inf")
        for sign in ("", "+", "-")
        for word in ("inf", "Inf", "INF")
    },
}
_INTEGER = re.compile(r"[-+]?(0[xX][0-9a-fA-F]+|0[bB][01]+|0[oO]?[0-7]+|0|[1-9][0-9]{0,19})")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_FRACTION = re.compile(r"\.[0-9]+(_[0-9]+)*([eE][-+]?[0-9]+(_[0-9]+)*)?")


def resolve_scalar(text: str) -> Any:
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "+-.0123456789" or (text[0] == "." and not _FRACTION.fullmatch(text)):
        return text
    plain = text.replace("_", "")
    if _INTEGER.fullmatch(plain):
        number = int(re.sub(r"^([-+]?)0(?=[0-7])", r"\g<1>0o", plain), 0)
        if -(2**63) <= number < (2**63 if plain[0] == "+" else 2**64):
            return number
    if _FLOAT.fullmatch(plain) and math.isfinite(float(plain)):
        return float(plain)
    return text


def as_json_number(number: float) -> float:
    """Return 1000 for 1e3, since JSON has one kind of number and Go writes it that way."""
    return int(number) if number.is_integer() and abs(number) < 2**63 else number


def as_key(value: str | float) -> str:
    """Return the text that a map's key becomes in JSON."""
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, float):
        return str(value)
    # Go writes the shortest text that gives the same 32 bits.
    single = (
        struct.unpack("f", struct.pack("f", value))[0] if abs(value) < 3.4e38 else value * math.inf
    )
    if not math.isfinite(single):
        return str(single).replace("inf", ".inf").replace("nan", ".nan")
    texts = (f"{single:.{digits}e}" for digits in range(9))
    shortest = next(
        text for text in texts if struct.pack("f", float(text)) == struct.pack("f", single)
    )
    is_plain = -4 <= int(shortest.partition("e")[2]) < 6
    return repr(float(shortest)).removesuffix(".0") if is_plain else shortest


MAX_BYTES = 20 << 20
_MAX_VALUES = 1_000_000
MAX_DEPTH = 200
_TAG = "tag:yaml.org,2002:"
_SEPARATOR = re.compile(r"^---(.*)$", re.MULTILINE)


class TooLarge(LabError):
    """A file is past one of the limits, so that nothing is known of its content."""


@dataclass(frozen=True)
class Document:
    data: Any
    lines: dict[FieldPath, int]  # where each field begins, from 1


def read(path: Path | str) -> bytes:
    try:
        if os.stat(path).st_size > MAX_BYTES:  # noqa: PTH116, as in `read_bytes`
            raise TooLarge(f"{path} is larger than the limit of {MAX_BYTES >> 20} MiB. Split it.")
        return read_bytes(path)
    except OSError as error:
        raise LabError(f"Cannot read {path}: {error.strerror}. Check the path.") from None


def decode(content: bytes | str, origin: str) -> str:
    try:
        return (
            content if isinstance(content, str) else content.decode(json.detect_encoding(content))
        )
    except UnicodeDecodeError as error:
        raise LabError(
            f"{origin} is not text in UTF-8 ({error.reason}). Save it as UTF-8."
        ) from None


def parse(content: bytes | str, origin: str) -> list[Any]:
    """Return every document that is not empty, as data that JSON can hold."""
    return [document.data for document in documents(content, origin, with_lines=False)]


def first_map(content: bytes | str, origin: str) -> Object:
    return next((data for data in parse(content, origin) if isinstance(data, dict)), {})


def manifests(content: bytes | str, origin: str) -> list[Object]:
    """Return the Kubernetes objects among the documents, with lists unpacked."""
    found = unpacked(documents(content, origin, with_lines=False))
    return [
        document.data
        for document in found
        if isinstance(document.data, dict) and "kind" in document.data
    ]


def unpacked(found: list[Document]) -> Iterator[Document]:
    """Yield each document or, of a List, its items."""
    for document in found:
        data = document.data
        if isinstance(data, dict) and str(data.get("kind")).endswith("List") and "items" in data:
            items = data["items"] if isinstance(data["items"], list) else []
            lines: list[dict[FieldPath, int]] = [{} for _ in items]
            for path, line in document.lines.items():
                if path[:1] == ("items",) and path[1:] and path[1] in range(len(items)):
                    lines[int(path[1])][path[2:]] = line
            yield from map(Document, items, lines)
        else:
            yield document


def documents(content: bytes | str, origin: str, with_lines: bool = True) -> list[Document]:
    text = decode(content, origin)
    if len(text) > _MAX_VALUES and _has_too_many_values(text):
        raise TooLarge(f"{origin} holds more than the limit of {_MAX_VALUES} values. Split it.")
    if text.lstrip().startswith("{"):
        # Otherwise it is YAML in flow style, broken or too deep, which the YAML reader says.
        with suppress(ValueError, RecursionError):
            in_json = list(_json_documents(text, origin, with_lines))
            if all(depth(document.data) <= MAX_DEPTH for document in in_json):
                return in_json
    found, start, first_line = [], 0, 1
    for separator in [*_SEPARATOR.finditer(text), None]:
        part = text[start : separator.start() if separator else None]
        try:
            found.append(_Builder(origin, first_line, with_lines).build(part))
        except LabError as error:
            raise LabError(f"{error}{_likely_cause(part)}") from None
        first_line += part.count("\n")
        if separator and separator[1].strip()[:1] not in ("", "#"):
            raise _invalid(origin, first_line, "Kubernetes allows only a comment after ---")
        start, first_line = (separator.end() + 1 if separator else 0), first_line + 1
    return [document for document in found if document.data is not None]


@lru_cache(maxsize=8)  # several steps read one file
def _has_too_many_values(text: str) -> bool:
    """Count the values without building them, which would take many times as long."""
    events = yaml.parse(text.encode(errors="replace"), yaml.CSafeLoader)
    with suppress(yaml.YAMLError):  # the reader says what is wrong
        values = (event for event in events if isinstance(event, yaml.NodeEvent))
        return next(islice(values, _MAX_VALUES, None), None) is not None
    return False


def parse_rendered(text: str, app: str) -> Any:
    """Return one manifest of a render, which Argo CD gives as JSON."""
    with suppress(RecursionError):
        data = json.loads(text)
        if text.count("[") + text.count("{") <= MAX_DEPTH or depth(data) <= MAX_DEPTH:
            return data
    raise LabError(
        f"The app {app} renders a manifest that is nested deeper than the limit of {MAX_DEPTH} "
        "levels. Flatten it."
    )


def depth(data: Any) -> int:
    """Return how many maps and lists lie around the deepest value."""
    level, values = -1, [data]
    while values:
        holders = [value for value in values if isinstance(value, dict | list)]
        values = [
            v for value in holders for v in (value.values() if isinstance(value, dict) else value)
        ]
        level += 1
    return level


def _json_documents(text: str, origin: str, with_lines: bool) -> Iterator[Document]:
    decoder, end, line = json.JSONDecoder(parse_constant=int), 0, 1
    while start := re.compile(r"\S").search(text, end):
        line += text.count("\n", end, start.start())
        data, end = decoder.raw_decode(text, start.start())
        document, lines = text[start.start() : end], dict[FieldPath, int]({(): line})
        if with_lines:
            with suppress(LabError):  # a few of JSON's escapes are not YAML
                lines = _Builder(origin, line, with_lines).build(document).lines
        line += document.count("\n")
        yield Document(data, lines)


def _likely_cause(text: str) -> str:
    """Names what an editor does not show, or what came with a paste."""
    causes = {
        r"^ *\t+\S": "The file is indented with a tab; use spaces.",
        "[:-]\xa0|^ *\xa0": "The file holds a no-break space; use a plain one.",
        r"^```": "The file holds a Markdown fence; remove that.",
    }
    return "".join(f" {cause}" for sign, cause in causes.items() if re.search(sign, text, re.M))


def _invalid(origin: str, line: int, problem: str) -> LabError:
    return LabError(f"{origin}, line {line} is not valid YAML: {problem}. Fix it there.")


class _Builder:
    """Makes one document of libyaml's events."""

    def __init__(self, origin: str, first_line: int, with_lines: bool) -> None:
        self._origin, self._first_line, self._with_lines = origin, first_line, with_lines
        self._lines: dict[FieldPath, int] = {}
        self._anchors: dict[str, tuple[Any, int] | None] = {}  # None while it is being built
        self._size = self._aliased = 0

    def build(self, text: str) -> Document:
        self._events = yaml.parse(text.encode(errors="replace"), yaml.CSafeLoader)
        data = None
        try:
            for event in self._events:
                if isinstance(event, yaml.NodeEvent):
                    self._note_line((), event)
                    data = self._value(event, ())
        except yaml.MarkedYAMLError as error:
            line = self._first_line + (error.problem_mark.line if error.problem_mark else 0)
            problem = ", ".join(filter(None, [error.context, error.problem]))
            raise _invalid(self._origin, line, problem) from None
        except yaml.reader.ReaderError as error:
            line = self._first_line + text.encode(errors="replace")[: error.position].count(b"\n")
            raise _invalid(self._origin, line, error.reason) from None
        return Document(data, self._lines)

    def _value(self, event: Any, path: FieldPath) -> Any:
        value = self._node(event, path)
        if isinstance(value, float):
            if not math.isfinite(value):
                raise self._error(event, "JSON has no such number, so put quotes around it")
            return as_json_number(value)
        return value

    def _node(self, event: Any, path: FieldPath) -> Any:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event, path)
        if len(path) > MAX_DEPTH:
            raise self._too_deep(event)
        size_before, self._size = self._size, self._size + 1
        if event.anchor:
            self._anchors[event.anchor] = None
        value: Any
        if isinstance(event, yaml.ScalarEvent):
            value = self._scalar(event)
            self._size += len(event.value) // 50
        elif isinstance(event, yaml.SequenceStartEvent):
            value = self._list(path)
        else:
            value = self._map(path)
        if event.anchor and self._anchors[event.anchor] is None:
            self._anchors[event.anchor] = (value, self._size - size_before)
        return value

    def _alias(self, event: Any, path: FieldPath) -> Any:
        if event.anchor not in self._anchors:
            raise self._error(
                event, "no anchor has this name. If * begins a text, put quotes around it"
            )
        value, size = self._anchors[event.anchor] or (None, _MAX_VALUES + 1)
        self._size, self._aliased = self._size + size, self._aliased + size
        if self._aliased > _MAX_VALUES:
            raise LabError(
                f"{self._origin} expands to more than {_MAX_VALUES} values. Check its anchors."
            )
        if len(path) + depth(value) > MAX_DEPTH:
            raise self._too_deep(event)
        return deepcopy(value)

    def _too_deep(self, event: Any) -> LabError:
        return self._error(event, f"it is nested deeper than the limit of {MAX_DEPTH}")

    def _scalar(self, event: Any) -> Any:
        tag = (event.tag or "").removeprefix(_TAG)
        if tag == "binary":
            with suppress(ValueError):
                return base64.b64decode(event.value).decode(errors="replace")
            raise self._error(event, "a !!binary value is not base64")
        is_plain = not event.tag and not event.style
        if not (is_plain or tag in ("int", "float", "bool", "null")):
            return event.value
        value = resolve_scalar(event.value)
        kinds = {"int": (int,), "float": (int, float), "bool": (bool,), "null": (type(None),)}
        if tag and type(value) not in kinds[tag]:
            raise self._error(event, f"the value is not a valid !!{tag}")
        return value

    def _list(self, path: FieldPath) -> list[Any]:
        items: list[Any] = []
        while not isinstance(event := next(self._events), yaml.SequenceEndEvent):
            self._note_line((*path, len(items)), event)
            items.append(self._value(event, (*path, len(items))))
        return items

    def _map(self, path: FieldPath) -> Object:
        entries: Object = {}
        while not isinstance(event := next(self._events), yaml.MappingEndEvent):
            key = self._node(event, (*path, "?"))
            if key is None or isinstance(key, dict | list):
                raise self._error(event, "a key must be text, so put quotes around this value")
            if key == "<<" and not getattr(event, "style", True):
                entries |= self._merged(event, self._value(next(self._events), (*path, "<<")))
            else:
                name = as_key(key)
                self._note_line((*path, name), event)
                entries[name] = self._value(next(self._events), (*path, name))
        return entries

    def _merged(self, event: Any, value: Any) -> Object:
        maps = value if isinstance(value, list) else [value]
        if not all(isinstance(value, dict) for value in maps):
            raise self._error(event, "<< takes a map, or a list of maps")
        return {key: inner for value in reversed(maps) for key, inner in value.items()}

    def _note_line(self, path: FieldPath, event: Any) -> None:
        if self._with_lines:
            self._lines[path] = self._first_line + event.start_mark.line

    def _error(self, event: Any, problem: str) -> LabError:
        return _invalid(self._origin, self._first_line + event.start_mark.line, problem)
