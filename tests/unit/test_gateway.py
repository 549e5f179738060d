"""The gateway's way out, against servers on loopback."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest

from pytest_argocd_lab._gateway import dialing
from pytest_argocd_lab._gateway.exchange import UNREACHABLE, Request
from pytest_argocd_lab._gateway.remote_sources import RemoteSources
from pytest_argocd_lab._model.config import Login


class Pages(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.logins[self.path] = self.headers.get("Authorization")
        status, headers, body = self.server.pages.get(self.path, (404, {}, b""))
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def serve(tmp_path, monkeypatch):
    monkeypatch.setenv("ARGOCD_LAB_CACHE", str(tmp_path))
    servers = []

    def serve(pages):
        servers.append(server := ThreadingHTTPServer(("127.0.0.1", 0), Pages))
        server.pages, server.logins, server.host = pages, {}, f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        return server

    yield serve
    for server in servers:
        server.shutdown()
        server.server_close()


def get(remote, server, path):
    response = remote.answer(Request("GET", urlsplit(f"http://{server.host}{path}")))
    return response.status, b"".join(response.chunks)


@pytest.mark.parametrize(
    "address",
    [
        "127.0.0.2",
        "::1",
        "::ffff:127.0.0.1",
        "0.0.0.0",
        "169.254.1.1",
        "fe80::1%lo",
        "fd00:ec2::254",
    ],
)
def test_addresses_of_the_machine_and_of_metadata_are_closed(address):
    assert dialing.is_closed(address)
    assert not dialing.is_closed("203.0.113.7")


def test_a_server_on_the_machine_is_asked_only_if_it_was_named_also_after_a_redirect(serve):
    inner = serve({"/a": (200, {}, b"private")})
    outer = serve({"/a": (302, {"Location": f"http://{inner.host}/a"}, b"")})
    status, said = get(RemoteSources([], [outer.host]), outer, "/a")
    assert (status, inner.logins) == (UNREACHABLE, {})
    assert f"--lab-allow-host {inner.host}" in said.decode()
    assert get(RemoteSources([], [outer.host, inner.host]), outer, "/a") == (200, b"private")


def test_a_login_goes_only_to_what_lies_below_its_url(serve):
    other = serve({"/team/a": (200, {}, b"")})
    own = serve({"/team/a": (302, {"Location": f"http://{other.host}/team/a"}, b"")})
    remote = RemoteSources([Login(f"http://{own.host}/team", "a", "b")], [own.host, other.host])
    for path in ("/team/a", "/team-b/a", "/team/../b", "/team/%2e%2e/b"):
        get(remote, own, path)
    assert [path for path, login in own.logins.items() if login] == ["/team/a"]
    assert other.logins == {"/team/a": None}


def test_the_cache_answers_only_while_the_server_cannot_and_says_so(serve):
    server = serve({"/charts/index.yaml": (200, {}, b"one")})
    remote = RemoteSources([], [server.host])
    assert get(remote, server, "/charts/index.yaml") == (200, b"one")
    server.pages["/charts/index.yaml"] = (200, {}, b"two")
    assert (get(remote, server, "/charts/index.yaml"), remote.notices()) == ((200, b"two"), [])
    server.pages["/charts/index.yaml"] = (503, {}, b"")
    assert get(remote, server, "/charts/index.yaml") == (200, b"two")
    assert f"http://{server.host}/charts cannot be reached, so" in remote.notices()[0]


def test_an_answer_that_was_cut_off_is_not_cached(serve):
    server = serve({"/a.tgz": (200, {"Content-Length": 99}, b"half")})
    remote = RemoteSources([], [server.host])
    with pytest.raises(OSError, match="cut off"):
        get(remote, server, "/a.tgz")
    server.pages["/a.tgz"] = (503, {}, b"")
    assert get(remote, server, "/a.tgz")[0] == UNREACHABLE
