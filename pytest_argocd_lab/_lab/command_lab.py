"""The lab of `check`, `diff`, `upgrade` and `explain`. It starts as one that only renders."""

import os
import secrets
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from .._masking.masker import Masker, secrets_in
from .._model.config import TYPE_LABEL, Cluster, Login, Registered
from .._model.errors import LabError
from .._model.names import is_namespace
from .._model.objects import (
    APPLICATION,
    CRD,
    Object,
    labelled,
    manifest,
    qualified_kind,
    served_versions,
    uid_and_generation,
)
from .._model.pipeline import KnownRender
from .._model.settings import Leftovers, Part, Settings
from .._util.progress import Progress
from .._util.waiting import Deadlines, attempts
from . import access, cluster_secrets, launch, locations, removal, warm
from .backends import argocd_settings, volumes
from .command_gateway import CommandGateway
from .connection import Connection
from .workspace import Workspace

_LABEL = "argocd-lab/repository"


def replace_repositories(lab: Connection, repositories: Sequence[Registered]) -> None:
    kube = lab.argocd_kube
    for old in kube.list("Secret", lab.namespace, labelSelector=_LABEL):
        kube.delete("Secret", old["metadata"]["name"], lab.namespace)
    for entry in repositories:
        kube.create(_secret(lab, "repository", entry))
    # argocd-server learns of Secrets in their order, so it has all once it lists a further one.
    url = f"https://{secrets.token_hex(4)}.invalid"
    kube.create(_secret(lab, "repo-creds", {"url": url}))
    if not any(url in str(lab.api.call("GET", "repocreds")) for _ in attempts(60, longest=0.05)):
        raise LabError("argocd-server has not learnt of the repository Secrets within 60 s.")


def _secret(lab: Connection, kind: str, data: Registered) -> Object:
    name = f"argocd-lab-{secrets.token_hex(6)}"
    secret = manifest("v1", "Secret", name, lab.namespace, stringData=dict(data))
    return labelled(secret, {TYPE_LABEL: kind, _LABEL: "true"})


_OF_PROGRAMS = "version binary binary_stamp kubernetes helm kustomize is_experiment".split()


@contextmanager
def start(
    settings: Settings,
    root: Path,
    logins: Sequence[Login],
    progress: Progress,
    is_warm: bool = False,
) -> Iterator["CommandLab"]:
    """Yield an empty lab, which goes on starting until its first use."""
    lab = CommandLab(settings, root, logins, progress, is_warm)
    try:
        lab.begin()
        yield lab
    finally:
        lab.end()


class CommandLab:
    def __init__(
        self,
        settings: Settings,
        root: Path,
        logins: Sequence[Login],
        progress: Progress,
        is_warm: bool,
    ) -> None:
        self.progress, self._root = progress, root
        self._gateway = CommandGateway(logins, settings.allowed_hosts)
        self._only_renders = settings.only_renders  # a warm lab may be able to do more
        settings = replace(settings, for_check=True)
        if not settings.abilities.runs_processes:
            settings = replace(settings, argocd_namespace=argocd_settings.NAMESPACE_ON_KIND)
        self._turn = warm.take(settings, progress) if is_warm else None
        self._folder = self._turn.folder if self._turn else locations.new_folder(is_kept=False)
        self._settings = self._first_settings = self._folder.settings() if self._turn else settings
        self._was_reset = threading.Event()
        self._has_a_destination = self._is_syncing = self._has_had_clusters = False
        self._of_argocd: dict[tuple[str, str], Object] = {}  # by kind and name
        self._repositories: Sequence[Registered] = []
        self._apis: frozenset[tuple[str, str]] = frozenset()
        self._generations: frozenset[tuple[str, int]] = frozenset()  # of the CRDs that serve those
        self._registering = threading.Lock()
        self.deadlines = Deadlines()  # of the syncs to the current destination
        # What the running Argo CD has rendered, by a digest of all its inputs.
        self.renders: dict[str, KnownRender] = {}
        self.settings_errors: dict[str, str] = {}  # what it has said of each argocd-cm

    def begin(self) -> None:
        if not self._turn:
            launch.begin(self._folder, self._settings, os.getpid())

    @property
    def settings(self) -> Settings:
        return self._settings

    @cached_property
    def workspace(self) -> Workspace:
        if not self._turn:
            launch.await_ready(self._folder, self.progress)
        workspace = Workspace(Connection(self._folder), self._root)
        workspace.connection.render_apps.may_stay = self._only_renders
        self._gateway.attach(workspace.connection)
        return workspace

    @property
    def connection(self) -> Connection:
        return self.workspace.connection

    @property
    def gateway(self) -> CommandGateway:
        assert self.workspace  # it attaches the gateway
        return self._gateway

    def install(self, applied: Sequence[Object]) -> None:
        """Give the cluster what --apply names. For a render, only the CRDs can matter."""
        if self._only_renders:
            applied = [obj for obj in applied if qualified_kind(obj) == CRD]
        elif applied:
            self.create_namespaces(["argocd"])
        workspace = self.workspace  # a lab that fails to start is no fault of these objects
        try:
            workspace.apply_all(list(applied), adopt=True)
        except LabError as error:
            cause = Masker(secrets_in(list(applied))).text(str(error))
            raise LabError(f"Cannot apply what --apply names: {cause}") from None

    def create_namespaces(self, names: Iterable[str]) -> None:
        """Create them in the cluster that the apps sync to."""
        namespaces = [manifest("v1", "Namespace", name) for name in names if is_namespace(name)]
        self.workspace.apply_all(namespaces, adopt=True)

    def apply_for_argocd(self, obj: Object) -> bool:
        """Apply one of Argo CD's own objects, such as a project. Return whether it is new."""
        identity = (obj["kind"], obj["metadata"]["name"])
        is_new = identity not in self._of_argocd
        if self._of_argocd.get(identity) != obj:
            self.connection.argocd_kube.apply(obj, force="true")
            self._of_argocd[identity] = obj
        return is_new

    def patch_argocd_cm(self, data: Mapping[str, str | None]) -> None:
        lab = self.connection
        lab.argocd_kube.patch("ConfigMap", "argocd-cm", lab.namespace, {"data": data})

    def register(self, cluster: Cluster, is_a_destination: bool) -> Object:
        """Tell Argo CD of a cluster, and return its Secret. A destination leads to the lab's."""
        self._has_had_clusters = True
        lab = self.connection
        login = cluster_secrets.controllers_login(lab) if is_a_destination else None
        secret = cluster_secrets.cluster_secret(
            self.workspace.unique("cluster"), lab.namespace, cluster, login
        )
        return lab.argocd_kube.apply(secret)

    def register_repositories(self, repositories: Sequence[Registered]) -> None:
        """Make these the only repositories that Argo CD has a Secret for."""
        with self._registering:
            if repositories != self._repositories:
                replace_repositories(self.connection, repositories)
                self._repositories = repositories

    def begin_destination(self, argocd_namespace: str) -> None:
        """Make the lab ready to stand for one cluster of the Argo CD in this namespace."""
        wanted = self._settings
        if wanted.abilities.runs_processes and is_namespace(argocd_namespace):
            wanted = replace(wanted, argocd_namespace=argocd_namespace)
        if self._has_a_destination or wanted != self._settings:
            self._reset(wanted)
        self._has_a_destination, self.deadlines = True, Deadlines()

    @property
    def is_syncing(self) -> bool:
        return self._is_syncing

    def stop_controller(self) -> None:
        """Stop the controller of a warm lab, until `start_syncing`. No other lab has one yet."""
        if self._turn:
            access.ask_keeper(self._folder, "restart")

    def custom_apis(self) -> frozenset[tuple[str, str]]:
        """Return the name of each CRD, with each version that it serves."""
        kube = self.connection.kube
        if kube.generations(CRD) != self._generations:  # whole CRDs take megabytes
            crds = kube.list(CRD)
            self._apis = frozenset(
                (crd["metadata"]["name"], v) for crd in crds for v in served_versions(crd)
            )
            self._generations = frozenset(map(uid_and_generation, crds))
        return self._apis

    def start_syncing(self) -> None:
        if self._is_syncing:
            return
        if self._turn and (self._has_had_clusters or self._has_crds()):
            self.stop_controller()  # it would learn of these only by and by
        self.connection.start(Part.CONTROLLER, Part.NODE)
        if self._settings.abilities.has_real_pods:
            arguments = (self.connection.kube, self._was_reset)  # the simulated node does this too
            threading.Thread(target=volumes.provision, args=arguments, daemon=True).start()
        self._is_syncing = True

    def simulated_images(self) -> set[str]:
        namespaces = [path.name for path in self._folder.simulated.glob("*")]
        notes = [note for name in namespaces for note in self.workspace.simulated(name)]
        return {note["image"] for note in notes if "image" in note}

    def configure(self, argocd_cm: Mapping[str, str], params: Mapping[str, str]) -> bool:
        """Restart with these settings, unless the lab has them. Return whether it is now empty."""
        wanted = replace(self._settings, argocd_cm=dict(argocd_cm), argocd_params=dict(params))
        if is_new := wanted != self._settings:
            self.progress("restarting Argo CD with the settings that the repo renders")
            self._reset(wanted)
        return is_new

    def start_over(self, versions: Settings, title: str) -> None:
        """Make sure that the lab runs these versions, and has an empty cluster."""
        wanted = self._with(versions)
        if self._has_a_destination or self._has_crds() or wanted != self._settings:
            self.progress(f"starting {title}")
            self._reset(wanted)

    def upgrade(self, versions: Settings) -> None:
        """Replace the programs, and keep the cluster's data. Only the embedded backend can."""
        self.renders, self.settings_errors = {}, {}
        self._ask_keeper("upgrade", self._with(versions))

    def discard(self, checkout: Path) -> None:
        """Leave a temporary checkout for a warm lab's keeper to delete, in the background."""
        if self._turn:
            with suppress(OSError):  # it is on another disk, and so the command deletes it
                checkout.rename(self._folder.discarded)

    def end(self) -> None:
        self._was_reset.set()
        self._gateway.detach()
        leftovers = Leftovers.CLUSTER
        if self._turn:
            with suppress(LabError):
                leftovers = self._tidy_warm_lab()
        self._disconnect()
        self._turn.end(leftovers) if self._turn else removal.remove(self._folder)

    def _tidy_warm_lab(self) -> Leftovers:
        """Spare the lab its reset, if it has only rendered and its cluster is as it was."""
        if self._settings != self._first_settings:
            self._folder.write_request(self._first_settings, None)
        elif self._only_renders and not (self._has_had_clusters or self._has_crds()):
            lab = self.connection
            lab.render_apps.delete_all()
            self.register_repositories([])
            for kind, name in self._of_argocd:
                if kind != "Namespace":
                    qualified = qualified_kind(self._of_argocd[kind, name])
                    lab.argocd_kube.delete(qualified, name, lab.namespace)
            # A set that was cut off has left its Applications.
            if not lab.argocd_kube.list(APPLICATION):
                return Leftovers.REPOS
        return Leftovers.CLUSTER

    def _has_crds(self) -> bool:
        return bool(self.connection.kube.list(CRD, labelSelector=self._folder.selector))

    def _reset(self, settings: Settings) -> None:
        """Replace the cluster with an empty one."""
        self._was_reset.set()
        self._was_reset = threading.Event()
        self._has_a_destination = self._is_syncing = self._has_had_clusters = False
        self._of_argocd, self.renders, self._repositories = {}, {}, []
        if settings.abilities.runs_processes:
            self._ask_keeper("reset", settings)
            return
        self._disconnect()
        removal.remove(self._folder)
        self._settings, self._folder = settings, locations.new_folder(is_kept=False)
        self.begin()

    def _ask_keeper(self, verb: str, settings: Settings) -> None:
        assert self.workspace  # the lab has started
        self._settings = settings
        self._folder.write_request(settings, self._folder.owner())
        self.connection.close()
        access.ask_keeper(self._folder, verb)
        del self.workspace

    def _disconnect(self) -> None:
        if workspace := vars(self).pop("workspace", None):
            workspace.connection.close()

    def _with(self, versions: Settings) -> Settings:
        return replace(self._settings, **{name: vars(versions)[name] for name in _OF_PROGRAMS})
