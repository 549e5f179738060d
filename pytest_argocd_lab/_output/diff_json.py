"""The results of a diff or an upgrade as JSON."""

from .._model.comparison import AppChange, Comparison, ResourceChange
from .._model.objects import Object
from .results_file import new_results
from .statements import (
    effect_data,
    finding_data,
    identity_data,
    not_judged_data,
    note_data,
    place,
    skipped_data,
)


def diff_data(comparison: Comparison) -> Object:
    lab, earlier = comparison.lab, comparison.earlier_lab
    data = new_results(
        {**vars(lab), "notices": [*lab.notices, *comparison.notices]},
        None,
        **{"from": comparison.earlier},
        apps=list(map(_app_data, comparison.apps)),
        sets=list(map(_app_data, comparison.sets)),
        skipped=list(map(skipped_data, comparison.skipped)),
    )
    if earlier:
        data["upgraded_from"] = {"argocd_version": earlier.argocd_version, "tools": earlier.tools}
        data["announced"] = [
            {
                "since": change.since,
                **place(change.location),
                "message": change.message,
                "fix": change.fix,
            }
            for change in comparison.announced
        ]
    if answer := comparison.answer:
        data["answer"] = {
            "from": answer.before,
            "to": answer.after,
            "verdict": answer.verdict,
            "steps": list(answer.steps),
            "unchanged": list(answer.unchanged),
        }
    return data


def _app_data(app: AppChange) -> Object:
    return {
        **identity_data(app),
        "change": app.change,
        "compared": app.is_compared,
        "breaks": app.breaks,
        "findings": list(map(finding_data, app.findings)),
        "not_judged": list(map(not_judged_data, app.not_judged)),
        "notes": list(map(note_data, app.notes)),
        "effects": list(map(effect_data, app.effects)),
        "resources": list(map(_resource_data, app.resources)),
    }


def _resource_data(resource: ResourceChange) -> Object:
    return {
        "resource": resource.key.label,
        "namespace": resource.key.namespace or None,
        "change": resource.change,
        "diff": resource.diff,
        "fields": [{"field": e.pointer, "from": e.before, "to": e.after} for e in resource.fields],
        "since": resource.since,
        "caused_by": list(resource.caused_by),
    }
