"""The embedded lab in its keeper: the order of its start, its reset and its upgrade."""

from __future__ import annotations

import json
import threading
from functools import cached_property, partial
from typing import TYPE_CHECKING

from ...._model import lab_needs
from ...._model.application import resources
from ...._model.errors import LabError
from ...._model.names import is_loopback
from ...._model.objects import APPLICATION, APPLICATION_SET, CRD, Object
from ...._model.settings import Leftovers, Part, Record
from ...._util.files import read_json, write_json
from ...._util.waiting import attempts
from ... import access
from ...folder import LabFolder
from ...gateway import certificates
from ...gateway.entrance import Entrance
from ..argocd_settings import CONTROLLER
from . import control_plane, seed
from .argocd_servers import SET_CONTROLLER, ArgoCD, GitDaemon
from .control_plane import ControlPlane, Credentials
from .network import Network
from .programs import Programs, proven_programs
from .supervisor import LOOPBACK, Supervisor

if TYPE_CHECKING:  # these are slow to import, which is done while the API server starts
    from .installation import ReconnectingKube

_SECONDS_WITHOUT_A_NODE = 1.5
_CRDS_OF_ARGO_CD = 3
_UNMET_NEEDS = {
    lab_needs.REAL_PODS: "the embedded backend's node is simulated",
    lab_needs.UPSTREAM_WORKLOADS: "the embedded backend runs Argo CD as processes, not as pods",
}


class EmbeddedLab:
    def __init__(self, folder: LabFolder, programs: Programs) -> None:
        self._folder, self._programs, self._settings = folder, programs, folder.settings()
        self._supervisor = Supervisor(folder)
        self._network = network = Network(self._supervisor, programs.bwrap)
        self._credentials = Credentials(folder.work)
        shared = (
            self._supervisor,
            network,
            self._credentials,
            control_plane.start_egress(self._supervisor),
        )
        self._plane = self._argocd_plane = ControlPlane(*shared)
        if self._settings.keeps_argocd_apart:
            self._argocd_plane = ControlPlane(*shared, prefix="argocd-")
        self._planes = list(dict.fromkeys([self._plane, self._argocd_plane]))
        allowed = self._settings.allowed_hosts
        self._gateway = Entrance(folder.gateway, network.listen(), LOOPBACK, allowed)
        self._intercepted: set[int] = set()
        self._argocd = ArgoCD(self._supervisor, network, self._gateway.address, programs)
        self._controller_kubeconfig = folder.work / "controller.kubeconfig"
        self._started: set[Part] = set()
        self._starting = threading.Lock()
        self._was_reset = threading.Event()  # ends the threads that belong to the present cluster

    def start(self) -> Record:
        is_seeded = self._start_api()
        # The API server takes the longest, so the rest starts beside it.
        if self._settings.trusts_the_gateway:
            certificates.create_authority(self._folder.gateway, self._settings.serves_map)
        for host, _, port in (path.rpartition(":") for path in self._settings.allowed_hosts):
            if is_loopback(host) and self._network.is_closed:
                self._intercept(host, int(port))
        self._argocd.start_redis()
        self._argocd.start_repo_server()
        self._git = GitDaemon(self._supervisor, self._network, self._programs.git)
        self._install(is_seeded)
        self._supervisor.wait_until(
            "git daemon", lambda: self._network.is_listening(self._git.port)
        )
        access.serve_requests(self._folder, self._obey)
        return self._record()

    def start_part(self, part: Part) -> None:
        with self._starting:
            if part in self._started:
                return
            self._started.add(part)
        if part == Part.CONTROLLER:
            saves_memory = self._settings.for_check and self._has_crds_of_apps()
            self._argocd.start_controller(self._controller_kubeconfig, saves_memory)
        elif part == Part.ARGOCD_SERVER:
            self._argocd.start_server()
        elif part == Part.APPLICATION_SETS:
            self._argocd.start_set_controller(self._controller_kubeconfig)
        else:
            self._start_node()

    def reset(self) -> None:
        """Replaces the cluster with an empty one, of the versions now requested. The repos stay."""
        self._was_reset.set()
        self._was_reset, self._started = threading.Event(), set()
        self._argocd.stop_clients()
        for plane, kube in self._apis:
            plane.stop()
            self._folder.remove(plane.data)
            kube.forget_kinds()
        self._folder.remove(self._folder.simulated)
        self._follow_the_request()
        is_seeded = self._start_api()
        self._argocd.start_redis()
        self._install(is_seeded)

    def upgrade(self) -> None:
        """Replaces the programs with those now requested, on the same cluster data."""
        from . import installation

        kube, kubernetes = self._kube, self._programs.kubernetes
        self._argocd.stop_clients()
        self._follow_the_request()
        if self._programs.kubernetes != kubernetes:
            with kube.restarting:
                self._plane.stop()
                self._plane.start_api(self._programs)
                self._supervisor.wait_until("kube-apiserver", kube.is_ready)
            kube.forget_kinds()
            if Part.NODE in self._started:
                self._plane.start_controllers(self._programs)
        for _, api in self._apis:
            installation.create_crds(api, self._programs.manifest)
        version = self._programs.argocd_version
        installation.upgrade_settings(self._apis[-1][1], self._settings, version)
        self._argocd.start_redis()
        were_running, self._started = self._started, self._started & {Part.NODE}
        for part in were_running:
            self.start_part(part)

    def clear(self) -> None:
        """Takes from a warm lab all that the last command has left."""
        if not (leftovers := read_json(self._folder.leftovers)):
            return
        self._argocd.repo_server.stop()
        self._argocd.forget_repos()
        self._folder.remove(self._folder.ledgers)
        self._argocd.start_repo_server()
        self._folder.remove(self._folder.discarded)
        if leftovers == Leftovers.CLUSTER:
            self.reset()
        if leftovers == Leftovers.CLUSTER and not self._settings.only_renders:
            self.start_part(Part.CONTROLLER)
            self.start_part(Part.NODE)
            from .. import canary

            canary.wake_controller(self._folder)
        self._argocd.repo_server.await_start()
        self._folder.remove(self._folder.leftovers)

    def _restart_argocd(self, additions: Object) -> None:
        if additions["argocd_params"] and not self._programs.manifest:
            raise LabError(
                "Only upstream's manifest says what a parameter sets, and the lab could not "
                "download that. Run `argocd-lab fetch` online."
            )
        with self._starting:
            controllers = self._started & {Part.CONTROLLER, Part.APPLICATION_SETS}
            self._started -= controllers
            self._supervisor.stop(CONTROLLER, SET_CONTROLLER)
            self._argocd.repo_server.stop()
            write_json(self._folder.additions, additions)
            self._argocd.start_repo_server()
        for part in controllers:
            self.start_part(part)

    def _follow_the_request(self) -> None:
        if (settings := self._folder.settings()) != self._settings:
            self._programs = proven_programs(settings, lambda *_, **__: None)
            self._settings = settings
            self._argocd.repo_server.stop()
            self._argocd.use(self._programs)
            self._argocd.start_repo_server()
            self._folder.write_record(self._record())

    @cached_property
    def _apis(self) -> list[tuple[ControlPlane, ReconnectingKube]]:
        """Each control plane with a client. The last holds Argo CD's own objects."""
        from ...._util.kube_transport import EmbeddedCluster
        from .installation import ReconnectingKube

        kubeconfigs = (self._folder.kubeconfig, self._folder.argocd_kubeconfig)
        pairs = zip(self._planes, kubeconfigs, strict=False)
        return [(plane, ReconnectingKube(EmbeddedCluster(path))) for plane, path in pairs]

    @property
    def _kube(self) -> ReconnectingKube:
        return self._apis[0][1]

    def _has_crds_of_apps(self) -> bool:
        return len(self._kube.generations(CRD)) > _CRDS_OF_ARGO_CD

    def _intercept(self, host: str, port: int) -> None:
        """Lead a loopback port of the lab's network to the gateway. Programs use no proxy there."""
        if not self._network.is_closed:
            raise LabError("The lab has no network of its own.")
        if port not in self._intercepted:
            try:
                self._gateway.add(self._network.listen(port), f"{host}:{port}")
            except OSError:
                raise LabError(f"The lab itself has taken the port {port}. Try again.") from None
            self._intercepted.add(port)

    def _obey(self, verb: str, *parts: str) -> None:
        if verb == "intercept":
            self._intercept(parts[0], int(parts[1]))
            return
        if verb == "restart-with":
            self._restart_argocd(json.loads(parts[0]))
            return
        if verb == "reset":
            self.reset()
        elif verb == "upgrade":
            self.upgrade()
        elif verb == "clear":
            self.clear()
        elif verb == "restart" and Part.CONTROLLER in self._started:
            self._supervisor.stop(CONTROLLER)
            self._started.remove(Part.CONTROLLER)
        for part in parts:
            self.start_part(Part(part))

    def _start_api(self) -> bool:
        """Start each API server, and return whether their data came from a seed."""
        token, folder = self._credentials.admin_token, self._folder
        self._credentials.write_kubeconfig(folder.kubeconfig, self._plane.url, token, "default")
        self._credentials.write_kubeconfig(
            folder.argocd_kubeconfig, self._argocd_plane.url, token, self._settings.argocd_namespace
        )
        location = seed.location(self._programs)
        restored = [seed.restore(location, plane.data) for plane in self._planes]
        for plane in self._planes:
            plane.start_api(self._programs)
        return all(restored)

    def _install(self, is_seeded: bool) -> None:
        from . import installation

        for plane, api in self._apis:
            if not is_seeded:
                self._create_seed(plane, api)
            is_ready = partial(api.is_ready, but_for=seed.FINISHED_HOOKS)
            self._supervisor.wait_until(plane.api_server, is_ready)
        if not self._settings.for_check:  # the API takes a while to work out its schema
            self._supervisor.in_background(
                "first request for the schema", self._kube.request_schema
            )
        version, namespace = self._programs.argocd_version, self._settings.argocd_namespace
        installation.create_settings(self._apis[-1][1], self._settings, version)
        token = installation.create_account(self._kube, self._settings)
        self._credentials.write_kubeconfig(
            self._controller_kubeconfig, self._plane.url, token, namespace
        )
        if self._settings.for_check:
            self.start_part(Part.ARGOCD_SERVER)
        else:
            self.start_part(Part.CONTROLLER)
            self._supervisor.in_background("start of the node", self._await_need_for_node)
            self._supervisor.in_background("volume of GPG keys", self._follow_gpg_keys)
            self._supervisor.in_background("watch for ApplicationSets", self._await_a_set)

    def _create_seed(self, plane: ControlPlane, kube: ReconnectingKube) -> None:
        from . import installation

        self._supervisor.wait_until(plane.api_server, kube.is_ready)
        installation.create_crds(kube, self._programs.manifest)
        self._supervisor.wait_until(plane.api_server, lambda: installation.crds_are_served(kube))
        plane.stop()
        seed.save(plane.data, seed.location(self._programs), self._folder.id)
        plane.start_api(self._programs)

    def _start_node(self) -> None:
        from .node import Node

        self._plane.start_controllers(self._programs)
        node = Node(self._kube, self._supervisor, self._programs.bwrap, self._was_reset)
        node.start(self._credentials, self._programs.kubernetes.version)

    def _await_need_for_node(self) -> None:
        """Starts it for the first app that may have pods, and soon in any case.

        Until then Argo CD starts faster, and a run that ends sooner is spared it.
        """
        for _ in attempts(float("inf")):
            if self._folder.ready.exists():
                break
        for _ in attempts(_SECONDS_WITHOUT_A_NODE if self._folder.owner() else 0, longest=0.1):
            apps = self._kube.list(APPLICATION, self._settings.argocd_namespace)
            if {resource["kind"] for app in apps for resource in resources(app)} - {
                "ConfigMap",
                "Secret",
            }:
                break
        self.start_part(Part.NODE)

    def _await_a_set(self) -> None:
        next(self._kube.follow(APPLICATION_SET, self._settings.argocd_namespace))
        self.start_part(Part.APPLICATION_SETS)

    def _follow_gpg_keys(self) -> None:
        from .installation import GPG_KEYS

        namespace, name = self._settings.argocd_namespace, f"metadata.name={GPG_KEYS}"
        for event in self._kube.follow("ConfigMap", namespace, self._was_reset, fieldSelector=name):
            is_there = event["type"] != "DELETED"
            self._argocd.image.mount_gpg_keys(event["object"].get("data", {}) if is_there else {})

    def _record(self) -> Record:
        programs, git = self._programs, self._git
        return Record(
            backend="embedded",
            argocd_version=programs.argocd_version,
            argocd_namespace=self._settings.argocd_namespace,
            timing=self._settings.timing,
            api_url=self._plane.url,
            web_url=git.web_url,
            git_url=git.url,
            git_push_url=f"{git.root}/",
            git_root=str(git.root),
            git_shell=[],
            kubectl=programs.kubectl.program("kubectl"),
            argocd=self._argocd.image.argocd,
            has_schemas=bool(programs.manifest),
            tools={
                "Kubernetes": programs.kubernetes.version,
                "Helm": programs.helm.version,
                "Kustomize": programs.kustomize.version,
                "etcd": programs.etcd.version,
                "Redis": programs.redis.version,
            },
            unmet_needs=_UNMET_NEEDS,
            notices=programs.notices,
        )
