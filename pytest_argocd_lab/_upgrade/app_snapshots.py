"""What Argo CD and the cluster hold of one app at one moment."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from .._client.command_lab import CommandLab
from .._client.handle import Handle
from .._client.known_secrets import masker_for
from .._client.observe import observe
from .._model import application
from .._model.keys import AppKey, ResourceKey
from .._model.objects import Object
from .._model.observed import Observed
from .._sync.submitted import Synced
from .._util.masking import Masker


@dataclass(frozen=True)
class Snapshot:
    observed: Observed
    entries: Mapping[ResourceKey, Object]  # of the status, without hooks
    live: Mapping[ResourceKey, Object]
    masker: Masker

    @property
    def app(self) -> Object:
        return self.observed.app


def snapshots(lab: CommandLab, apps: Mapping[AppKey, Synced]) -> dict[AppKey, Snapshot]:
    """Has the Argo CD that runs now compare each app anew, and looks at it."""

    def snapshot(synced: Synced) -> Snapshot:
        handle, rendered = Handle(lab.workspace, synced.app), synced.rendered
        app = handle.refresh(hard=True, timeout=180)
        masker = masker_for(
            lab.workspace, app, also=rendered.manifests or (), served=rendered.source_map.values()
        )
        observed = observe(handle, app, masker, rendered.app.cluster)
        entries = {
            observed.key(entry): entry
            for entry in application.resources(app)
            if not entry.get("hook")
        }
        live = {key: obj for key, item in entries.items() if (obj := handle.kube.live(item))}
        return Snapshot(observed, entries, live, masker)

    with ThreadPoolExecutor(4) as pool:
        return dict(zip(apps, pool.map(snapshot, apps.values()), strict=True))
