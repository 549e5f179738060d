"""One check from end to end: find the apps, choose among them, sync, observe and give verdicts."""

from collections.abc import Collection
from dataclasses import replace

from .._apps import selection
from .._apps.affected_apps import AffectedApps
from .._apps.app_dependencies import AppDependencies
from .._apps.finding_apps import find_apps, find_with_settings
from .._client.command_lab import CommandLab
from .._diagnose import verdicts
from .._model.keys import AppKey
from .._model.pipeline import Tree
from .._model.request import Request
from .._model.results import AppResult, Run
from .._repo.repository import Repository
from .._sync import destination, observation
from .._sync.two_syncs import carry_out


def evaluate(
    tree: Tree,
    lab: CommandLab,
    repository: Repository,
    request: Request,
    earlier: Tree | None = None,
) -> Run:
    """Return the results of a tree's apps. With `earlier`, that tree is synced first."""
    # Real pods can need each other over the network, which no manifest shows.
    has_real_pods = lab.settings.backend != "embedded"
    affected = AffectedApps(earlier, tree, request) if earlier and not has_real_pods else None
    can_skip = affected.can_skip if affected else None
    found, notices = find_with_settings(lab, repository, tree, request, can_skip, earlier)
    before = find_apps(lab, repository, earlier, request, can_skip) if earlier else None
    if affected and before:
        before, found, chosen = selection.affected(lab, affected, before, found, request.applied)
    else:
        chosen = selection.everything(found, before)
    sides = [found, *filter(None, [before])]
    dependencies = AppDependencies(lab, sides, request.applied)
    if request.shard:
        chosen = selection.of_shard(dependencies, sides, chosen, request.shard)

    specs = found.inventory.specs
    results = {key: verdicts.unchanged(specs[key]) for key in specs if key in chosen.unchanged}
    simulated: set[str] = set()
    places = (place for side in sides for place in destination.destinations(side, chosen.synced))
    for place in dict.fromkeys(places):
        batch = destination.batch_of(found, place, chosen.synced)
        first = destination.batch_of(before, place, chosen.synced) if before else None
        results |= _of_destination(lab, batch, first, request, dependencies, chosen.judged)
        simulated |= lab.simulated_images()
    apps = [results[key] for key in specs if key in results]
    apps += [result for key, result in results.items() if key not in specs]
    notices += lab.gateway.remote.notices()
    run = Run(lab.connection.record, tuple(apps), simulated=tuple(sorted(simulated)))
    run = replace(run, notices=tuple(notices), shard=chosen.shard)
    if chosen.shard and chosen.shard.index > 1:
        return run
    sets = [
        verdicts.of_set(generated, found.statements(key, "ApplicationSet"), request)
        for key, generated in found.inventory.sets.items()
    ]
    return replace(run, sets=tuple(sets), skipped=(*tree.skipped, *found.inventory.skipped))


def _of_destination(
    lab: CommandLab,
    batch: destination.Batch,
    first: destination.Batch | None,
    request: Request,
    dependencies: AppDependencies,
    judged: Collection[AppKey],
) -> dict[AppKey, AppResult]:
    stand_in = destination.set_up(lab, batch, first, request)
    known = {rendered.app.key: batch.found.statements(rendered.app.key) for rendered in batch.apps}
    results = {}
    if first:
        synced, losses = carry_out(lab, first, batch, stand_in, request, dependencies)
        known = {key: (*own, *losses.get(key, ())) for key, own in known.items()}
        for old in first.apps:
            if old.app.key in judged and old.app.key not in batch.found.inventory.specs:
                statements = losses[old.app.key]
                results[old.app.key] = verdicts.of_app(old, statements, request, is_removed=True)
    else:
        synced = destination.sync_batch(lab, batch, stand_in, request, dependencies)
    apps = [rendered for rendered in batch.apps if rendered.app.key in judged]
    for seen in observation.observe_all(synced, stand_in, apps, known):
        result = verdicts.of_app(seen.rendered, seen.statements, request, seen.app)
        results[result.key] = replace(result, rewrites=seen.rewrites, timeline=seen.timeline)
    return results
