"""Hiding, in an Application or a set, the inline values that reach a Secret."""

import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from .._model.application import sources_of
from .._model.errors import LabError
from .._model.objects import Object
from .._model.pipeline import Rendered
from .._render.inline_inputs import Input, inputs_of, unreadable_texts
from .._render.secret_inputs import Render, Traced, trace
from .._render.uncached import is_secret
from .._util import documents, yaml_writer
from .._util.masking import MASK, SHORTEST, secret_patch_values

# Below these keys of an Application or a set, values are handed on to a render.
_HOLD_INPUTS = ("helm", "kustomize", "plugin", "jsonnet", "generators", "templatePatch")
_HOLD_YAML = ("values", "patch", "templatePatch")
_TEMPLATE_ACTION = re.compile(r"\{\{.*?\}\}")


@dataclass(frozen=True)
class SecretValues:
    inputs: frozenset[str] = frozenset()  # hidden where an Application or a set holds them
    quoted: frozenset[str] = frozenset()  # they stand in a Secret as they are: hidden everywhere

    def __or__(self, other: "SecretValues") -> "SecretValues":
        return SecretValues(self.inputs | other.inputs, self.quoted | other.quoted)

    def hide_in(self, data: Any, above: str = "") -> Any:
        """Return an Application or a set with the inputs masked.

        `above` is the outermost key of _HOLD_INPUTS that leads to the data.
        """
        if isinstance(data, dict):
            return {key: self._hide_in_entry(data, key, above) for key in data}
        if isinstance(data, list):
            return [self.hide_in(item, above) for item in data]
        is_an_input = above and type(data) in (str, int, float)
        return MASK if is_an_input and self._covers(str(data), above == "generators") else data

    def _hide_in_entry(self, holder: Object, key: str, above: str) -> Any:
        value, above = holder[key], above or (key if key in _HOLD_INPUTS else "")
        if key == "name" and "value" in holder:
            return value
        if not (above and key in _HOLD_YAML and isinstance(value, str)):
            return self.hide_in(value, above)
        with suppress(LabError):
            if value not in self.inputs:
                parsed = documents.parse(value, key)
                hidden = self.hide_in(parsed, above)
                return value if hidden == parsed else yaml_writer.dump(*hidden)
        # It is broken, or the template of a set.
        return MASK if any(secret in value for secret in self.inputs) else value

    def _covers(self, text: str, is_handed_on: bool) -> bool:
        """A set builds an input of a generator's values, and of the fixed parts of its template."""
        parts = _TEMPLATE_ACTION.split(text)
        if len(parts) == 1 and not is_handed_on:
            return text in self.inputs
        return text in self.inputs or any(
            len(part) >= SHORTEST and part in value for part in parts for value in self.inputs
        )


def secret_values(sides: Iterable[tuple[Rendered, bool, Render]]) -> SecretValues:
    """Return those of one app, from both sides of a change. What a side cannot tell is secret.

    Each side comes with whether its files could make a Secret, and with a way to render it.
    """
    texts: set[str] = set()
    values: dict[Input, list[str | int | float]] = defaultdict(list)
    traces = []
    for rendered, may_make_a_secret, render in sides:
        sources = sources_of(rendered.app.manifest)
        texts.update(secret_patch_values(sources))
        for own, given in inputs_of(sources).items():
            values[own] += given
        if rendered.manifests is None and may_make_a_secret:
            texts.update(unreadable_texts(sources))
            traces.append(Traced())
        elif rendered.submitted and any(map(is_secret, rendered.manifests or ())):
            traces.append(_traced(rendered.submitted, render))
        else:
            traces.append(Traced(harmless=frozenset(inputs_of(sources))))
    secret = {own for traced in traces for own in traced.secret}
    unknown = values.keys() - secret - {own for traced in traces for own in traced.harmless}
    texts.update(str(value) for own in secret for value in values[own])
    texts.update(str(v) for own in unknown for v in values[own] if not _is_a_small_number(v))
    return SecretValues(frozenset(texts), frozenset().union(*(traced.quoted for traced in traces)))


def _traced(app: Object, render: Render) -> Traced:
    with suppress(LabError):
        return trace(sources_of(app), render)
    return Traced()


def _is_a_small_number(value: object) -> bool:
    return bool(re.fullmatch(r"\d{1,3}", str(value)))
