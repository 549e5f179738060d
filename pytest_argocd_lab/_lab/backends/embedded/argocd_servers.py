"""Redis and the servers that the one argocd binary can be."""

import secrets
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from ...._util.files import write_json
from ...folder import WEB_FOLDER
from ...gateway.entrance import Address
from ...tools import sandbox
from .. import argocd_settings
from ..argocd_settings import CONTROLLER
from .network import Network
from .programs import Programs
from .repo_server import Image, RepoServer, variables_of
from .supervisor import LOOPBACK, Supervisor

SERVER = "argocd-server"
SET_CONTROLLER = "argocd-applicationset-controller"


class ArgoCD:
    def __init__(
        self, supervisor: Supervisor, network: Network, gateway: Address, programs: Programs
    ) -> None:
        self._supervisor, self._network, self._gateway = supervisor, network, gateway
        self._folder = supervisor.folder
        self.image = Image(supervisor)
        self.repo_server = RepoServer(supervisor, network, gateway, self.image)
        self._folder.redis_socket.parent.mkdir()
        self._redis = self._folder.redis_socket.relative_to(self._folder.work)
        self.use(programs)

    def use(self, programs: Programs) -> None:
        """Takes these programs for each later start."""
        self._programs = programs
        self.image.use(programs)

    def stop_clients(self) -> None:
        """Ends all but the repo-server, and empties the cache."""
        self._supervisor.stop(CONTROLLER, SERVER, SET_CONTROLLER, "redis")
        self._folder.remove(self._folder.server_address)

    def forget_repos(self) -> None:
        """Removes the stopped repo-server's clones, and what is cached of them."""
        import redis

        self.repo_server.remove_clones()
        with redis.Redis(unix_socket_path=self._supervisor.short_path(self._redis)) as cache:
            cache.flushall()

    def start_redis(self) -> None:
        """Starts it in a sandbox too, since a render can send it any command."""
        redis, socket = self._programs.redis, self._folder.redis_socket
        args = [redis.program("redis-server"), "--dir", str(socket.parent)]
        args += ["--port", "0", "--unixsocket", socket.name, "--save", "", "--appendonly", "no"]
        if bwrap := self._programs.bwrap:
            options = [*sandbox.isolation(), *sandbox.read_only(redis.files())]
            args = [bwrap, *options, "--bind", str(socket.parent), str(socket.parent), "--", *args]
        self._supervisor.start("redis", args)

    def start_repo_server(self) -> None:
        self.repo_server.start(self._programs)

    def start_controller(self, kubeconfig: Path, saves_memory: bool) -> None:
        """Start the application controller.

        `kubeconfig` is that of the controller's service account.
        """
        settings = self._folder.running_settings()
        variables = variables_of(CONTROLLER, settings, self._programs)
        variables |= argocd_settings.controller_environment(settings)
        variables |= argocd_settings.SAVING_MEMORY if saves_memory else {}
        self._start_client(CONTROLLER, kubeconfig, [], variables)

    def start_server(self) -> None:
        port = self._network.publish_port()
        options = [
            "--insecure",
            f"--address={LOOPBACK}",
            f"--port={port}",
            f"--metrics-address={LOOPBACK}",
        ]
        settings = self._folder.settings()
        is_apart = settings.keeps_argocd_apart
        kubeconfig = self._folder.kubeconfig if is_apart else self._folder.argocd_kubeconfig
        self._start_client(
            SERVER, kubeconfig, options, argocd_settings.server_environment(settings)
        )
        write_json(self._folder.server_address, f"{LOOPBACK}:{port}")

    def start_set_controller(self, kubeconfig: Path) -> None:
        settings = self._folder.running_settings()
        options = [
            f"--argocd-repo-server={self.repo_server.address}",
            "--metrics-addr=0",
            "--probe-addr=0",
            f"--webhook-addr={LOOPBACK}:0",
        ]
        variables = variables_of(SET_CONTROLLER, settings, self._programs)
        variables |= {**self._gateway.for_sources(), **sandbox.users_certificates()}
        for_the_sets = self._folder.argocd_kubeconfig if settings.keeps_argocd_apart else kubeconfig
        self._start(SET_CONTROLLER, for_the_sets, options, variables)

    def _start_client(
        self, name: str, kubeconfig: Path, options: list[str], variables: dict[str, str]
    ) -> None:
        options = [
            f"--redis=/proc/self/cwd/{self._redis}",  # its whole path may be too long for a socket
            f"--repo-server={self.repo_server.address}",
            "--redis-compress=none",
            "--metrics-port=0",
            *options,
        ]
        if self._folder.settings().keeps_argocd_apart:  # KUBECONFIG is then only "in-cluster"
            options.append(f"--kubeconfig={self._folder.argocd_kubeconfig}")
        variables = {
            **self.image.variables(),
            **self._gateway.for_clusters(),
            **variables,
        }
        self._start(name, kubeconfig, options, variables)

    def _start(
        self, name: str, kubeconfig: Path, options: list[str], variables: dict[str, str]
    ) -> None:
        self.repo_server.await_start()
        self._supervisor.start(
            name,
            self._network.inside([self.image.argocd, "--repo-server-plaintext", *options]),
            ARGOCD_BINARY_NAME=name,
            ARGOCD_FAKE_IN_CLUSTER="true",  # or it would act on the cluster in ~/.kube/config
            KUBECONFIG=str(kubeconfig),
            **variables,
        )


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
