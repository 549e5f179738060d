"""The requests and responses that pass through the gateway."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from urllib.parse import SplitResult

# The status for a server that cannot be reached. Clients retry a 5xx, which would only cost time.
UNREACHABLE = 424


@dataclass(frozen=True)
class Request:
    method: str
    url: SplitResult
    headers: Mapping[str, str] = field(default_factory=dict)  # with names in lower case
    body: bytes = b""


@dataclass(frozen=True)
class Response:
    status: int
    headers: Mapping[str, str] = field(default_factory=dict)  # with names in lower case
    chunks: Iterable[bytes] = ()

    @classmethod
    def of(
        cls,
        content: bytes,
        content_type: str,
        status: int = 200,
        more: Mapping[str, str] | None = None,
    ) -> "Response":
        headers = {
            "content-type": content_type,
            "content-length": str(len(content)),
            **(more or {}),
        }
        return cls(status, headers, [content])


def refusal(status: int, reason: str) -> Response:
    return Response.of(reason.encode(), "text/plain", status)
