"""The git daemon, and a web server beside it for Helm repositories."""

import secrets
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from ..._record import WEB_FOLDER
from .children import LOOPBACK, Children


class GitDaemon:
    """Neither server can authenticate. Both only read, and every URL holds a random part."""

    def __init__(self, children: Children, git: str) -> None:
        base, token = children.folder.work / "git", secrets.token_hex(8)
        self.port = children.reserve_port()
        self.root = base / token
        self.url = f"git://{LOOPBACK}:{self.port}/{token}/"
        (self.root / WEB_FOLDER).mkdir(parents=True)
        options = ["--export-all", "--reuseaddr", "--max-connections=0", "--verbose"]
        address = [f"--listen={LOOPBACK}", f"--port={self.port}", f"--base-path={base}"]
        children.start("git daemon", [git, "daemon", *options, *address], GIT_CONFIG_NOSYSTEM="1")

        handler = partial(_Unlisted, directory=str(self.root / WEB_FOLDER))
        server = ThreadingHTTPServer((LOOPBACK, 0), handler)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self.web_url = f"http://{LOOPBACK}:{server.server_port}/"


class _Unlisted(SimpleHTTPRequestHandler):
    def list_directory(self, path: str | Path) -> None:  # type: ignore[override]
        self.send_error(404)
