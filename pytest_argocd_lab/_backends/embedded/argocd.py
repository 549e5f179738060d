"""Redis and the servers that the one argocd binary can be."""

import os
from pathlib import Path

from ..._model.version import Version
from ..._util.files import write_json
from . import plugins
from .image import Image
from .programs import Programs
from .supervisor import LOOPBACK, Supervisor, is_listening

CONTROLLER, SERVER = "argocd-application-controller", "argocd-server"
SET_CONTROLLER = "argocd-applicationset-controller"


class ArgoCD:
    def __init__(self, supervisor: Supervisor, programs: Programs) -> None:
        self._supervisor = supervisor
        self._folder = supervisor.folder
        self.image = Image(supervisor)
        self._repo_port = supervisor.reserve_port()
        self._redis = f"--redis={supervisor.short_path(self._folder.redis_socket.name)}"
        self.use(programs)

    def use(self, programs: Programs) -> None:
        """Takes these programs for each later start."""
        self._programs = programs
        self.image.use(programs)

    def stop_clients(self) -> None:
        """Ends all but the repo-server, and empties the cache."""
        self._supervisor.stop(CONTROLLER, SERVER, SET_CONTROLLER, "redis")
        self._folder.remove(self._folder.server_address)

    def stop_repo_server(self) -> None:
        self._supervisor.stop("argocd-repo-server")
        plugins.stop(self._supervisor)

    def forget_repos(self) -> None:
        """Removes the stopped repo-server's clones, and what is cached of them."""
        import redis

        self._folder.remove(self._folder.work / "tmp" / "_argocd-repo")
        socket = self._supervisor.short_path(self._folder.redis_socket.name)
        with redis.Redis(unix_socket_path=socket) as cache:
            cache.flushall()

    def await_repo_server(self) -> None:
        self._supervisor.wait_until("argocd-repo-server", lambda: is_listening(self._repo_port))

    def start_redis(self) -> None:
        socket = self._folder.redis_socket.name
        options = ["--port", "0", "--unixsocket", socket, "--save", "", "--appendonly", "no"]
        self._supervisor.start("redis", [self._programs.redis.program("redis-server"), *options])

    def start_repo_server(self) -> None:
        has_mutual_tls = Version(self._programs.argocd_version) >= "3.5.0-rc0"
        plugins.start(self._supervisor, self._programs)
        self._supervisor.start(
            "argocd-repo-server",
            [
                self.image.argocd,
                self._redis,
                f"--address={LOOPBACK}",
                f"--port={self._repo_port}",
                f"--metrics-address={LOOPBACK}",
                "--metrics-port=0",
                "--redis-compress=none",
                "--disable-tls",
                *["--client-ca-path="] * has_mutual_tls,
            ],
            ARGOCD_BINARY_NAME="argocd-repo-server",
            ARGOCD_ASK_PASS_SOCK=self._supervisor.short_path("askpass.sock"),
            ARGOCD_PLUGINSOCKFILEPATH=self._supervisor.short_path(plugins.SOCKETS),
            **self.image.variables(),
            **_proxy_for_downloads(),
        )

    def start_controller(self, kubeconfig: Path, variables: dict[str, str]) -> None:
        self._start_client(CONTROLLER, kubeconfig, [], variables)

    def start_server(self, variables: dict[str, str]) -> None:
        port = self._supervisor.reserve_port()
        options = [
            "--insecure",
            f"--address={LOOPBACK}",
            f"--port={port}",
            f"--metrics-address={LOOPBACK}",
        ]
        self._start_client(SERVER, self._folder.argocd_kubeconfig, options, variables)
        write_json(self._folder.server_address, f"{LOOPBACK}:{port}")

    def start_set_controller(self, kubeconfig: Path) -> None:
        self.await_repo_server()
        self._supervisor.start(
            SET_CONTROLLER,
            [
                self.image.argocd,
                f"--argocd-repo-server={LOOPBACK}:{self._repo_port}",
                "--repo-server-plaintext",
                "--metrics-addr=0",
                "--probe-addr=0",
                f"--webhook-addr={LOOPBACK}:0",
            ],
            ARGOCD_BINARY_NAME=SET_CONTROLLER,
            ARGOCD_FAKE_IN_CLUSTER="true",
            KUBECONFIG=str(kubeconfig),
        )

    def _start_client(
        self, name: str, kubeconfig: Path, options: list[str], variables: dict[str, str]
    ) -> None:
        self.await_repo_server()
        self._supervisor.start(
            name,
            [
                self.image.argocd,
                self._redis,
                f"--repo-server={LOOPBACK}:{self._repo_port}",
                "--redis-compress=none",
                "--repo-server-plaintext",
                "--metrics-port=0",
                *options,
            ],
            ARGOCD_BINARY_NAME=name,
            ARGOCD_FAKE_IN_CLUSTER="true",  # or it would act on the cluster in ~/.kube/config
            KUBECONFIG=str(kubeconfig),
            **self.image.variables(),
            **variables,
            **self._supervisor.go_memory(135),
        )


def _proxy_for_downloads() -> dict[str, str]:
    """The repo-server downloads remote charts and bases. Go never sends loopback to a proxy."""
    names = ("http_proxy", "https_proxy", "no_proxy", "ssl_cert_file", "ssl_cert_dir")
    return {name: value for name, value in os.environ.items() if name.lower() in names}
