"""Findings about resources that have left the render, and are still in the cluster."""

from collections.abc import Iterator

from .._model import application
from .._model.findings import Finding, Stage, Statement
from .._model.fixes import Fix
from .._model.objects import Object, dig
from .._model.observed import Observed
from .deletion import DeletionRules, Loss, Way, data_in
from .loss_findings import about_loss

_COMPARE_OPTIONS = "argocd.argoproj.io/compare-options"


def about_pruning(observed: Observed) -> Iterator[Statement]:
    app, rules = observed.app, DeletionRules(observed.version)
    if not application.is_rendered(app):
        return
    if is_empty_by_mistake(app) and not _has_only_hooks(app):
        yield Finding(
            Stage.PRUNE,
            None,
            "The render is empty: the source gives no resource, so a prune would delete them all.",
            Fix.ALLOW_EMPTY,
            application.source_field(app["spec"], 0),
        )
    for key in map(observed.key, leaving(app)):
        live = observed.live.get(key, {})
        if not rules.forbids("Prune", app, live):
            yield about_loss(Loss(key, Way.PRUNED, data_in(key, live)), app)
        elif "IgnoreExtraneous" not in application.annotation_words(live, _COMPARE_OPTIONS):
            yield Finding(
                Stage.PRUNE,
                key,
                "The app no longer renders this resource, but Prune=false keeps it, so the app "
                "stays OutOfSync.",
                Fix.IGNORE_EXTRANEOUS,
            )


def leaving(app: Object) -> list[Object]:
    """Return the entries of the status that await pruning."""
    return [entry for entry in _lasting(app) if entry.get("requiresPruning")]


def is_empty_by_mistake(app: Object) -> bool:
    """Whether an automated sync would refuse to prune, since nothing would be left."""
    allows_empty = dig(app, "spec", "syncPolicy", "automated", "allowEmpty")
    return len(leaving(app)) == len(_lasting(app)) and not allows_empty


def _has_only_hooks(app: Object) -> bool:
    return not _lasting(app) and any(r.get("hookType") for r in application.sync_results(app))


def _lasting(app: Object) -> list[Object]:
    return [entry for entry in application.resources(app) if not entry.get("hook")]
