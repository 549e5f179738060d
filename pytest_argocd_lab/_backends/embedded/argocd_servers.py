"""Redis and the servers that the one argocd binary can be."""

from pathlib import Path

from ..._tools import sandbox
from ..._util.files import write_json
from .image import Image
from .programs import Programs
from .repo_server import RepoServer
from .supervisor import LOOPBACK, Supervisor

CONTROLLER, SERVER = "argocd-application-controller", "argocd-server"
SET_CONTROLLER = "argocd-applicationset-controller"


class ArgoCD:
    def __init__(self, supervisor: Supervisor, programs: Programs) -> None:
        self._supervisor = supervisor
        self._folder = supervisor.folder
        self.image = Image(supervisor)
        self.repo_server = RepoServer(supervisor, self.image)
        self._folder.redis_socket.parent.mkdir()
        self._redis = supervisor.short_path(
            self._folder.redis_socket.relative_to(self._folder.work)
        )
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
        with redis.Redis(unix_socket_path=self._redis) as cache:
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
        self.repo_server.await_start()
        self._supervisor.start(
            SET_CONTROLLER,
            [
                self.image.argocd,
                f"--argocd-repo-server={self.repo_server.address}",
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
        self.repo_server.await_start()
        self._supervisor.start(
            name,
            [
                self.image.argocd,
                f"--redis={self._redis}",
                f"--repo-server={self.repo_server.address}",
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
