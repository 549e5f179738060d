"""The resources whose removal destroys data."""

from collections.abc import Collection, Iterator, Mapping

from .._compare.resources import Resources
from .._model import application
from .._model.findings import Finding, Stage
from .._model.keys import AppKey, ResourceKey
from .._model.objects import CRD, Object
from .._model.pipeline import Rendered

_TAKES_WITH_IT = {
    "Namespace": "everything in it",
    "PersistentVolumeClaim": "its volume's data, unless the volume's reclaim policy is Retain",
    "PersistentVolume": "its data, unless its reclaim policy is Retain",
    CRD: "every object of its kind",
}
_ABOUT_A_CRD = (
    " That holds only if it bears the app's tracking label or annotation. Argo CD puts none on a "
    "CRD, but a chart may."
)


def losses(app: Object, removed: Resources, staying: Collection[ResourceKey]) -> Iterator[Finding]:
    """Yield a finding for each. `staying` has what any app still puts on that cluster."""
    when = (
        "The next sync" if (application.automated(app) or {}).get("prune") else "A sync with prune"
    )
    for key, obj in removed.items():
        is_kept = key in staying or "Prune=false" in application.annotation(
            obj, application.SYNC_OPTIONS
        )
        if key.qualified_kind in _TAKES_WITH_IT and not is_kept:
            message = f"{when} deletes it, and with it {_TAKES_WITH_IT[key.qualified_kind]}."
            message += _ABOUT_A_CRD * (key.qualified_kind == CRD)
            fix = "To keep it, give it the sync option Prune=false in a change of its own first."
            yield Finding(Stage.PRUNE, key, message, fix)


def may_lose_data(before: Mapping[AppKey, Rendered], after: Mapping[AppKey, Rendered]) -> bool:
    def holders(app: Rendered) -> set[ResourceKey]:
        namespace = application.destination_namespace(app.app.manifest)
        keys = (ResourceKey.of(obj, namespace=namespace) for obj in app.manifests or ())
        return {key for key in keys if key.qualified_kind in _TAKES_WITH_IT}

    return any(holders(before[key]) - holders(after[key]) for key in before.keys() & after.keys())
