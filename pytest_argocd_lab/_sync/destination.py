"""Making the lab's empty cluster stand for one destination, and syncing a plan's apps to it."""

from collections.abc import Mapping
from functools import partial

from .._apps.finding_apps import Destination, Plan
from .._client.command_lab import CommandLab
from .._model.findings import NotJudged, only
from .._model.keys import AppKey
from .._model.objects import CRD, qualified_kind
from .._model.request import Request
from .._util.masking import Masker
from .operators import AssumedCrds, assume_crds
from .projects import Permissions
from .syncing import Synced, sync


def set_up_cluster(
    lab: CommandLab, plan: Plan, before: Plan | None, place: Destination, request: Request
) -> tuple[AssumedCrds, Mapping[str, str]]:
    """Return which CRDs may be assumed, and the kinds for which the lab made one, and why."""
    lab.install(request.applied, request.sources.logins)
    roots = (each for each in plan.inventory.specs.values() if not each.depth)
    lab.create_namespaces({place[0].namespace, *(each.key.namespace for each in roots)})
    assumed = AssumedCrds(request.config.assume_crds, _may_bring_crds(plan, place))
    apps = [*(before.apps_for(place) if before else []), *plan.apps_for(place)]
    return assumed, assume_crds(lab, apps, assumed)


def sync_cluster(
    lab: CommandLab, plan: Plan, place: Destination, request: Request
) -> dict[AppKey, Synced]:
    instance, cluster = place
    decided = plan.permissions.get(instance, Permissions())
    apps = [e for e in plan.apps_for(place) if e.rewritten and e.app.key not in decided.refused]
    if not apps:
        return {}
    lab.progress(phase := f"syncing to {Masker().text(cluster)}: {plan.tree.title}")
    projects = [project for (own, _), project in decided.projects.items() if own == cluster]
    return sync(lab, apps, projects, request.patience, plan.apps, partial(lab.progress, phase))


def _may_bring_crds(plan: Plan, place: Destination) -> str | None:
    """Names something that the lab could not read, and that may install CRDs on this cluster."""
    instance, cluster = place
    for each in plan.apps:
        if each.manifests is None and (each.app.key.instance, each.app.cluster) == place:
            return f"the unread app {each.app.key.name}"
    for key, generated in plan.inventory.sets.items():
        if any(each.is_whole for each in only(NotJudged, generated.statements)):
            return f"the unread set {key.name}"
    for each in plan.apps:
        is_of_another = each.app.cluster == cluster and each.app.key.instance != instance
        if is_of_another and any(qualified_kind(obj) == CRD for obj in each.manifests or ()):
            return f"the app {each.app.key.name} of another Argo CD"
    return None
