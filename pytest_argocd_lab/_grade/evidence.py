"""The learner's files, and how a value in them is found wrong."""

import datetime
import json
import math
import shlex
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
_LONGEST_VALUE = 200


class StepFailed(Exception):
    """What is wrong and where to look. It never holds a value that the learner has to find."""

    def __init__(self, problem: str, *, wanted: str, saw: str, fix: str | None = None) -> None:
        super().__init__(problem)
        self.wanted, self.saw, self.fix = wanted, saw, fix


class Evidence:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def record(self, name: str, **shapes: str) -> Object:
        """The file's values, each of the shape that is named for it. Times come parsed."""
        wanted = f"one JSON object with the keys {', '.join(shapes)}"
        try:
            data = json.loads(self._read(name))
        except json.JSONDecodeError as error:
            problem = (
                f"{name} is not valid JSON: {error.msg} in line {error.lineno}, column "
                f"{error.colno}."
            )
            line = error.doc.split("\n")[error.lineno - 1].strip()[:_LONGEST_VALUE]
            raise _bad_file(name, problem, wanted, line or "an empty line") from None
        except UnicodeDecodeError:
            problem = f"{name} is not text in UTF-8. Save it as UTF-8."
            raise _bad_file(name, problem, "text in UTF-8", "other bytes") from None
        if not isinstance(data, dict):
            raise _bad_file(name, f"{name} must hold {wanted}.", wanted, shown(data))
        for key in (key for key in shapes if key not in data):
            problem = f"{name} lacks the key {key}, which is {shapes[key]}."
            raise _bad_file(name, problem, wanted, f"the keys {shown(list(data))}")
        return {key: _as(shape, data[key], name, key) for key, shape in shapes.items()}

    def application(self, app: str) -> Object:
        name, wanted = f"app-{app}.yaml", f"an Application named {app}"
        try:
            found = applications_among(documents.manifests(self._read(name), name), name)
        except LabError as error:
            raise _bad_file(name, str(error), wanted, "no valid Application") from None
        for candidate in found:
            if candidate["metadata"]["name"] == app:
                return candidate
        names = ", ".join(candidate["metadata"]["name"] for candidate in found)
        raise _bad_file(name, f"In {name}, metadata.name is not {app}.", wanted, names)

    def apply_command(self, app: str) -> str:
        return f"`kubectl apply -f {shlex.quote(str(self._folder / f'app-{app}.yaml'))}`"

    def _read(self, name: str) -> bytes:
        path = self._folder / name
        require(
            path.exists(),
            f"{name} is missing from {self._folder}.",
            wanted=f"the file {path}",
            saw="no such file",
        )
        try:
            return documents.read(path)
        except LabError as error:
            raise _bad_file(name, str(error), "a file of text", "none that can be read") from None


def require(
    is_so: object, otherwise: str, *, wanted: str, saw: str, fix: str | None = None
) -> None:
    if not is_so:
        raise StepFailed(otherwise, wanted=wanted, saw=saw, fix=fix)


def require_value(
    is_so: object, file: str, record: Object, key: str, otherwise: str, *, wanted: str
) -> None:
    """For a value that the learner wrote down. `otherwise` goes on from its key."""
    if not is_so:
        problem = f"In {file}, {key} {otherwise}"
        raise _bad_file(file, problem, wanted, f"{key}: {shown(record[key])}")


def compare(file: str, record: Object, look: str, **truth: Any) -> None:
    for key, value in truth.items():
        require_value(
            record[key] == value,
            file,
            record,
            key,
            f"does not match the cluster. Look at `{look}`.",
            wanted="the value that this command shows, or that follows from it",
        )


def shown(value: Any) -> str:
    if isinstance(value, datetime.datetime):
        value = value.isoformat().replace("+00:00", "Z")
    text = json.dumps(value, default=str)
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}..."


def _bad_file(name: str, problem: str, wanted: str, saw: str) -> StepFailed:
    return StepFailed(problem, wanted=wanted, saw=saw, fix=f"Correct {name}, and grade again.")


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
    problem = f"In {name}, {key} is {json.dumps(value)[:60]}, but it must be {shape}."
    raise _bad_file(name, problem, shape, f"{key}: {shown(value)}")
