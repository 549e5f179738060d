"""The results of a check as JSON."""

from .._model.objects import Object
from .._model.results import AppResult, Run, SetResult
from .results_file import new_results
from .statements import finding_data, identity_data, not_judged_data, note_data, skipped_data


def run_data(run: Run) -> Object:
    return new_results(
        {**vars(run.lab), "notices": [*run.lab.notices, *run.notices]},
        None,
        ok=run.ok,
        simulated=list(run.simulated),
        apps=list(map(_app_data, run.apps)),
        sets=list(map(_set_data, run.sets)),
        skipped=list(map(skipped_data, run.skipped)),
        shard=run.shard and vars(run.shard),
    )


def _app_data(app: AppResult) -> Object:
    return {
        **identity_data(app),
        "destination_namespace": app.namespace or None,
        "removed": app.is_removed,
        "unchanged": app.is_unchanged,
        "ok": app.ok,
        "sync": app.sync,
        "health": app.health,
        "phase": app.phase,
        "rewrites": [{"field": e.field, "from": e.before, "to": e.after} for e in app.rewrites],
        **_statements(app),
        "timeline": list(app.timeline),
    }


def _set_data(app_set: SetResult) -> Object:
    return {
        "name": app_set.key.name,
        "namespace": app_set.key.namespace,
        "instance": app_set.key.instance.folder or None,
        "file": app_set.location and app_set.location.file,
        "ok": app_set.ok,
        "generated": list(app_set.generated),
        **_statements(app_set),
    }


def _statements(result: AppResult | SetResult) -> Object:
    return {
        "not_judged": list(map(not_judged_data, result.not_judged)),
        "findings": list(map(finding_data, result.findings)),
        "ignored": list(map(finding_data, result.ignored)),
        "notes": list(map(note_data, result.notes)),
    }
