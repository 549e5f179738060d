"""What stands in for the operators that production has and the lab does not run."""

import json
import re
import secrets
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from .._backends.argocd_settings import always_healthy
from .._client.command_lab import CommandLab
from .._model import application
from .._model.findings import NotJudged
from .._model.inventory import Inventory
from .._model.keys import ResourceKey
from .._model.objects import CRD, Object, defined_kind, dig, manifest, qualified_kind
from .._model.pipeline import Rendered
from .._util.kube import ApiError

_CLUSTER_WIDE = re.compile(r"Cluster.+|.+Class|NodePool|Provider(Config)?|Composition|Tenant")
# Operators that name a Secret after their resource, with a suffix of their own.
_MAKE_LOGINS = (
    "Cluster",
    "postgresql",
    "Elasticsearch",
    "RabbitmqCluster",
    "MariaDB",
    "Kafka",
    "KafkaUser",
)


@dataclass(frozen=True)
class AssumedCrds:
    """The kinds that production is taken to have."""

    named: Sequence[str] = ()  # each a group, or a kind in one
    unread: str | None = None  # an app or a set that may bring any CRD

    def reason(self, key: ResourceKey) -> str | None:
        if {key.group.lower(), key.qualified_kind.lower()} & {name.lower() for name in self.named}:
            return "its CRD is assumed, so neither its fields nor its health were checked"
        if self.unread and key.is_custom:
            return f"the lab has no CRD for it, which {self.unread} may bring"
        return None


def assume_crds(lab: CommandLab, apps: Sequence[Rendered], assumed: AssumedCrds) -> dict[str, str]:
    """Installs a CRD with no schema for each assumed kind. Returns why each kind is not judged."""
    manifests = [obj for rendered in apps for obj in rendered.manifests or ()]
    brought = {defined_kind(obj) for obj in manifests if qualified_kind(obj) == CRD}
    versions, reasons = defaultdict(set), {}
    for obj in manifests:
        key = replace(ResourceKey.of(obj), name="", namespace="")
        if key.is_custom and key.qualified_kind not in brought and assumed.reason(key):
            versions[key].add(obj["apiVersion"].rpartition("/")[2])
    for key in (key for key in versions if not lab.connection.kube.serves(key.qualified_kind)):
        try:
            lab.workspace.apply_all([_crd(key, sorted(versions[key]))], adopt=True)
        except ApiError:  # no CRD can have such a name, which the sync will show
            continue
        reasons[key.qualified_kind] = assumed.reason(key) or ""
    if reasons:
        kinds = [f"{key.group}_{key.kind}" for key in versions if key.qualified_kind in reasons]
        lab.patch_argocd_cm(always_healthy(kinds))
    return reasons


def scopes(lab: CommandLab, inventories: Sequence[Inventory]) -> Callable[[str], bool]:
    """Return what tells whether a kind is namespaced, also before an app has brought its CRD."""
    apps = (app for inventory in inventories for app in inventory.apps.values())
    crds = (obj for app in apps for obj in app.manifests or () if qualified_kind(obj) == CRD)
    brought = {defined_kind(crd): dig(crd, "spec", "scope") for crd in crds}

    @cache
    def is_namespaced(kind: str) -> bool:
        if kind in brought:
            return bool(brought[kind] != "Cluster")
        if lab.connection.kube.serves(kind):
            return lab.connection.kube.is_namespaced(kind)
        return not _CLUSTER_WIDE.fullmatch(kind.partition(".")[0])

    return is_namespaced


def _crd(key: ResourceKey, versions: list[str]) -> Object:
    plural = re.sub(r"(?<![aeiou])y$", "ie", key.kind.lower()) + (
        "es" if key.kind.endswith("s") else "s"
    )
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": key.group,
        "scope": "Cluster" if _CLUSTER_WIDE.fullmatch(key.kind) else "Namespaced",
        "names": {"kind": key.kind, "plural": plural},
        "versions": [
            {"name": version, "served": True, "storage": version == versions[0], "schema": schema}
            for version in versions
        ],
    }
    crd = manifest(
        "apiextensions.k8s.io/v1", "CustomResourceDefinition", f"{plural}.{key.group}", spec=spec
    )
    crd["metadata"]["annotations"] = {"api-approved.kubernetes.io": "unapproved, simulated"}
    return crd


@dataclass(frozen=True)
class PromisedSecret:
    """A Secret that an operator would make of a resource."""

    maker: ResourceKey
    name: str
    keys: frozenset[str]
    has_other_keys: bool = False  # which only the operator knows

    @property
    def not_judged(self) -> NotJudged:
        keys = (
            "every key that a pod asks for" if self.has_other_keys else "the keys that it declares"
        )
        return NotJudged(
            self.maker,
            f"its operator does not run, so the lab made up the Secret {self.name}, with {keys}",
        )

    def as_manifest(self) -> Object:
        data = {key: secrets.token_hex(8) for key in self.keys}
        return manifest("v1", "Secret", self.name, self.maker.namespace, stringData=data)


def promised_secrets(apps: Sequence[Rendered]) -> list[PromisedSecret]:
    keyed = [
        (
            ResourceKey.of(
                obj, rendered.app.cluster, application.destination_namespace(rendered.app.manifest)
            ),
            obj,
        )
        for rendered in apps
        for obj in rendered.manifests or ()
    ]
    declared = {(key.namespace, key.name) for key, _ in keyed if key.qualified_kind == "Secret"}
    asked: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for key, obj in (
        pair for pair in keyed if not pair[0].is_custom and pair[0].qualified_kind != CRD
    ):
        for name, wanted in _references(obj.get("spec")):
            asked[key.namespace][name] |= wanted
    return [
        replace(promised, keys=promised.keys | asked[key.namespace].get(promised.name, set()))
        if promised.has_other_keys
        else promised
        for key, obj in keyed
        if key.is_custom
        for promised in _promises(key, dig(obj, "spec", default={}), asked[key.namespace])
        if promised.name and (key.namespace, promised.name) not in declared
    ]


def _promises(
    key: ResourceKey, spec: Object, asked: Mapping[str, set[str]]
) -> Iterator[PromisedSecret]:
    if key.qualified_kind == "ExternalSecret.external-secrets.io":
        template = dig(spec, "target", "template", default={})
        fetched = {str(dig(item, "secretKey")) for item in spec.get("data") or []}
        is_replaced = (template.get("data") or template.get("templateFrom")) and template.get(
            "mergePolicy"
        ) != "Merge"
        keys = {*(template.get("data") or {}), *(() if is_replaced else fetched)}
        is_open = bool(template.get("templateFrom") or (spec.get("dataFrom") and not is_replaced))
        if dig(spec, "target", "creationPolicy") not in ("Merge", "None"):
            yield PromisedSecret(
                key, dig(spec, "target", "name") or key.name, frozenset(keys), is_open
            )
    elif key.qualified_kind == "SealedSecret.bitnami.com":
        keys = {*dig(spec, "encryptedData", default={}), *dig(spec, "template", "data", default={})}
        yield PromisedSecret(key, key.name, frozenset(keys))
    elif key.qualified_kind == "Certificate.cert-manager.io":
        has_more = bool(spec.keys() & {"keystores", "additionalOutputFormats"})
        yield PromisedSecret(
            key, spec.get("secretName", ""), frozenset(["tls.crt", "tls.key", "ca.crt"]), has_more
        )
    elif key.kind.endswith("Secret") or key.kind in ("OnePasswordItem", *_MAKE_LOGINS):
        for name in asked:
            is_suffixed = key.kind in _MAKE_LOGINS and name.startswith(f"{key.name}-")
            if (
                name == key.name
                or is_suffixed
                or (key.kind.endswith("Secret") and f'"{name}"' in json.dumps(spec))
            ):
                yield PromisedSecret(key, name, frozenset(), has_other_keys=True)


def _references(value: Any) -> Iterator[tuple[str, set[str]]]:
    """Yield each Secret that a pod's spec names, with the keys that it asks for."""
    for item in value if isinstance(value, list) else ():
        yield from _references(item)
    for name, inner in value.items() if isinstance(value, dict) else ():
        if name in ("secretKeyRef", "secretRef", "secret") and isinstance(inner, dict):
            keys = [inner.get("key"), *(dig(item, "key") for item in inner.get("items") or [])]
            yield (
                str(inner.get("name") or inner.get("secretName")),
                {str(key) for key in keys if key},
            )
        else:
            yield from _references(inner)
