"""The learner's files, and how a value in them is found wrong."""

import datetime
import json
import math
from pathlib import Path
from typing import Any

from .._model.errors import LabError
from .._model.objects import Object
from .._repo.application_shapes import applications_among
from .._util import documents

NUMBER, TEXT, TEXT_OR_NULL, FLAG, TIME = (
    "a number, without quotes",
    "text",
    "text, or null if there is none",
    "true or false, without quotes",
    'a time as Kubernetes writes it, such as "2030-01-31T12:00:00Z"',
)


class StepFailed(Exception):
    """What is wrong and where to look. It never holds the right answer."""


class Evidence:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def record(self, name: str, **shapes: str) -> Object:
        """The file's values, each of the shape that is named for it. Times come parsed."""
        try:
            data = json.loads(self._read(name))
        except json.JSONDecodeError as error:
            raise StepFailed(
                f"{name} is not valid JSON: {error.msg} in line {error.lineno}, column "
                f"{error.colno}."
            ) from None
        except UnicodeDecodeError:
            raise StepFailed(f"{name} is not text in UTF-8. Save it as UTF-8.") from None
        if not isinstance(data, dict):
            raise StepFailed(f"{name} must hold one JSON object with the keys {', '.join(shapes)}.")
        for key in (key for key in shapes if key not in data):
            raise StepFailed(f"{name} lacks the key {key}, which is {shapes[key]}.")
        return {key: _as(shape, data[key], name, key) for key, shape in shapes.items()}

    def application(self, app: str) -> Object:
        name = f"app-{app}.yaml"
        try:
            found = applications_among(documents.manifests(self._read(name), name), name)
        except LabError as error:
            raise StepFailed(str(error)) from None
        for candidate in found:
            if candidate["metadata"]["name"] == app:
                return candidate
        raise StepFailed(f"In {name}, metadata.name is not {app}.")

    def _read(self, name: str) -> bytes:
        if not (self._folder / name).exists():
            raise StepFailed(f"{name} is missing from {self._folder}.")
        try:
            return documents.read(self._folder / name)
        except LabError as error:
            raise StepFailed(str(error)) from None


def require(is_so: object, otherwise: str) -> None:
    if not is_so:
        raise StepFailed(otherwise)


def compare(file: str, record: Object, look: str, **truth: Any) -> None:
    for key, value in truth.items():
        require(
            record[key] == value, f"In {file}, {key} does not match the cluster. Look at `{look}`."
        )


def created(obj: Object) -> datetime.datetime:
    return moment(obj["metadata"]["creationTimestamp"])


def moment(text: str) -> datetime.datetime:
    parsed = datetime.datetime.fromisoformat(text)
    if not parsed.tzinfo:
        raise ValueError(text)
    return parsed


def _as(shape: str, value: Any, name: str, key: str) -> Any:
    fits = {
        NUMBER: type(value) in (int, float) and math.isfinite(value),
        FLAG: isinstance(value, bool),
        TEXT_OR_NULL: value is None or (isinstance(value, str) and bool(value.strip())),
    }.get(shape, isinstance(value, str))
    try:
        if fits:
            value = value.strip() if isinstance(value, str) else value
            return moment(value) if shape == TIME else value
    except ValueError:
        pass
    raise StepFailed(f"In {name}, {key} is {json.dumps(value)[:60]}, but it must be {shape}.")
