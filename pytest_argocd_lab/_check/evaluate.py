"""One check from end to end: find the apps, map their sources, render, sync and judge."""

from .._model.keys import AppKey
from .._model.pipeline import Tree
from .._model.results import AppResult, Run
from .._project.repository import Repository
from .._project.source_map import Sources
from . import changes, judge
from .cluster import set_up_cluster, sync_cluster
from .lab import CheckLab
from .plan import Destination, Plan, prepare
from .request import Request
from .sync import remove


def evaluate(
    tree: Tree, lab: CheckLab, repository: Repository, request: Request, earlier: Tree | None = None
) -> Run:
    """Returns the results of a tree's apps. With `earlier`, that tree is synced first.

    Each cluster of each Argo CD gets an empty one in the lab. Reset the lab before another call.
    """

    def plan_of(own: Tree) -> Plan:
        return prepare(own, lab, Sources(lab.workspace, repository, own, request.sources), request)

    plan, before = plan_of(tree), plan_of(earlier) if earlier else None
    results: dict[AppKey, AppResult] = {}
    simulated: set[str] = set()
    for place in plan.destinations:
        if lab.has_synced:
            lab.reset()
        results |= _evaluate_cluster(lab, plan, before, place, request)
        simulated |= lab.simulated_images()
    apps = [results[each.app.key] for each in plan.apps]
    if before:
        apps += changes.removed_apps(before.apps, plan.apps, request)
    sets = [
        judge.set_result(each, plan.inventory.statements.get(("ApplicationSet", key), ()), request)
        for key, each in plan.inventory.sets.items()
    ]
    skipped = (*tree.skipped, *plan.inventory.skipped)
    return Run(lab.connection.record, tuple(apps), tuple(sets), skipped, tuple(sorted(simulated)))


def _evaluate_cluster(
    lab: CheckLab, plan: Plan, before: Plan | None, place: Destination, request: Request
) -> dict[AppKey, AppResult]:
    apps = plan.apps_for(place)
    assumed, reasons = set_up_cluster(lab, plan, before, place, request)
    known = {each.app.key: plan.statements(each.app.key) for each in apps}
    for key, each in (sync_cluster(lab, before, place, request) if before else {}).items():
        if before and key in known:
            known[key] += changes.doubts(each, before.tree.title)
        else:
            remove(lab, each)
    synced = sync_cluster(lab, plan, place, request)
    context = judge.Context(plan.files, request, assumed, reasons, plan.apps)
    return judge.judge_all(lab, context, apps, synced, known)
