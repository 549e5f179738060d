"""The names that Kubernetes accepts, and the URLs of repos and clusters."""

import ipaddress
import re
from functools import lru_cache
from urllib.parse import SplitResult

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


# The gateway speaks only HTTP. It knows a repo with another kind of URL under one of these.
ALIAS_DOMAIN = "argocd-lab.invalid"
ALIASES_FOR_GIT = {
    "ssh://": f"http://ssh.{ALIAS_DOMAIN}/",
    "git://": f"http://git.{ALIAS_DOMAIN}/",
    "git@": f"http://scp.{ALIAS_DOMAIN}/git@",
}


@lru_cache(maxsize=1024)  # every app has the same few
def address(url: str) -> str:
    """Return one spelling for the HTTPS and the SSH form of a URL."""
    bare = re.sub(r"^([a-z+]+://)?([^/@]*@)?", "", url.strip().lower())
    return re.sub(r":(\d+/|\d+$|/?)", "/", bare, count=1).rstrip("/").removesuffix(".git")


def is_http(url: str) -> bool:
    return url.startswith(("http://", "https://"))


def is_ssh(url: str) -> bool:
    return bool(re.match(r"ssh://|[^/:]+@[^/:]+:", url))


def host_and_port(url: SplitResult) -> tuple[str, int]:
    usual = {"https": 443, "oci": 443, "ssh": 22, "git": 9418}.get(url.scheme, 80)
    return url.hostname or "", url.port or usual


def is_loopback(host: str) -> bool:
    """Whether programs call this host directly, and never through a proxy."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
