"""The git daemon, and a web server beside it for Helm repositories."""

import secrets
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from ..._state.folder import WEB_FOLDER
from .network import Network
from .supervisor import LOOPBACK, Supervisor


class GitDaemon:
    """Both only read, and listen in the lab's network. Every URL holds a random part."""

    def __init__(self, supervisor: Supervisor, network: Network, git: str) -> None:
        base, token = supervisor.folder.work / "git", secrets.token_hex(8)
        self.port = network.reserve_port()
        self.root = base / token
        self.url = f"git://{LOOPBACK}:{self.port}/{token}/"
        (self.root / WEB_FOLDER).mkdir(parents=True)
        options = ["--export-all", "--reuseaddr", "--max-connections=0", "--verbose"]
        address = [f"--listen={LOOPBACK}", f"--port={self.port}", f"--base-path={base}"]
        supervisor.start(
            "git daemon",
            network.inside([git, "daemon", *options, *address]),
            GIT_CONFIG_NOSYSTEM="1",
        )

        handler = partial(_Unlisted, directory=str(self.root / WEB_FOLDER))
        server = ThreadingHTTPServer((LOOPBACK, 0), handler, bind_and_activate=False)
        server.socket.close()
        server.socket = network.listen()
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self.web_url = f"http://{LOOPBACK}:{server.socket.getsockname()[1]}/"


class _Unlisted(SimpleHTTPRequestHandler):
    def list_directory(self, path: str | Path) -> None:  # type: ignore[override]
        self.send_error(404)
