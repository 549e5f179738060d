"""One check from end to end: find the apps, choose among them, sync, observe and give verdicts."""

from collections.abc import Collection
from dataclasses import replace

from .._apps import selection
from .._apps.affected_apps import AffectedApps
from .._apps.finding_apps import FoundApps, find_apps, find_with_settings
from .._client.command_lab import CommandLab
from .._diagnose import deletion, verdicts
from .._model.keys import AppKey
from .._model.pipeline import Tree
from .._model.request import Request
from .._model.results import AppResult, Run
from .._repo.repository import Repository
from .._sync import destination, observation, syncing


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
    found, notices = find_with_settings(lab, repository, tree, request, can_skip)
    before = find_apps(lab, repository, earlier, request, can_skip) if earlier else None
    if affected and before:
        before, found, chosen = selection.affected(lab, affected, before, found)
    else:
        chosen = selection.everything(found, before)
    if request.shard:
        chosen = selection.of_shard(lab, [found, *filter(None, [before])], chosen, request.shard)

    specs = found.inventory.specs
    results = {key: verdicts.unchanged(specs[key]) for key in specs if key in chosen.unchanged}
    simulated: set[str] = set()
    for place in destination.destinations(found, chosen.synced):
        batch = destination.batch_of(found, place, chosen.synced)
        first = destination.batch_of(before, place, chosen.synced) if before else None
        results |= _of_destination(lab, batch, first, request, chosen.judged)
        simulated |= lab.simulated_images()
    apps = [results[key] for key in specs if key in results]
    apps += _removed(before, found, request, chosen.judged) if before else []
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
    judged: Collection[AppKey],
) -> dict[AppKey, AppResult]:
    stand_in = destination.set_up(lab, batch, first, request)
    known = {rendered.app.key: batch.found.statements(rendered.app.key) for rendered in batch.apps}
    if first:
        for key, earlier in destination.sync_batch(lab, first, stand_in, request).apps.items():
            if key in known:
                known[key] += deletion.unknown_pruning(earlier.app, first.found.tree.title)
            else:
                syncing.remove(earlier)
    synced = destination.sync_batch(lab, batch, stand_in, request)
    apps = [rendered for rendered in batch.apps if rendered.app.key in judged]
    return {
        seen.rendered.app.key: replace(
            verdicts.of_app(seen.rendered, seen.statements, request, seen.app),
            rewrites=seen.rewrites,
            timeline=seen.timeline,
        )
        for seen in observation.observe_all(synced, stand_in, apps, known)
    }


def _removed(
    before: FoundApps, after: FoundApps, request: Request, judged: Collection[AppKey]
) -> list[AppResult]:
    newcomers = [new for new in after.apps if new.app.key not in before.inventory.apps]
    return [
        verdicts.of_app(old, [deletion.about_removal(old, newcomers)], request, is_removed=True)
        for old in before.apps
        if old.app.key not in after.inventory.apps and old.app.key in judged
    ]
