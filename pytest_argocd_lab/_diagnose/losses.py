"""Statements about what a change deletes, whether `check` has seen that or `diff` expects it."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from .._model import application
from .._model.findings import Finding, Note, NotJudged, Stage, Statement
from .._model.fixes import Fix
from .._model.keys import AppKey, ResourceKey, argo_key
from .._model.objects import CRD, Object, defined_kind, is_terminating
from .._model.pipeline import Rendered
from .._model.request import rule_for
from .deletion import Loss, Way, claims_text, data_in, loss_on_each_sync, may_hold_data

_SHOWN = 12


def about_loss(loss: Loss, app: Object) -> Finding:
    """Return the finding for one deleted resource. `app` is the Application after the change."""
    it = f"it, and with it {loss.data}" if loss.data else "it"
    fix: str = ""
    match loss.way:
        case Way.PRUNED:
            message = f"The app no longer renders this resource. The next sync deletes {it}."
            if not application.prunes_by_itself(app):
                message = (
                    f"The app no longer renders this resource. A sync with prune deletes {it}. "
                    "Until then the app is OutOfSync."
                )
                if "Prune=true" in application.sync_options(app):
                    message += " The sync option Prune=true starts no prune; automated.prune does."
            fix = Fix.PUT_BACK.format(
                rule_for(app["metadata"]["name"], Stage.PRUNE, loss.key.label)
            )
        case Way.MOVED:
            message = (
                f"This resource moves to the app {loss.other}, and that is a race. If this app "
                f"syncs first, it deletes {it}, and {loss.other} creates a new one."
            )
            fix = Fix.PROTECT_FIRST
        case Way.HOOK:
            message, fix = f"This resource is a hook, so each sync deletes {it}.", Fix.NO_HOOK
        case Way.REPLACED:
            message = (
                "This resource has the sync options Force=true,Replace=true, so each sync "
                f"deletes {it}."
            )
        case Way.SCALED_DOWN:
            message, fix = f"Scaling it down deletes {loss.data}.", Fix.RETAIN_CLAIMS
        case Way.WITH_ANOTHER:
            message = f"The change deletes {loss.other}. That deletes {it}."
    return Finding(Stage.PRUNE, loss.key, message, fix, destroys_data=bool(loss.data))


def about_staying_app(name: str, reason: str) -> Note:
    message = f"The Application {name} leaves Git, but it stays with its resources: {reason}."
    return Note(None, message)


def about_deleted_app(
    old: Rendered, newcomers: Sequence[Rendered], lost: Collection[ResourceKey] | None
) -> Statement:
    """Say what goes with an Application. `lost` is None if the lab cannot know."""
    key, heir = old.app.key, _heir(old, newcomers)
    what = f"The change deletes the Application {key.name}"
    if heir:
        what = (
            f"The change renames the Application {key.name} to {heir.name}, which deletes the "
            "old one"
        )
    if not application.cascades(old.app.manifest) or (lost is not None and not lost):
        fate = f"{heir.name} takes them over" if heir else "nothing manages them any more"
        why = "" if application.cascades(old.app.manifest) else "It has no finalizer, so "
        return Note(None, f"{what}. {f'{why}its' if why else 'Its'} resources stay, and {fate}.")
    resource = argo_key("Application", key.name, key.namespace)
    rule = rule_for(key.name, Stage.PRUNE, resource.label)
    fix = Fix.REMOVE_FINALIZER.format(rule)
    has_finalizer = "It has the resources finalizer"
    if old.app.set:
        fix = Fix.PRESERVE_RESOURCES.format(old.app.set, rule)
        has_finalizer = f"The ApplicationSet {old.app.set} has given it the resources finalizer"
    return Finding(
        Stage.PRUNE,
        resource,
        f"{what}. {has_finalizer}, so its resources go with it: "
        f"{listing(lost) if lost else 'the lab cannot tell which'}.",
        fix,
        location=old.app.declared.location() if old.app.declared else None,
        destroys_data=lost is None or any(map(may_hold_data, lost)),
    )


def unknown_pruning(earlier: Object, title: str, removes: bool) -> tuple[Statement, ...]:
    """Return what the lab cannot know of an app whose earlier commit did not sync.

    If the change `removes` something that production may have, that keeps the app from being ok.
    """
    if application.phase(earlier) == "Succeeded":
        return ()
    state = application.state_line(earlier)
    reason = f"what the change would prune: at {title} the app did not sync ({state})"
    return (NotJudged(None, reason, is_whole=removes),)


def listing(keys: Collection[ResourceKey]) -> str:
    labels = sorted(key.label for key in keys)
    more = f" and {len(labels) - _SHOWN} more" if len(labels) > _SHOWN else ""
    return ", ".join(labels[:_SHOWN]) + more


def _heir(old: Rendered, newcomers: Sequence[Rendered]) -> AppKey | None:
    resources = _keys(old)
    return next((new.app.key for new in newcomers if resources & _keys(new)), None)


def _keys(rendered: Rendered) -> set[ResourceKey]:
    namespace = application.destination_namespace(rendered.app.manifest)
    lasting = (obj for obj in rendered.manifests or () if not application.is_hook(obj))
    return {ResourceKey.of(obj, rendered.app.cluster, namespace) for obj in lasting}


@dataclass(frozen=True)
class Owned:
    """An object as the earlier tree has left it."""

    app: AppKey
    live: Object
    made_by: ResourceKey | None = None  # the StatefulSet of a claim


@dataclass(frozen=True)
class Aftermath:
    before: Mapping[ResourceKey, Owned]
    after: Mapping[ResourceKey, Object]
    held: Mapping[ResourceKey, tuple[str, ...]] = field(default_factory=dict)  # by which workloads
    released: Mapping[ResourceKey, tuple[str, ...]] = field(default_factory=dict)  # finalizers
    stuck_apps: Mapping[AppKey, str] = field(default_factory=dict)  # why

    def has_gone(self, key: ResourceKey) -> bool:
        now, uid = self.after.get(key), self.before[key].live["metadata"]["uid"]
        return not now or now["metadata"]["uid"] != uid or is_terminating(now)

    def lost_by(self, app: AppKey) -> list[ResourceKey]:
        keys = (key for key, owned in self.before.items() if owned.app == app)
        return sorted(filter(self.has_gone, keys))


def about_losses(
    key: AppKey,
    app: Object,
    aftermath: Aftermath,
    present: Mapping[ResourceKey, AppKey],
    was_written: Callable[[str], bool],
) -> Iterator[Statement]:
    """Yield what one app has lost through the change.

    `present` has the app of each resource after the change. `was_written` tells whether a word
    stands anywhere in the earlier tree.
    """
    lost = aftermath.lost_by(key)
    newcomers = [
        resource
        for resource, owner in present.items()
        if owner == key and resource not in aftermath.before
    ]
    for resource in lost:
        live, maker = aftermath.before[resource].live, aftermath.before[resource].made_by
        claims = [claim for claim in lost if aftermath.before[claim].made_by == resource]
        data = claims_text(claims) if resource.kind == "StatefulSet" else data_in(resource, live)
        cause = _deleted_with(resource, aftermath)
        if maker and not cause:
            if maker not in lost and resource == min(
                k for k in lost if aftermath.before[k].made_by == maker
            ):
                all_claims = [k for k in lost if aftermath.before[k].made_by == maker]
                yield about_loss(Loss(maker, Way.SCALED_DOWN, claims_text(all_claims)), app)
        elif cause and (resource in present or maker):
            yield about_loss(Loss(resource, Way.WITH_ANOTHER, data, cause.label), app)
        elif application.is_hook(live):
            continue
        elif present.get(resource) == key:
            if data and not loss_on_each_sync(resource, aftermath.after.get(resource, live), ()):
                yield about_loss(Loss(resource, Way.REPLACED, data), app)
        elif resource in present:
            finding = about_loss(Loss(resource, Way.MOVED, data, present[resource].name), app)
            yield finding if data else Note(resource, finding.message)
        elif successor := _successor(resource, newcomers, was_written):
            newcomers.remove(successor)
            if not application.prunes_by_itself(app):
                yield Note(
                    resource,
                    "A copy with a new hash in its name replaces this resource. The app is "
                    "OutOfSync until a sync prunes it.",
                )
        else:
            yield about_loss(Loss(resource, Way.PRUNED, data), app)
    yield from about_what_stuck(key, aftermath)


def about_what_stuck(app: AppKey, aftermath: Aftermath) -> Iterator[Statement]:
    for key in aftermath.lost_by(app):
        if holders := aftermath.held.get(key):
            message = (
                f"This resource is deleted, but stays Terminating, since {', '.join(holders)} "
                "mounts it."
            )
            yield Finding(Stage.HEALTH, key, message, Fix.UNMOUNT)
        if finalizers := aftermath.released.get(key):
            reason = f"whether its deletion ends: the lab removed its finalizer {finalizers[0]}"
            yield NotJudged(key, reason)
    if reason := aftermath.stuck_apps.get(app, ""):
        resource = argo_key("Application", app.name, app.namespace)
        yield Finding(Stage.HEALTH, resource, f"Its deletion does not end: {reason}.", "")


def _deleted_with(key: ResourceKey, aftermath: Aftermath) -> ResourceKey | None:
    """Return the deleted namespace, CRD or owner that has taken an object with it."""
    namespace = replace(key, group="", kind="Namespace", namespace="", name=key.namespace)
    if namespace in aftermath.before and aftermath.has_gone(namespace):
        return namespace
    for other, owned in aftermath.before.items() if key.is_custom else ():
        is_its_crd = other.qualified_kind == CRD and defined_kind(owned.live) == key.qualified_kind
        if is_its_crd and aftermath.has_gone(other):
            return other
    return None


def _successor(
    key: ResourceKey, newcomers: list[ResourceKey], was_written: Callable[[str], bool]
) -> ResourceKey | None:
    """Return the new object whose name differs only in a last word that a tool has computed."""
    stem, _, word = key.name.rpartition("-")
    for new in newcomers if key.qualified_kind in ("ConfigMap", "Secret") and len(word) > 7 else ():
        is_alike = len(new.name) == len(key.name) and new.name.startswith(f"{stem}-")
        if is_alike and replace(new, name=key.name) == key and not was_written(word):
            return new
    return None
