"""The names that Kubernetes accepts. The lab checks each where it enters."""

import re

from .errors import LabError

_LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"


def is_namespace(name: object) -> bool:
    return isinstance(name, str) and len(name) <= 63 and bool(re.fullmatch(_LABEL, name))


def is_object_name(name: object) -> bool:
    pattern = rf"{_LABEL}(\.{_LABEL})*"
    return isinstance(name, str) and len(name) <= 253 and bool(re.fullmatch(pattern, name))


def is_repo_name(name: object) -> bool:
    return isinstance(name, str) and bool(re.fullmatch(r"[A-Za-z0-9][\w.-]{0,99}", name, re.ASCII))


def as_file_name(text: str) -> str:
    """Return a name or a URL as one part of a path, such as prod.example.com-6443."""
    return re.sub(r"[^\w.-]+", "-", text.rpartition("://")[2]).strip("-.")[:200] or "unnamed"


def check_namespace(name: object) -> None:
    if not is_namespace(name):
        raise LabError(
            f"{name!r} is not a valid name for a namespace. Use at most 63 lower-case letters, "
            "digits and '-'."
        )


def check_application_name(name: object) -> None:
    if not is_object_name(name):
        raise LabError(
            f"{name!r} is not a valid name for an Application. Use lower-case letters, digits, "
            "'-' and '.'."
        )


def check_repo_name(name: object) -> None:
    if not is_repo_name(name):
        raise LabError(
            f"{name!r} is not a valid name for a repo. Use letters, digits, '.', '_' and '-'."
        )
