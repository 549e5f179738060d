"""How a request reaches a Kubernetes API server."""

import base64
import json
import ssl
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol
from urllib.parse import urlencode, urlsplit

import urllib3

from .._model.objects import Object

_CONNECTIONS = 32
_RETRIES = 1  # for a pooled connection that the server has closed


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    body: Object | bytes | None
    query: Mapping[str, str]
    content_type: str
    headers: Mapping[str, str]
    timeout: float | None


class Refused(Exception):
    """The server's answer is an error. `status` is 0 if TLS has failed."""

    def __init__(self, status: int, text: str | bytes) -> None:
        self.status, self.text = status, text


class Transport(Protocol):
    def __init__(self, kubeconfig: Path) -> None: ...

    def send(self, request: Request) -> Any:
        """Return urllib3's response, with its body unread. Raise Refused, or urllib3's error."""


class AnyCluster:
    """The kubernetes client, which knows every way in which a kubeconfig can log in."""

    def __init__(self, kubeconfig: Path) -> None:
        from kubernetes.client import ApiClient, Configuration
        from kubernetes.config import load_kube_config
        from kubernetes.dynamic import DynamicClient

        configuration = Configuration()
        load_kube_config(
            str(kubeconfig),
            client_configuration=configuration,
            persist_config=False,
            temp_file_path=str(kubeconfig.parent),
        )
        if urlsplit(configuration.host).hostname in ("127.0.0.1", "localhost", "::1", "0.0.0.0"):
            configuration.proxy = None  # as kubectl does
        configuration.connection_pool_maxsize = _CONNECTIONS
        configuration.retries = _RETRIES
        # The client's own discovery would write to the shared temporary folder.
        self._client = DynamicClient(ApiClient(configuration), discoverer=lambda *_: None)

    def send(self, request: Request) -> Any:
        from kubernetes.dynamic.exceptions import DynamicApiError

        try:
            return self._client.request(
                request.method,
                request.path,
                request.body,
                query_params=[*request.query.items()],
                content_type=request.content_type,
                header_params=dict(request.headers),
                serialize=False,
                _request_timeout=request.timeout and (request.timeout, request.timeout),
            )
        except DynamicApiError as error:
            raise Refused(error.status or 0, error.body or str(error.reason)) from None


class EmbeddedCluster:
    """For the kubeconfig that the embedded backend writes, which has a token.

    To import the kubernetes client would take a tenth of a short run, in each process.
    """

    def __init__(self, kubeconfig: Path) -> None:
        config = json.loads(kubeconfig.read_bytes())
        cluster, token = config["clusters"][0]["cluster"], config["users"][0]["user"]["token"]
        authority = base64.b64decode(cluster["certificate-authority-data"]).decode()
        self._headers = {"Authorization": f"Bearer {token}", "Accept": "application/json"}
        self._pool = urllib3.connection_from_url(
            cluster["server"],
            ssl_context=ssl.create_default_context(cadata=authority),
            maxsize=_CONNECTIONS,
            retries=_RETRIES,
        )

    def send(self, request: Request) -> Any:
        body = request.body
        answer = self._pool.urlopen(
            request.method,
            f"{request.path}?{urlencode(request.query)}" if request.query else request.path,
            body if isinstance(body, bytes | None) else json.dumps(body).encode(),
            {**self._headers, "Content-Type": request.content_type, **request.headers},
            timeout=request.timeout,
            preload_content=False,
        )
        if answer.status >= 300:
            raise Refused(answer.status, answer.data or str(answer.reason))
        return answer
