"""The git daemon, and a web server beside it for Helm repositories."""

import secrets
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from ..._state.folder import LEARNERS_REPO, WEB_FOLDER
from ..._util.files import remove
from .supervisor import LOOPBACK, Supervisor


class GitDaemon:
    """Neither server can authenticate. Both only read, and every URL holds a random part."""

    def __init__(self, supervisor: Supervisor, git: str) -> None:
        base, token = supervisor.folder.work / "git", secrets.token_hex(8)
        self.port = supervisor.reserve_port()
        self.root = base / token
        self.url = f"git://{LOOPBACK}:{self.port}/{token}/"
        (self.root / WEB_FOLDER).mkdir(parents=True)
        options = ["--export-all", "--reuseaddr", "--max-connections=0", "--verbose"]
        address = [f"--listen={LOOPBACK}", f"--port={self.port}", f"--base-path={base}"]
        supervisor.start("git daemon", [git, "daemon", *options, *address], GIT_CONFIG_NOSYSTEM="1")

        handler = partial(_Unlisted, directory=str(self.root / WEB_FOLDER))
        server = ThreadingHTTPServer((LOOPBACK, 0), handler)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self.web_url = f"http://{LOOPBACK}:{server.server_port}/"

    def remove_repos(self) -> None:
        """Removes all that it serves, but for the repo that every lab has."""
        for path in [*self.root.iterdir(), *(self.root / WEB_FOLDER).iterdir()]:
            if path.parent != self.root or path.name not in (WEB_FOLDER, f"{LEARNERS_REPO}.git"):
                remove(path, within=self.root)


class _Unlisted(SimpleHTTPRequestHandler):
    def list_directory(self, path: str | Path) -> None:  # type: ignore[override]
        self.send_error(404)
