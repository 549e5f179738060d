"""The lab of a check. It starts as one that only renders, and can be reset."""

import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from .._backends import volumes
from .._backends.argocd_settings import OPEN_PROJECT, open_project
from .._model import application
from .._model.config import Login
from .._model.errors import LabError
from .._model.names import is_namespace
from .._model.objects import APPLICATION, CRD, PROJECT, Object, manifest
from .._model.record import Leftovers, Part
from .._model.settings import Settings
from .._render.renderer import create_unreconciled
from .._state import keeper_requests, launch, lifetime, locations, removal, warm
from .._util import kube
from .._util.kube import ApiError
from .._util.masking import Masker, secrets_in
from .._util.progress import Progress
from .._util.waiting import attempts
from .connection import Connection
from .workspace import Workspace

# The Applications that a parent creates elsewhere are then inert, and no app can break this Argo
# CD.
NAMESPACE = "argocd-lab"
_OF_PROGRAMS = "version binary binary_stamp kubernetes helm kustomize is_experiment".split()
NOT_JUDGED = "not judged"  # the message of a health that the lab has overridden
# Otherwise each of these would hold back every later wave.
NEVER_HEALTHY_HERE = (
    "Service",
    "PersistentVolumeClaim",
    "networking.k8s.io_Ingress",
    "autoscaling_HorizontalPodAutoscaler",
    "apiregistration.k8s.io_APIService",
    "argoproj.io_ApplicationSet",
)


def always_healthy(kinds: Sequence[str]) -> dict[str, str]:
    """Return the keys of argocd-cm that make these kinds Healthy. Each is spelt group_Kind."""
    script = f'return {{status = "Healthy", message = "{NOT_JUDGED}"}}'
    return {f"resource.customizations.health.{kind}": script for kind in kinds}


@contextmanager
def start(
    settings: Settings, root: Path, temporary: Path, progress: Progress, is_warm: bool = False
) -> Iterator["CommandLab"]:
    """Yield an empty lab, which goes on starting until its first use.

    Its repos keep their work trees in `temporary`, which outlives a reset.
    """
    lab = CommandLab(settings, root, temporary, progress, is_warm)
    try:
        lab.begin()
        yield lab
    finally:
        lab.end()


class CommandLab:
    def __init__(
        self, settings: Settings, root: Path, temporary: Path, progress: Progress, is_warm: bool
    ) -> None:
        self.progress = progress
        self.argocd_cm = settings.argocd_cm
        self._settings = replace(
            settings,
            for_check=True,
            argocd_namespace=NAMESPACE,
            argocd_cm={**always_healthy(NEVER_HEALTHY_HERE), **settings.argocd_cm},
        )
        self.has_plugins = bool(settings.plugins) or "-plugins" in str(settings.argocd_cm)
        self._root, self._temporary = root, temporary
        self._turn = warm.take(self._settings, progress) if is_warm else None
        self._folder = self._turn.folder if self._turn else locations.new_folder(is_kept=False)
        if self._turn:
            self._settings = self._folder.settings()
        self._was_reset = threading.Event()
        self._leftovers = Leftovers.CLUSTER
        self.has_synced = self.has_had_clusters = False

    def begin(self) -> None:
        if not self._turn:
            launch.begin(self._folder, self._settings, os.getpid())

    @cached_property
    def workspace(self) -> Workspace:
        if not self._turn:
            launch.await_ready(self._folder, self.progress, kube.import_ahead)
        workspace = Workspace(Connection(self._folder), self._root, self._temporary / "repos")
        workspace.open_project = OPEN_PROJECT
        return workspace

    @property
    def connection(self) -> Connection:
        return self.workspace.connection

    def create_namespaces(self, names: Iterable[str]) -> None:
        self.workspace.apply_all(
            [manifest("v1", "Namespace", n) for n in names if is_namespace(n)], adopt=True
        )

    def install(self, applied: Sequence[Object], logins: Sequence[Login]) -> None:
        """Gives the cluster what production has: what --apply names, and the logins for sources."""
        self.create_namespaces(["argocd"])
        self.workspace.apply_all(
            [self.open_project(OPEN_PROJECT), *_login_secrets(logins)], adopt=True
        )
        try:
            self.workspace.apply_all(list(applied), adopt=True)
        except LabError as error:
            cause = Masker(secrets_in(list(applied))).text(str(error))
            raise LabError(f"Cannot apply what --apply names: {cause}") from None

    def open_project(self, name: str) -> Object:
        more: Object = {"sourceNamespaces": ["*"]}
        if self.connection.version >= "2.13":
            account = f"{NAMESPACE}:argocd-application-controller"
            entry = {"server": "*", "namespace": "*", "defaultServiceAccount": account}
            more["destinationServiceAccounts"] = [entry]
        return open_project(name, NAMESPACE, **more)

    def await_server(self, cluster: str = application.IN_CLUSTER) -> None:
        """Waits until argocd-server knows the projects so far, and the clusters up to this one."""
        lab, name = self.connection, self.workspace.unique("barrier")
        lab.kube.apply(self.open_project(name))
        source = {"repoURL": lab.record.git_url, "path": "."}
        spec = {"project": name, "source": source, "destination": {"server": cluster}}
        for _ in attempts(60, longest=0.05):
            try:
                create_unreconciled(lab, name, spec)
            except ApiError as error:
                refusal = error
            else:
                for kind in (APPLICATION, PROJECT):
                    lab.kube.delete(kind, name, NAMESPACE)
                return
        raise LabError(f"argocd-server accepts no Application: {refusal}")

    def start_syncing(self) -> None:
        if self._turn and not self.has_synced and (self.has_had_clusters or self._has_crds()):
            # A warm lab's controller runs already, and would learn of these only by and by.
            keeper_requests.ask(self._folder, "restart")
        self.connection.start(Part.CONTROLLER, Part.NODE)
        if not self.has_synced and self.connection.record.backend != "embedded":
            arguments = (self.connection.kube, self._was_reset)  # the simulated node does this too
            threading.Thread(target=volumes.provision, args=arguments, daemon=True).start()
        self.has_synced = True

    def simulated_images(self) -> set[str]:
        namespaces = [path.name for path in self._folder.simulated.glob("*")]
        notes = [note for name in namespaces for note in self.workspace.simulated(name)]
        return {note["image"] for note in notes if "image" in note}

    def is_empty(self, versions: Settings) -> bool:
        """Whether it runs these versions, and has neither synced nor got a CRD of the user's."""
        return not (self._has_crds() or self.has_synced) and self._with(versions) == self._settings

    def note_only_rendered(self, applied: Sequence[object]) -> None:
        """Spares a warm lab its reset, unless the cluster has got these objects or any CRD."""
        if self._turn and not (applied or self.has_had_clusters or self._has_crds()):
            self._leftovers = Leftovers.REPOS

    def _has_crds(self) -> bool:
        return bool(self.connection.kube.list(CRD, labelSelector=self._folder.selector))

    def reset(self, versions: Settings | None = None) -> None:
        """Replaces the cluster with an empty one. The repos stay, under their URLs."""
        self._was_reset.set()
        self._was_reset, self.has_synced = threading.Event(), False
        if keeper_requests.can_ask(self._folder):
            self._ask_keeper("reset", versions or self._settings)
        else:
            removal.remove(self._folder)
            self._folder = lifetime.start(self._settings, False, self.progress)
            self.workspace.reconnect(Connection(self._folder))

    def upgrade(self, versions: Settings) -> None:
        """Replaces the programs, and keeps the cluster's data. Only the embedded backend can."""
        self._ask_keeper("upgrade", versions)

    def _ask_keeper(self, verb: str, versions: Settings) -> None:
        self._settings = self._with(versions)
        self._folder.write_request(self._settings, self._folder.owner())
        self.connection.close()
        keeper_requests.ask(self._folder, verb)
        self.workspace.reconnect(Connection(self._folder))

    def _with(self, versions: Settings) -> Settings:
        return replace(self._settings, **{name: vars(versions)[name] for name in _OF_PROGRAMS})

    def end(self) -> None:
        self._was_reset.set()
        if "workspace" in vars(self):
            self.connection.close()
        if self._turn:
            self._turn.end(self._leftovers)
        else:
            removal.remove(self._folder)


def _login_secrets(logins: Sequence[Login]) -> Iterator[Object]:
    """Yield Secrets for each URL itself, and for what lies below it.

    A bare prefix would match more.
    """
    for number, login in enumerate(logins):
        is_registry = not login.url.startswith("http")
        url = login.url.rstrip("/")
        for kind in ("oci", "helm") if is_registry else ("git", "helm"):
            own = url.removeprefix("oci://")
            own = f"oci://{own}" if kind == "oci" else own
            for scope, address in (("repository", own), ("repo-creds", f"{own}/")):
                data = {
                    "type": kind,
                    "url": address,
                    "username": login.username,
                    "password": login.password,
                }
                data |= {"enableOCI": "true"} if is_registry and kind == "helm" else {}
                secret = manifest(
                    "v1", "Secret", f"login-{number}-{kind}-{scope}", NAMESPACE, stringData=data
                )
                secret["metadata"]["labels"] = {"argocd.argoproj.io/secret-type": scope}
                yield secret
