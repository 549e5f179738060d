"""One check from end to end: find the apps, map their sources, render, sync and judge."""

from collections.abc import Collection
from dataclasses import replace

from .._apps import selection
from .._apps.affected_apps import AffectedApps
from .._apps.finding_apps import Destination, Plan, plan_of
from .._apps.search import Search
from .._client.command_lab import CommandLab
from .._diagnose import deletion
from .._model.keys import AppKey
from .._model.pipeline import Tree
from .._model.request import Request
from .._model.results import AppResult, Run
from .._repo.repository import Repository
from .._sources.serving import Sources
from .._sync import judging
from .._sync.destination import set_up_cluster, sync_cluster
from .._sync.syncing import remove


def evaluate(
    tree: Tree,
    lab: CommandLab,
    repository: Repository,
    request: Request,
    earlier: Tree | None = None,
) -> Run:
    """Return the results of a tree's apps. With `earlier`, that tree is synced first.

    Each cluster of each Argo CD gets an empty one in the lab. Reset the lab before another call.
    """
    searches, chosen = _select(tree, earlier, lab, repository, request)
    plan, *others = (plan_of(each, chosen.synced, lab, request) for each in searches)
    before = others[0] if others else None
    results = {
        key: judging.unchanged(app)
        for key, app in plan.inventory.specs.items()
        if key in chosen.unchanged
    }
    simulated: set[str] = set()
    for place in plan.destinations:
        if lab.has_synced:
            lab.reset()
        results |= _evaluate_cluster(lab, plan, before, place, request, chosen.judged)
        simulated |= lab.simulated_images()
    apps = [results[key] for key in plan.inventory.specs if key in results]
    if before:
        removed = deletion.removed_apps(before.apps, plan.apps, request)
        apps += [each for each in removed if each.key in chosen.judged]
    run = Run(
        lab.connection.record, tuple(apps), (), (), tuple(sorted(simulated)), (), chosen.shard
    )
    if chosen.shard and chosen.shard.index > 1:
        return run
    sets = [
        judging.set_result(
            each, plan.inventory.statements.get(("ApplicationSet", key), ()), request
        )
        for key, each in plan.inventory.sets.items()
    ]
    return replace(run, sets=tuple(sets), skipped=(*tree.skipped, *plan.inventory.skipped))


def _select(
    tree: Tree, earlier: Tree | None, lab: CommandLab, repository: Repository, request: Request
) -> tuple[list[Search], selection.Selection]:
    """Return the searches of the tree and of the earlier one, and which apps to sync."""
    lab.install(request.applied, request.sources.logins)
    lab.await_server()
    # Real pods can need each other over the network, which no manifest shows.
    has_real_pods = lab.connection.record.backend != "embedded"
    reach = AffectedApps(earlier, tree, request) if earlier and not has_real_pods else None
    searches = [
        Search(
            lab,
            Sources(lab.workspace, repository, own, request.sources),
            own,
            request,
            reach.can_skip if reach else None,
        ).run()
        for own in filter(None, (tree, earlier))
    ]
    chosen = selection.everything(searches)
    if reach:
        chosen = selection.reached(lab, reach, before=searches[1], after=searches[0])
    if request.shard:
        chosen = selection.of_shard(lab, searches, chosen, request.shard)
    return searches, chosen


def _evaluate_cluster(
    lab: CommandLab,
    plan: Plan,
    before: Plan | None,
    place: Destination,
    request: Request,
    judged: Collection[AppKey],
) -> dict[AppKey, AppResult]:
    apps = plan.apps_for(place)
    assumed, reasons = set_up_cluster(lab, plan, before, place, request)
    known = {each.app.key: plan.statements(each.app.key) for each in apps}
    for key, each in (sync_cluster(lab, before, place, request) if before else {}).items():
        if before and key in known:
            known[key] += deletion.doubts(each, before.tree.title)
        else:
            remove(lab, each)
    synced = sync_cluster(lab, plan, place, request)
    context = judging.Context(plan.files, request, assumed, reasons, plan.apps)
    return judging.judge_all(lab, context, [e for e in apps if e.app.key in judged], synced, known)
