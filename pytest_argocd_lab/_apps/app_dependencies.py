"""Which apps have to be on the cluster for an app's sync to come out as it would among all."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from enum import IntEnum, auto
from typing import Any

from .._client.command_lab import CommandLab
from .._model import application
from .._model.keys import AppKey, ResourceKey
from .._model.objects import CRD, Object, defined_kind, dig, qualified_kind
from .._model.pipeline import Rendered, child_key
from .assumed_crds import scopes
from .file_notes import has_application_health
from .finding_apps import FoundApps
from .operators import promises

Token = tuple[object, ...]  # something on one cluster that an app gives, wants or claims

_ASKS_FOR_CRDS = re.compile(r"Capabilities")
_RULES_A_NAMESPACE = ("ResourceQuota", "LimitRange")
# With these, an app that is not rendered may meet one whose namespaces it never names.
_MAY_MEET_ANY = (
    r"kind\W+(Namespace|\w+Class|\w+Admission\w+|\w+Webhook\w+|PersistentVolume|APIService|Node)\b"
    r"|namespace\W*:(?![\s\"']*\{\{-? *\.Release\.Namespace *(\| *quote *)?-?\}\}[\"']?\s)\s*.*\{\{"
    r"|nodePort|clusterIPs?\W+\d|kind\W*:\s*.*\{\{"
)


class Need(IntEnum):
    """How much an app needs what another gives."""

    IS_AFFECTED = auto()  # by a policy, a webhook, a class, or a child's health
    MAY_REFER = auto()  # it holds the name of one of the other's resources
    CANNOT_APPLY = auto()  # without the other's CRD or namespace


_NEEDS = {
    **dict.fromkeys(("rules", "crds"), Need.IS_AFFECTED),
    "name": Need.MAY_REFER,
    **dict.fromkeys(("kind", "namespace"), Need.CANNOT_APPLY),
}


class AppDependencies:
    """It goes by the rendered apps of one tree, or of both sides of a change."""

    def __init__(
        self, lab: CommandLab, sides: Sequence[FoundApps], applied: Sequence[Object]
    ) -> None:
        self._lab = lab
        self._with_a_quota = set(_namespaces_with_a_quota(sides, applied))
        self._is_namespaced = scopes(lab, [found.inventory for found in sides])
        self._givers: dict[Token, set[AppKey]] = defaultdict(set)
        self._wants: dict[AppKey, set[Token]] = defaultdict(set)
        self._claims: dict[AppKey, set[Token]] = defaultdict(set)
        self._namespaces: dict[AppKey, set[tuple[str, str]]] = defaultdict(set)  # with the cluster
        for found in sides:
            apps = list(found.inventory.apps.values())
            for app in apps:
                self._add(app, found.inputs.may_mention(app.app.manifest, _ASKS_FOR_CRDS))
            for promise in promises(apps):
                maker, target = promise.maker, promise.target
                if not self._is_namespaced(maker.qualified_kind):
                    maker = replace(maker, namespace="")
                token = (target.cluster, "name", target.namespace, target.name)
                self._givers[token] |= self._givers[maker.cluster, maker]

    def needs(self, key: AppKey) -> dict[AppKey, Need]:
        """Return the apps that are best synced before this one."""
        found: dict[AppKey, Need] = {}
        for token in self._wants[key] - self._claims[key]:
            need = Need.IS_AFFECTED if token[0] == "app" else _NEEDS[str(token[1])]
            for giver in self._givers.get(token, set()) - {key}:
                found[giver] = max(need, found.get(giver, need))
        return found

    def claims(self, key: AppKey) -> set[Token]:
        """Return what the app takes away from others: a resource, a port, room in a quota."""
        return self._claims[key]

    def with_needed(self, keys: Iterable[AppKey]) -> set[AppKey]:
        found, seen = set(keys), set[Token]()
        waiting = list(found)
        while waiting:
            tokens = self._wants[waiting.pop()] - seen
            seen |= tokens
            new = {key for token in tokens for key in self._givers.get(token, ())} - found
            found |= new
            waiting += new
        return found

    def dependents(self, keys: Collection[AppKey]) -> set[AppKey]:
        given = {token for token, givers in self._givers.items() if not givers.isdisjoint(keys)}
        return {key for key, wants in self._wants.items() if not given.isdisjoint(wants)}

    def groups(self, keys: Collection[AppKey], only_rivals: bool = False) -> list[list[AppKey]]:
        """Return the apps in groups, of which none needs another, or claims what another does."""
        group = {key: {key} for key in keys}
        first: dict[Token, AppKey] = {}
        for key in keys:
            for token in (self._claims if only_rivals else self._wants)[key]:
                givers = [] if token in first else self._givers.get(token, set()) & group.keys()
                if not givers and token not in first:
                    continue
                for other in [first.setdefault(token, key), *givers]:
                    small, large = sorted((group[key], group[other]), key=len)
                    if small is not large:
                        large |= small
                        group.update(dict.fromkeys(small, large))
        return sorted(map(sorted, {id(members): members for members in group.values()}.values()))

    def may_meet(self, keys: Collection[AppKey], found: FoundApps) -> list[AppKey]:
        """Return the unrendered apps that may need one of these, or be needed by one."""
        places = {place for key in keys for place in self._namespaces[key]}
        patterns = {}
        for cluster in {cluster for cluster, _ in places}:
            names = sorted(re.escape(name) for own, name in places if own == cluster)
            named = rf"(?<![\w-])({'|'.join(names)})(?![\w-])|{_MAY_MEET_ANY}"
            is_anywhere = "" in names or self._goes_by_rights
            patterns[cluster] = re.compile("" if is_anywhere else named)
        return [
            key
            for key, app in found.inventory.unrendered.items()
            if (pattern := patterns.get(app.cluster))
            and (
                not application.destination_namespace(app.manifest)
                or found.inputs.may_mention(app.manifest, pattern)
            )
        ]

    @property
    def _goes_by_rights(self) -> bool:
        return self._lab.settings.argocd_cm.get("application.sync.impersonation.enabled") == "true"

    def _add(self, rendered: Rendered, asks_for_crds: bool) -> None:
        app, cluster = rendered.app, rendered.app.cluster
        home = application.destination_namespace(app.manifest) or "default"
        policy = dig(app.manifest, "spec", "syncPolicy", default={})
        creates = "CreateNamespace=true" in str(dig(policy, "syncOptions"))
        gives: set[Token] = {("namespace", home)} if creates else set()
        if dig(policy, "managedNamespaceMetadata") or rendered.manifests is None:
            gives.add(("rules", home))
        wants: set[Token] = {("rules", ""), *[("crds",)] * asks_for_crds}
        claims: set[Token] = set()
        namespaces = {home, *[""] * (rendered.manifests is None)}
        for obj in rendered.manifests or ():
            key = ResourceKey.of(obj, cluster, home)
            if not self._is_namespaced(key.qualified_kind):
                key = replace(key, namespace="")
            claims |= set(_claims(key, obj))
            gives |= set(self._gives(key, obj))
            wants.add(("kind", key.qualified_kind))
            wants |= {("name", key.namespace, text) for text in _short_texts(obj)}
            namespaces.add(key.namespace)
            if self._with_a_quota & {(cluster, key.namespace), ("", key.namespace)}:
                claims.add(("quota", key.namespace))
            if application.is_argo(obj, "Application") and has_application_health(
                self._lab.settings.argocd_cm
            ):
                self._wants[app.key].add(("app", child_key(app, obj)))
        wants |= {(word, name) for name in namespaces for word in ("rules", "namespace")}
        wants -= {("namespace", home)} if creates else set()
        for token in gives | claims:
            self._givers[cluster, *token].add(app.key)
        self._givers["app", app.key].add(app.key)
        self._wants[app.key] |= {(cluster, *token) for token in wants | claims}
        self._claims[app.key] |= {(cluster, *token) for token in claims}
        self._namespaces[app.key] |= {(cluster, name) for name in namespaces}

    def _gives(self, key: ResourceKey, obj: Object) -> Iterator[Token]:
        yield "name", key.namespace, key.name
        if qualified_kind(obj) == CRD:
            yield from [("crds",), ("kind", defined_kind(obj))]
        elif key.qualified_kind == "Namespace":
            yield from [("rules", key.name), ("namespace", key.name)]
        elif key.kind in _RULES_A_NAMESPACE or key.label == "ServiceAccount/default":
            yield "rules", key.namespace
        elif key.group.startswith("rbac.") or key.kind == "ServiceAccount":
            yield from [("rules", "")] * self._goes_by_rights
        elif not (key.namespace or key.is_custom):
            yield "rules", ""  # a policy, a webhook, a volume or a class, which may be the default


def _namespaces_with_a_quota(
    sides: Sequence[FoundApps], applied: Sequence[Object]
) -> Iterator[tuple[str, str]]:
    """Yield each with its cluster. What --apply names is on all clusters."""
    holders = [("", "default", applied)]
    for rendered in (rendered for found in sides for rendered in found.apps):
        home = application.destination_namespace(rendered.app.manifest) or "default"
        holders.append((rendered.app.cluster, home, rendered.manifests or ()))
    for cluster, home, manifests in holders:
        for quota in (obj for obj in manifests if qualified_kind(obj) == "ResourceQuota"):
            yield cluster, ResourceKey.of(quota, namespace=home).namespace


def _claims(key: ResourceKey, obj: Object) -> Iterator[Token]:
    """Yield what only one app can have."""
    yield (key,)
    if key.qualified_kind == "Service":
        yield from (("port", port) for port in re.findall(r"odePort\W+(\d+)", str(obj)))
        if (address := str(dig(obj, "spec", "clusterIP")))[:1].isdigit():
            yield "address", address
    if isinstance(target := dig(obj, "spec", "scaleTargetRef"), dict) and "kind" in target:
        yield (ResourceKey.of({"apiVersion": "apps/v1", **target}, key.cluster, key.namespace),)


def _short_texts(value: Any) -> Iterator[str]:
    """Yield each text that could be the name of another resource."""
    if isinstance(value, str) and len(value) <= 253:
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _short_texts(inner)
