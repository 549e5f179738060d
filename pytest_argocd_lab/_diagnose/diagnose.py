"""All statements about one app, from what was observed of it."""

from .._model import application
from .._model.findings import Statement
from .._model.observed import Observed
from . import annotations, application_settings, conditions, drift, later_syncs, pruning, workloads


def diagnose_sync(observed: Observed) -> list[Statement]:
    """Return what went wrong on the way to Synced and Healthy."""
    statements = list(conditions.from_conditions(observed.app, observed.manifests))
    if application.has_failed_attempt(observed.app):
        statements += conditions.from_failed_attempt(observed)
    if observed.attempt.get("phase") != "Succeeded":
        statements += workloads.about_hooks(observed)
    return [*statements, *workloads.about_health(observed), *pruning.about_pruning(observed)]


def diagnose(observed: Observed) -> list[Statement]:
    """Return that, what is still OutOfSync, and the settings that do nothing."""
    app, statements = observed.app, diagnose_sync(observed)
    if not application.is_rendered(app):
        return statements
    if application.has_ended(app) and application.phase(app) == "Succeeded":
        statements += drift.about_drift(observed)
    statements += later_syncs.about(observed)
    statements += application_settings.without_effect(observed)
    return [*statements, *annotations.without_effect(observed)]
