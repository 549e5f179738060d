"""The embedded lab in its keeper: the order of its start, its reset and its upgrade."""

from __future__ import annotations

import threading
from functools import cached_property
from typing import TYPE_CHECKING

from ..._model import lab_needs
from ..._model.application import resources
from ..._model.objects import APPLICATION, APPLICATION_SET
from ..._model.record import Leftovers, Part, Record
from ..._state import keeper_requests
from ..._state.folder import LabFolder
from ..._util.files import read_json
from ..._util.waiting import attempts
from .. import argocd_settings
from . import seed
from .argocd_servers import CONTROLLER, ArgoCD
from .control_plane import ControlPlane
from .git_daemon import GitDaemon
from .programs import Programs
from .proof import proven_programs
from .supervisor import Supervisor, is_listening

if TYPE_CHECKING:  # these are slow to import, which is done while the API server starts
    from .reconnecting_kube import ReconnectingKube

_SECONDS_WITHOUT_A_NODE = 1.5
_UNMET_NEEDS = {
    lab_needs.REAL_PODS: "the embedded backend's node is simulated",
    lab_needs.UPSTREAM_WORKLOADS: "the embedded backend runs Argo CD as processes, not as pods",
}


class EmbeddedLab:
    def __init__(self, folder: LabFolder, programs: Programs) -> None:
        self._folder, self._programs, self._settings = folder, programs, folder.settings()
        self._supervisor = Supervisor(folder)
        self._plane = ControlPlane(self._supervisor, programs)
        self._argocd = ArgoCD(self._supervisor, programs)
        self._controller_kubeconfig = folder.work / "controller.kubeconfig"
        self._started: set[Part] = set()
        self._starting = threading.Lock()
        self._was_reset = threading.Event()  # ends the threads that belong to the present cluster

    def start(self) -> Record:
        is_seeded = self._start_api()
        # The API server takes the longest, so the rest starts beside it.
        self._argocd.start_redis()
        self._argocd.start_repo_server()
        self._git = GitDaemon(self._supervisor, self._programs.git)
        self._install(is_seeded)
        self._supervisor.wait_until("git daemon", lambda: is_listening(self._git.port))
        keeper_requests.serve(self._folder, self._obey)
        return self._record()

    def start_part(self, part: Part) -> None:
        with self._starting:
            if part in self._started:
                return
            self._started.add(part)
        if part == Part.CONTROLLER:
            variables = argocd_settings.controller_environment(self._settings)
            self._argocd.start_controller(self._controller_kubeconfig, variables)
        elif part == Part.ARGOCD_SERVER:
            self._argocd.start_server(argocd_settings.server_environment(self._settings))
        elif part == Part.APPLICATION_SETS:
            self._argocd.start_set_controller(self._controller_kubeconfig)
        else:
            self._start_node()

    def reset(self) -> None:
        """Replaces the cluster with an empty one, of the versions now requested. The repos stay."""
        self._was_reset.set()
        self._was_reset, self._started = threading.Event(), set()
        self._argocd.stop_clients()
        self._plane.stop()
        for path in (self._plane.data, self._folder.simulated):
            self._folder.remove(path)
        self._kube.forget_kinds()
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
                self._plane.start_api()
                self._supervisor.wait_until("kube-apiserver", kube.is_ready)
            kube.forget_kinds()
            if Part.NODE in self._started:
                self._plane.start_controllers()
        installation.upgrade_installation(kube, self._settings, self._programs.argocd_version)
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
        self._git.remove_repos()
        self._folder.remove(self._folder.ledgers)
        self._argocd.start_repo_server()
        if leftovers == Leftovers.CLUSTER:
            self.reset()
        if leftovers == Leftovers.CLUSTER and not self._settings.only_renders:
            self.start_part(Part.CONTROLLER)
            self.start_part(Part.NODE)
            from .. import canary

            canary.wake_controller(self._folder)
        self._argocd.repo_server.await_start()
        self._folder.remove(self._folder.leftovers)

    def _follow_the_request(self) -> None:
        if (settings := self._folder.settings()) != self._settings:
            self._programs = proven_programs(settings, lambda *_, **__: None)
            self._settings, self._plane.programs = settings, self._programs
            self._argocd.repo_server.stop()
            self._argocd.use(self._programs)
            self._argocd.start_repo_server()
            self._folder.write_record(self._record())

    @cached_property
    def _kube(self) -> ReconnectingKube:
        from .reconnecting_kube import ReconnectingKube

        return ReconnectingKube(self._folder.kubeconfig)

    def _obey(self, verb: str, *parts: str) -> None:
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
        """Starts the control plane, and returns whether its data came from a seed."""
        is_seeded = seed.restore(seed.location(self._programs), self._plane.data)
        self._plane.start_api()
        return is_seeded

    def _install(self, is_seeded: bool) -> None:
        from . import installation

        kube, version = self._kube, self._programs.argocd_version
        wait_until = self._supervisor.wait_until
        if not is_seeded:
            wait_until("kube-apiserver", kube.is_ready)
            installation.create_crds(kube, version)
            wait_until("kube-apiserver", lambda: installation.crds_are_served(kube))
            self._plane.stop()
            seed.save(self._plane.data, seed.location(self._programs), self._folder.id)
            self._plane.start_api()
        wait_until("kube-apiserver", lambda: kube.is_ready(but_for=seed.FINISHED_HOOKS))
        if not self._settings.for_check:  # the API takes a while to work out its schema
            self._supervisor.in_background("first request for the schema", kube.request_schema)
        token = installation.create_installation(kube, self._settings, version)
        self._plane.credentials.write_kubeconfig(
            self._controller_kubeconfig, self._plane.url, token, self._settings.argocd_namespace
        )
        if self._settings.for_check:
            self.start_part(Part.ARGOCD_SERVER)
        else:
            self.start_part(Part.CONTROLLER)
            self._supervisor.in_background("start of the node", self._await_need_for_node)
            self._supervisor.in_background("volume of GPG keys", self._follow_gpg_keys)
            self._supervisor.in_background("watch for ApplicationSets", self._await_a_set)

    def _start_node(self) -> None:
        from .node.agent import Node

        self._plane.start_controllers()
        node = Node(self._kube, self._supervisor, self._programs.bwrap, self._was_reset)
        node.start(self._plane.credentials, self._programs.kubernetes.version)

    def _await_need_for_node(self) -> None:
        """Starts it for the first app that may have pods, and soon in any case.

        Until then Argo CD starts faster, and a run that ends sooner is spared it.
        """
        for _ in attempts(float("inf")):
            if self._folder.ready.exists():
                break
        for _ in attempts(_SECONDS_WITHOUT_A_NODE if self._folder.owner() else 0, longest=0.1):
            apps = self._kube.list(APPLICATION, self._settings.argocd_namespace)
            if {each["kind"] for app in apps for each in resources(app)} - {"ConfigMap", "Secret"}:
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
