"""Spelling values for a shell. Where a run had its own URL or SHA, a variable stands."""

import json
import re
import shlex
from collections.abc import Mapping
from typing import Any

from .._util import pointers

_CHANGES_EACH_RUN = re.compile(r"(uid|Timestamp|message|managedFields|operationState|resources)$")


class Shell:
    def __init__(self, names: Mapping[str, str], variables: dict[str, str]) -> None:
        """`names` has a fixed name for each random one, and `variables` a name for each value."""
        self._names, self.variables = names, variables

    def renamed(self, text: str) -> str:
        for random, fixed in self._names.items():
            text = text.replace(random, fixed)
        return text

    def word(self, value: object) -> str:
        text = self.renamed(str(value))
        if any(variable in text for variable in self.variables):
            return '"' + self._expanding(text).replace('"', r"\"") + '"'
        return shlex.quote(text)

    def here_document(self, command: str, text: str) -> str:
        text = self.renamed(text).removesuffix("\n")
        if any(variable in text for variable in self.variables):
            return f"{command} <<EOF\n{self._expanding(text)}\nEOF"
        return f"{command} <<'EOF'\n{text}\nEOF"

    def field(self, namespace: str, resource: str, pointer: str, value: Any) -> str:
        """Return the command that prints a field, with what it prints where that is known."""
        command = f"field {self.word(namespace)} {self.word(resource)} {self.word(path(pointer))}"
        return command if _CHANGES_EACH_RUN.search(pointer) else self.printing(command, value)

    def printing(self, command: str, value: Any) -> str:
        text = self.renamed(as_printed(value))
        if len(text) > 90 or any(variable in text for variable in self.variables):
            return command
        return f"{command}  # prints {text or 'nothing'}"

    def _expanding(self, text: str) -> str:
        text = re.sub(r"[$`\\]", r"\\\g<0>", text)
        for value, name in self.variables.items():
            text = text.replace(value, f"${{{name}}}")
        return text


def path(pointer: str) -> str:
    """Return a JSON pointer as kubectl's JSONPath."""
    steps = (step.replace(".", r"\.") for step in pointers.steps(pointer))
    return "".join(f"[{step}]" if step.isdecimal() or step == "*" else f".{step}" for step in steps)


def as_printed(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, sort_keys=True, separators=(",", ":"))
