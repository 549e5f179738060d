"""What Argo CD deletes when a resource or a whole Application leaves Git."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from .._model import application
from .._model.findings import Finding, Note, NotJudged, Stage, Statement
from .._model.keys import AppKey, ResourceKey, argo_key
from .._model.objects import CRD, Object, dig, qualified_kind
from .._model.pipeline import Rendered

_SHOWN = 12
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


def losses(
    app: Object, removed: Mapping[ResourceKey, Object], staying: Collection[ResourceKey]
) -> Iterator[Finding]:
    """Yield a finding for each removal that destroys data.

    `staying` has what any app still puts on that cluster.
    """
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


def unknown_pruning(earlier: Object, title: str) -> tuple[Statement, ...]:
    """Return what the lab cannot know of an app whose earlier commit did not sync."""
    if application.phase(earlier) == "Succeeded":
        return ()
    state = application.state_line(earlier)
    reason = f"what the change would prune: at {title} the app did not sync ({state})"
    return (NotJudged(None, reason),)


def about_removal(old: Rendered, newcomers: Sequence[Rendered]) -> Statement:
    """Says what goes with an Application that the change deletes."""
    name, own = old.app.key.name, _resources(old)
    heir = next(
        (rendered.app.key for rendered in newcomers if own.keys() & _resources(rendered).keys()),
        None,
    )
    what = f"The change {_verb(old.app.key, heir)}"
    finalizers = dig(old.app.manifest, "metadata", "finalizers", default=[])
    if not any(str(finalizer).startswith(application.CASCADE) for finalizer in finalizers):
        fate = f"{heir.name} takes them over" if heir else "nothing manages them any more"
        return Note(None, f"{what}. It has no finalizer, so its resources stay, and {fate}.")
    lost = [key.label for key, is_kept in own.items() if not is_kept]
    listing = ", ".join(lost[:_SHOWN]) + f" and {len(lost) - _SHOWN} more" * (len(lost) > _SHOWN)
    if old.manifests is None:
        listing = "the lab could not render which"
    return Finding(
        Stage.PRUNE,
        argo_key("Application", name, old.app.key.namespace),
        f"{what}. It has the resources finalizer, so its resources go with it: "
        f"{listing or 'none'}.",
        "To keep them, remove the finalizer in a change of its own first. To accept their loss, "
        f"give `check` --ignore prune:Application/{name}.",
        location=old.app.declared.location() if old.app.declared else None,
    )


def _verb(old: AppKey, heir: AppKey | None) -> str:
    if heir:
        return f"renames the Application {old.name} to {heir.name}, which deletes the old one"
    return f"deletes the Application {old.name}"


def _resources(rendered: Rendered) -> dict[ResourceKey, bool]:
    """Return each lasting resource, and whether a cascading deletion leaves it."""
    namespace = application.destination_namespace(rendered.app.manifest)
    return {
        ResourceKey.of(obj, rendered.app.cluster, namespace): "Delete=false"
        in application.annotation(obj, application.SYNC_OPTIONS)
        or application.annotation(obj, "helm.sh/resource-policy") == "keep"
        or qualified_kind(obj) == CRD
        for obj in rendered.manifests or ()
        if not (
            application.annotation(obj, "argocd.argoproj.io/hook")
            or application.annotation(obj, "helm.sh/hook")
        )
    }
