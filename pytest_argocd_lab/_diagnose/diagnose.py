"""All statements about one app, from what was observed of it."""

from .._model import application
from .._model.findings import Statement
from .._model.observed import Observed
from . import annotations, application_settings, conditions, drift, pruning, workloads


def diagnose_sync(observed: Observed) -> list[Statement]:
    """Return what went wrong on the way to Synced and Healthy."""
    statements = list(conditions.from_conditions(observed.app))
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
    is_cut_short = application.phase(app) in application.FAILED or (
        application.is_operating(app) and statements
    )
    if application.phase(app) and not is_cut_short:
        statements += drift.about_drift(observed)
    statements += application_settings.without_effect(observed)
    return [*statements, *annotations.without_effect(observed)]
