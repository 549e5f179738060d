"""A lab's folder."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, TypeVar

from .._model import names
from .._model.errors import LabError
from .._model.settings import Record, Settings
from .._util import files
from .._util.files import check_format, from_known_keys

T = TypeVar("T")
STATE_FORMAT = 1
OWNER_LABEL = "argocd-lab/id"
FOLDER_PREFIX = "argocd-lab-"
LEARNERS_REPO = "src"
WEB_FOLDER = "_web"


class LabFolder:
    """Private to the user. It holds all that is needed to use the lab and to remove it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.id = path.name.removeprefix(FOLDER_PREFIX)
        self.request = path / "request.json"
        self.record = path / "record.json"
        self.ready = path / "ready"
        self.failure = path / "failure.txt"
        self.progress = path / "progress.jsonl"
        self.keeper_pid = path / "keeper.pid"
        self.keeper_lock = path / "keeper.lock"
        self.users_lock = path / "users.lock"  # held by each process that uses the lab
        self.last_used = path / "last-used"
        self.kubeconfig = path / "kubeconfig"
        self.argocd_kubeconfig = path / "kubeconfig-argocd"  # for Argo CD's own objects
        self.server_address = path / "argocd-server.json"
        self.ledgers = path / "ledgers"
        self.commands = path / "errands"  # a file for each running command; the name is stored
        self.namespaces = path / "namespaces"  # an empty file for each name that the lab made up
        self.simulated = path / "simulated"
        # What pods need and no app declares. The node notes which simulated pod may create each.
        self.wanted_objects = path / "wanted-objects.json"
        self.cluster = path / "cluster.json"  # what the lab made in or of a real cluster
        self.turn_lock = path / "turn.lock"  # held by the one command that uses a warm lab
        self.leftovers = path / "leftovers.json"  # what that command leaves for the keeper to clear
        self.discarded = path / "discarded"  # that command's checkout, which the keeper deletes
        self.logs = path / "logs"
        self.known_secrets = path / "known-secrets"  # of each test, to mask the saved logs
        self.additions = path / "additions.json"  # the settings of the last restart of Argo CD
        self.gateway = path / "gateway"
        self.network_entry = path / "network.json"  # the command that enters the lab's network
        self.work = path / "work"
        self.redis_socket = self.work / "redis" / "redis.sock"

    @property
    def labels(self) -> dict[str, str]:
        return {OWNER_LABEL: self.id}

    @property
    def selector(self) -> str:
        return f"{OWNER_LABEL}={self.id}"

    def remove(self, path: Path) -> None:
        files.remove(path, within=self.path)

    def simulated_in(self, namespace: str) -> Path:
        """Return the folder of the simulated node's notes on a namespace."""
        return self.simulated / (namespace if names.is_namespace(namespace) else "_invalid")

    def write_request(self, settings: Settings, owner: int | None) -> None:
        """Stores what was asked for. The lab ends with the process `owner`, or else is kept."""
        request = {"format": STATE_FORMAT, "owner": owner, "settings": asdict(settings)}
        files.write_json(self.request, request)

    def settings(self) -> Settings:
        return self._read_record(self.request, "settings", Settings)

    def running_settings(self) -> Settings:
        """Return them with the parameters and plugins that Argo CD was last restarted with."""
        return replace(self.settings(), **files.read_json(self.additions, {}))

    def owner(self) -> int | None:
        owner: int | None = self._read(self.request).get("owner")
        return owner

    def write_record(self, record: Record) -> None:
        files.write_json(self.record, {"format": STATE_FORMAT, "record": asdict(record)})

    def read_record(self) -> Record:
        return self._read_record(self.record, "record", Record)

    def cluster_facts(self) -> dict[str, Any]:
        """Return what the lab made in or of a real cluster.

        Empty if that note is absent or damaged.
        """
        with suppress(OSError, ValueError, TypeError):
            return dict(files.read_json(self.cluster, {}))
        return {}

    def is_borrowed(self) -> bool:
        """Whether the cluster was there before the lab, and stays after it."""
        return bool(self.cluster_facts().get("borrowed"))

    def cluster_owner(self) -> str:
        """Return the backend that removes the cluster.

        Only kind made one before the note named it.
        """
        return "existing" if self.is_borrowed() else str(self.cluster_facts().get("by", "kind"))

    def failure_text(self) -> str | None:
        text = None
        with suppress(OSError):
            text = self.failure.read_text(encoding="utf-8", errors="replace") or "The lab failed."
        if files.is_disk_full(self.path) or files.blames_a_full_disk(text or ""):
            return files.full_disk_message(self.path.parent)
        return text

    def refuse_full_disk(self, *messages: str) -> None:
        """Raise if the disk is full, or if one of these errors of Argo CD says that it was."""
        if files.is_disk_full(self.path) or any(map(files.blames_a_full_disk, messages)):
            raise LabError(files.full_disk_message(self.path.parent))

    def raise_failure(self) -> None:
        if text := self.failure_text():
            raise LabError(text)

    def why_down(self) -> str | None:
        """Says why a lab that has started can no longer be used."""
        if text := self.failure_text():
            return text
        if not self.request.exists():
            return f"The lab {self.id} was ended while it was in use."
        if not self.cluster.exists() and not self.has_keeper():
            return (
                "The lab's keeper (its background process) has died or was ended, and the "
                "simulated node with it."
            )
        return None

    def raise_if_down(self) -> None:
        if reason := self.why_down():
            raise LabError(reason)

    def keeper(self) -> int | None:
        with suppress(OSError, ValueError):
            return int(self.keeper_pid.read_bytes())
        return None

    def has_keeper(self) -> bool:
        return files.is_lock_held(self.keeper_lock)

    def _read_record(self, path: Path, key: str, record: type[T]) -> T:
        try:
            return from_known_keys(record, self._read(path)[key])
        except (KeyError, TypeError, AttributeError) as error:
            raise self._damaged(path, error) from None

    def _read(self, path: Path) -> dict[str, Any]:
        try:
            state = dict(files.read_json(path))
        except (OSError, ValueError, TypeError) as error:
            raise self._damaged(path, error) from None
        check_format(state, STATE_FORMAT, path)
        return state

    def _damaged(self, path: Path, cause: Exception) -> LabError:
        problem = f"is damaged ({cause})" if path.exists() else "is missing"
        return LabError(f"{path} {problem}. End that lab with `argocd-lab down {self.id}`.")
