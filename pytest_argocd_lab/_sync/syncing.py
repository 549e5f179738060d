"""Syncing the apps of one cluster, once each, until nothing moves any more."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cache

from .._apps.operators import promised_secrets
from .._backends.argocd_settings import always_healthy
from .._client import goals
from .._client.command_lab import CommandLab
from .._client.handle import Handle
from .._client.settle import Wait, settle
from .._diagnose import pruning
from .._diagnose.workloads import NEEDS_ITS_OPERATOR
from .._model import application
from .._model.findings import Note, NotJudged, Statement
from .._model.keys import AppKey, ResourceKey
from .._model.names import is_namespace
from .._model.objects import APPLICATION, CRD, Object, dig, manifest, qualified_kind
from .._model.outcomes import Failed, Outcome, Pending, Succeeded
from .._model.pipeline import Rendered, Rewrite
from .._sources import rewrite
from .._sources.serving import Sources
from .._util.kube import ApiError
from .._util.waiting import attempts
from .children import InertChildren

_CONFIRM_SECONDS = 3  # how long a failure must last before it counts
_SECONDS_TO_COMPARE = 180
# The last is what one of two apps gets that create the same namespace at once.
_LACKS_SOMETHING = re.compile(
    r"not found|could not find|no matches for kind|is forbidden|already exists"
)
_NOT_YET_KNOWN = re.compile(
    r"which does not exist|no clusters with this name|cluster \S+ not found"
)
_LACKS_A_KIND = re.compile(r"execution error at|no matches for kind")
# They steer the controller in production, and here they would keep it from looking.
_LEFT_OUT = (application.SKIP_RECONCILE, "argocd.argoproj.io/manifest-generate-paths")


@dataclass(frozen=True)
class Synced:
    """An app in the lab, and what its sync has brought to light besides its status."""

    rendered: Rendered
    handle: Handle
    rewrites: tuple[Rewrite, ...]
    statements: tuple[Statement, ...] = ()

    @property
    def app(self) -> Object:
        return self.handle.history.latest or {}


def sync(
    sources: Sources,
    apps: Sequence[Rendered],
    patience: float,
    everywhere: Sequence[Rendered],
    tell: Callable[[int, int, str], None],
) -> dict[AppKey, Synced]:
    """Creates the apps, or replaces those of an earlier tree, and syncs each.

    `everywhere` has the apps of all clusters, since a child may go to another than its parent.
    """
    lab = sources.lab
    lab.start_syncing()
    synced = {rendered.app.key: _create(lab, rendered) for rendered in apps}
    refs = cache(sources.refs)
    for member in synced.values():
        member.handle.refs = refs
    run = _Syncs(lab, synced, patience, everywhere, tell)
    for goes_first in (True, False):
        run.start(
            [member for member in synced.values() if _brings_a_crd(member.rendered) == goes_first]
        )
    run.repeat_failed()
    while run.pass_over_operators():
        run.settle()
        run.repeat_failed()
    _await_autoscalers(lab)
    pruned = {key: _prune_superseded(lab, app) for key, app in synced.items()}
    run.children.mirror_specs()
    return {
        key: replace(app, statements=(*app.statements, *run.not_judged[key], *pruned[key]))
        for key, app in synced.items()
    }


def remove(app: Synced) -> None:
    """Delete an Application, and leave its resources."""
    handle = app.handle
    for _ in attempts(30):  # the controller adds a finalizer of its own for a hook on deletion
        inert = {"finalizers": None, "annotations": {application.SKIP_RECONCILE: "true"}}
        handle.argocd_kube.patch(
            APPLICATION, handle.name, handle.app_namespace, {"metadata": inert}
        )
        handle.argocd_kube.delete(APPLICATION, handle.name, handle.app_namespace)
        if not handle.find():
            return


class _Syncs:
    def __init__(
        self,
        lab: CommandLab,
        apps: Mapping[AppKey, Synced],
        patience: float,
        everywhere: Sequence[Rendered],
        tell: Callable[[int, int, str], None],
    ) -> None:
        self._lab, self._apps, self._patience, self._tell = lab, apps, patience, tell
        self._started: dict[AppKey, Synced] = {}
        self.children = InertChildren(
            {key: member.handle for key, member in apps.items()}, everywhere
        )
        self.not_judged: dict[AppKey, list[NotJudged]] = defaultdict(list)
        self._passed_over: set[str] = set()
        self._promised = promised_secrets([member.rendered for member in apps.values()])

    def start(self, group: Sequence[Synced]) -> None:
        """Syncs those that render, and waits until all apps so far have come to rest."""
        patience = max(self._patience, _SECONDS_TO_COMPARE)
        # The controller compares a new app unasked.
        new = [
            member for member in group if not (self._started or "status" in member.handle.created)
        ]
        waits = [Wait(member.handle, goals.compared, is_fresh=True) for member in new]
        settle(waits, patience=patience, tell=self._tell)
        compared = {id(member) for member in new if application.is_rendered(member.app)}
        waits = [
            Wait(member.handle, _knows_its_project)
            for member in group
            if id(member) not in compared
        ]
        settle(waits, patience=patience, tell=self._tell)
        begun = {
            member.rendered.app.key: member
            for member in group
            if application.is_rendered(member.app)
        }
        for number, member in enumerate(begun.values()):
            self._tell(number, len(begun), f"{member.handle.name} to begin its sync")
            if application.is_operating(member.app):
                member.handle.terminate()
            member.handle.sync(retries=False)  # they would take minutes
        self._started |= begun
        if group:
            self.settle(begun)

    def settle(self, just_begun: Collection[AppKey] = ()) -> None:
        waits = [
            Wait(member.handle, goals.one_sync, _CONFIRM_SECONDS, is_fresh=key in just_begun)
            for key, member in self._started.items()
            if not _is_done(member.app)
        ]
        settle(waits, patience=self._patience, meanwhile=self._act_for_others, tell=self._tell)
        self._act_for_others()

    def _act_for_others(self) -> None:
        """Does what other controllers would do during a sync."""
        self.children.mirror_statuses()
        if not self._promised:
            return
        for member in self._started.values():
            applied = {ResourceKey.of(e, member.rendered.app.cluster) for e in _applied(member.app)}
            for secret in [secret for secret in self._promised if secret.maker in applied]:
                self._promised.remove(secret)
                self.not_judged[member.rendered.app.key].append(secret.not_judged)
                with suppress(
                    ApiError
                ):  # with such a name or key, no operator could make it either
                    self._lab.connection.kube.apply(secret.as_manifest())

    def repeat_failed(self) -> None:
        """Tries again what may have failed for want of something that has come since."""
        before = None
        while failed := [member for member in self._apps.values() if _may_pass_now(member.app)]:
            applied = sum(len(_applied(member.app)) for member in self._apps.values())
            if applied == before or not applied:
                return
            before = applied
            self.start(failed)

    def pass_over_operators(self) -> bool:
        """Counts as Healthy the kinds that lack their operator. Returns whether there were any."""
        kinds = set()
        for member in self._apps.values():
            kinds |= {f"{key.group}_{key.kind}" for key in _awaiting_an_operator(member.app)}
        if not (kinds := kinds - self._passed_over):
            return False
        self._passed_over |= kinds
        for own in self._apps.values():
            for entry in application.resources(own.app):
                key = ResourceKey.of(entry, own.rendered.app.cluster)
                if f"{key.group}_{key.kind}" in kinds:
                    self.not_judged[own.rendered.app.key].append(NotJudged(key, NEEDS_ITS_OPERATOR))
        self._lab.patch_argocd_cm(always_healthy(sorted(kinds)))

        def has_noticed(state: goals.AppState) -> Outcome:
            waiting = {f"{key.group}_{key.kind}" for key in _awaiting_an_operator(state.app)}
            return Pending() if waiting & kinds else Succeeded()

        held = [member for member in self._apps.values() if _awaiting_an_operator(member.app)]
        for _ in attempts(30):  # nothing makes the controller compare once it has the new setting
            waits = [Wait(member.handle, has_noticed) for member in held]
            if all(outcome == Succeeded() for outcome in settle(waits, timeout=1)):
                break
        self.start(
            [member for member in held if application.phase(member.app) in application.FAILED]
        )
        return True


def _create(lab: CommandLab, rendered: Rendered) -> Synced:
    assert rendered.submitted
    key, app = rendered.app.key, deepcopy(rendered.submitted)
    namespace = lab.connection.namespace
    if not key.is_in_the_control_plane and is_namespace(key.namespace):
        is_on_kind = lab.settings.backend != "embedded"
        namespace = rewrite.namespace_on_kind(key.namespace) if is_on_kind else key.namespace
        lab.apply_for_argocd(manifest("v1", "Namespace", namespace))
    statements: list[Statement] = []
    if application.annotation(app, application.SKIP_RECONCILE) == "true":
        statements.append(
            Note(None, "It has skip-reconcile, so production's Argo CD leaves it alone.")
        )
    application.remove_annotations(app, *_LEFT_OUT)
    app["metadata"]["namespace"] = namespace
    rewrites = (*rendered.rewrites, *rewrite.point_destination(app))
    lab.connection.app_watch.history(namespace, key.name)
    handle = Handle(lab.workspace, lab.connection.argocd_kube.apply(app, force="true"))
    handle.history.see(handle.created)
    return Synced(rendered, handle, rewrites, tuple(statements))


def _knows_its_project(state: goals.AppState) -> Outcome:
    """The controller may not know yet of a project or a cluster that the lab has just made."""
    messages = (entry["message"] for entry in application.errors(state.app))
    is_unknown = any(map(_NOT_YET_KNOWN.search, messages))
    return Failed("its project is unknown") if is_unknown else Succeeded()


def _brings_a_crd(rendered: Rendered) -> bool:
    return any(qualified_kind(obj) == CRD for obj in rendered.manifests or ())


def _is_done(app: Object) -> bool:
    return goals.one_sync(goals.AppState(app)) == Succeeded()


def _applied(app: Object) -> list[Object]:
    return [result for result in application.sync_results(app) if result.get("status") == "Synced"]


def _may_pass_now(app: Object) -> bool:
    """Whether it lacked a CRD, a namespace, a right or a capability, which an app can bring."""
    if not application.is_rendered(app):
        return any(_LACKS_A_KIND.search(entry["message"]) for entry in application.errors(app))
    refusals = [
        e.get("message", "")
        for e in application.sync_results(app)
        if e.get("status") == "SyncFailed"
    ]
    return application.phase(app) in application.FAILED and any(
        map(_LACKS_SOMETHING.search, refusals)
    )


def _awaiting_an_operator(app: Object) -> list[ResourceKey]:
    """Return the custom resources that hold back its sync, or make it look ill."""
    statuses = ["Degraded", "Unknown"] + ["Progressing", "Suspended"] * application.is_operating(
        app
    )
    entries = (e for e in application.resources(app) if dig(e, "health", "status") in statuses)
    return [key for key in map(ResourceKey.of, entries) if key.is_custom]


def _await_autoscalers(lab: CommandLab) -> None:
    """Waits until each has acted on its replica bounds, which may be drift."""
    for _ in attempts(30):
        scalers = lab.connection.kube.list("HorizontalPodAutoscaler.autoscaling")
        if all(dig(scaler, "status", "conditions") for scaler in scalers):
            return


def _prune_superseded(lab: CommandLab, synced: Synced) -> list[Note]:
    """Delete generated objects that have got a new hash, since losing those is the point."""
    if not (keys := pruning.superseded(synced.app)):
        return []
    for key in keys:
        lab.connection.kube.delete(key.kind, key.name, key.namespace)

    def are_gone(state: goals.AppState) -> Outcome:
        return Pending() if pruning.superseded(state.app) else Succeeded()

    settle([Wait(synced.handle, are_gone)], timeout=30)
    if dig(synced.rendered.app.manifest, "spec", "syncPolicy", "automated", "prune"):
        return []
    message = "One with a new hash replaces it. The app is OutOfSync until a sync prunes it."
    return [Note(key, message) for key in keys]
