"""Passing a request on to the server that it is meant for."""

import json
import re
import ssl
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cache
from http.client import HTTPConnection, HTTPException, HTTPResponse
from urllib.parse import SplitResult, unquote, urlencode, urljoin, urlsplit

from .._model.config import Login
from .._model.urls import host_and_port
from . import dialing
from .exchange import Request, Response

_READ_SECONDS = 120
_MAX_REDIRECTS = 10
_REDIRECTS = (301, 302, 303, 307, 308)
_OF_ONE_HOP = (
    "connection keep-alive proxy-authorization proxy-connection te transfer-encoding upgrade host "
    "expect"
).split()


def send(request: Request, allowed_hosts: Collection[str]) -> Response:
    """Send one request as it is. An OSError says why there is no response."""
    url, proxy = request.url, dialing.users_proxy(request.url)
    headers = {name: text for name, text in request.headers.items() if name not in _OF_ONE_HOP}
    headers["host"] = url.netloc.rpartition("@")[2]
    target = url._replace(scheme="", netloc="").geturl() or "/"
    connection = HTTPConnection(*host_and_port(url))
    try:
        if url.scheme == "http" and proxy and proxy.scheme.startswith("http"):
            onward = dialing.connect_to_proxy(proxy, url, allowed_hosts)
            target = f"http://{headers['host']}{target}"
            headers |= dialing.proxy_login(proxy)
        else:
            onward = dialing.connect(url, allowed_hosts)
        if url.scheme == "https":
            onward = _tls().wrap_socket(onward, server_hostname=url.hostname)
        onward.settimeout(_READ_SECONDS)
        connection.sock = onward
        connection.request(request.method, target, request.body or None, headers)
        answer = connection.getresponse()
    except (HTTPException, ValueError) as error:
        raise OSError(str(error)) from None
    received = {name.lower(): text for name, text in answer.getheaders()}
    kept = {name: text for name, text in received.items() if name not in _OF_ONE_HOP}
    return Response(answer.status, kept, _content(connection, answer))


def fetch(request: Request, logins: Sequence[Login], allowed_hosts: Collection[str]) -> Response:
    """Send a request with its login, and follow a registry's challenge and any redirects.

    The lab sees neither a login nor a token, and the response is one for the URL that it asked for.
    """
    for _ in range(_MAX_REDIRECTS):
        login = next((login for login in logins if _covers(login, request.url)), None)
        basic = dialing.basic(login.username, login.password) if login else None
        response = send(_authorized(request, basic), allowed_hosts)
        if response.status == 401 and (token := _token(request, response, basic, allowed_hosts)):
            response = send(_authorized(request, f"Bearer {token}"), allowed_hosts)
        if response.status not in _REDIRECTS or "location" not in response.headers:
            return response
        target = urlsplit(urljoin(request.url.geturl(), response.headers["location"]))
        if target[:2] != request.url[:2]:
            headers = {k: v for k, v in request.headers.items() if k != "authorization"}
            request = replace(request, headers=headers)
        request = replace(request, url=target)
    raise OSError("it redirects without end")


def _covers(login: Login, url: SplitResult) -> bool:
    if not login.password or ".." in unquote(url.path):
        return False
    if login.url.startswith(("http://", "https://")):
        path = re.sub(r"/(info/refs|git-upload-pack)$", "", url.path)
        return login.covers(f"{url.scheme}://{url.netloc}{path}")
    is_for_a_registry = url.scheme == "https" and url.path.startswith("/v2/")
    return is_for_a_registry and login.covers(url.netloc + url.path.removeprefix("/v2"))


def _authorized(request: Request, authorization: str | None) -> Request:
    if not authorization:
        return request
    return replace(request, headers={**request.headers, "authorization": authorization})


def _token(
    request: Request, challenge: Response, basic: str | None, allowed_hosts: Collection[str]
) -> str | None:
    """Return the token that an OCI registry asks for, from the server that it names."""
    scheme, _, rest = challenge.headers.get("www-authenticate", "").partition(" ")
    parameters = dict(re.findall(r'(\w+)="([^"]*)"', rest))
    realm = urlsplit(parameters.pop("realm", ""))
    if scheme.lower() != "bearer" or realm.scheme not in ("https", request.url.scheme):
        return None
    wanted = {name: parameters[name] for name in ("service", "scope") if name in parameters}
    url = realm._replace(query="&".join(filter(None, [realm.query, urlencode(wanted)])))
    response = send(_authorized(Request("GET", url), basic), allowed_hosts)
    try:
        granted = dict(json.loads(b"".join(response.chunks)))
    except (ValueError, TypeError):
        return None
    return (granted.get("token") or granted.get("access_token")) if response.status == 200 else None


def _content(connection: HTTPConnection, answer: HTTPResponse) -> Iterator[bytes]:
    try:
        while chunk := answer.read1(1 << 16):
            yield chunk
        if answer.length:
            raise OSError("the response was cut off")
    except HTTPException as error:
        raise OSError(str(error)) from None
    finally:
        connection.close()


@cache
def _tls() -> ssl.SSLContext:
    """Trusts the system's authorities, or those of SSL_CERT_FILE and SSL_CERT_DIR."""
    return ssl.create_default_context()
