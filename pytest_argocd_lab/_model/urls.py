"""Reading the URLs of repos and clusters."""

import ipaddress
import re
from urllib.parse import SplitResult

# The gateway speaks only HTTP. It knows a repo with another kind of URL under one of these.
ALIAS_DOMAIN = "argocd-lab.invalid"
ALIASES_FOR_GIT = {
    "ssh://": f"http://ssh.{ALIAS_DOMAIN}/",
    "git://": f"http://git.{ALIAS_DOMAIN}/",
    "git@": f"http://scp.{ALIAS_DOMAIN}/git@",
}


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
