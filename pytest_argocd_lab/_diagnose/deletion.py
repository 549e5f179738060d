"""What --from shows beyond a sync: the Applications that a change deletes or renames."""

from collections.abc import Iterator, Sequence

from .._model import application
from .._model.findings import Finding, Note, NotJudged, Stage, Statement
from .._model.keys import AppKey, ResourceKey, argo_key
from .._model.objects import CRD, dig, qualified_kind
from .._model.pipeline import Rendered
from .._model.request import Request
from .._model.results import AppResult
from .._sync.judging import result_of
from .._sync.syncing import Synced

_SHOWN = 12


def doubts(earlier: Synced, title: str) -> list[Statement]:
    """Return what the lab cannot know of an app whose earlier commit did not sync."""
    if application.phase(earlier.app) == "Succeeded":
        return []
    state = application.state_line(earlier.app)
    return [
        NotJudged(None, f"what the change would prune: at {title} the app did not sync ({state})")
    ]


def removed_apps(
    before: Sequence[Rendered], after: Sequence[Rendered], request: Request
) -> Iterator[AppResult]:
    staying = {each.app.key for each in after}
    earlier = {each.app.key for each in before}
    newcomers = [each for each in after if each.app.key not in earlier]
    for old in (each for each in before if each.app.key not in staying):
        statement = about_removal(old, newcomers)
        yield result_of(old, [statement], request, is_removed=True)


def about_removal(old: Rendered, newcomers: Sequence[Rendered]) -> Statement:
    """Says what goes with an Application that the change deletes."""
    name, own = old.app.key.name, _resources(old)
    heir = next((each.app.key for each in newcomers if own.keys() & _resources(each).keys()), None)
    what = f"The change {_verb(old.app.key, heir)}"
    finalizers = dig(old.app.manifest, "metadata", "finalizers", default=[])
    if not any(str(each).startswith(application.CASCADE) for each in finalizers):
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
        ResourceKey.of(each, rendered.app.cluster, namespace): "Delete=false"
        in application.annotation(each, application.SYNC_OPTIONS)
        or application.annotation(each, "helm.sh/resource-policy") == "keep"
        or qualified_kind(each) == CRD
        for each in rendered.manifests or ()
        if not (
            application.annotation(each, "argocd.argoproj.io/hook")
            or application.annotation(each, "helm.sh/hook")
        )
    }
