"""Annotations and fields of rendered resources that Argo CD or the API skips in silence."""

import re
from collections.abc import Iterable, Iterator
from difflib import get_close_matches

from .._model import application
from .._model.findings import Finding, Stage, Statement
from .._model.fixes import Fix
from .._model.keys import ResourceKey
from .._model.objects import Object, dig
from .._model.observed import Observed
from . import sync_options
from .sync_options import is_at_least

_PREFIX = "argocd.argoproj.io"
# Each name, and the release from which Argo CD reads it.
_ANNOTATIONS = {
    "application-set-refresh": "0",
    "client-side-apply-migration-manager": "3.1",
    "compare-options": "0",
    "deletion-approved": "2.14",
    "hook": "0",
    "hook-delete-policy": "0",
    "hydrate": "2.14",
    "ignore-default-links": "3.3",
    "ignore-healthcheck": "2.14",
    "ignore-resource-updates": "2.13",
    "installation-id": "0",
    "managed-by-url": "3.3",
    "manifest-generate-paths": "0",
    "refresh": "0",
    "skip-reconcile": "0",
    "sync-options": "0",
    "sync-wave": "0",
    "tracking-id": "0",
}
_OF_OTHER_TOOLS = ("instance", "managed-by", "secret-type", "auto-label-cluster-info")
_OFTEN_MEANT = {"wave": "sync-wave", "hook-weight": "sync-wave", "weight": "sync-wave"}
_WORDS = {
    "hook": ("hook phase", "PreSync Sync PostSync SyncFail Skip PostDelete PreDelete"),
    "hook-delete-policy": ("hook delete policy", "HookSucceeded HookFailed BeforeHookCreation"),
    "compare-options": (
        "compare option",
        "IgnoreExtraneous ServerSideDiff=true ServerSideDiff=false IncludeMutationWebhook=true "
        "IncludeMutationWebhook=false",
    ),
}
_SECRET_FIELDS = (
    "apiVersion",
    "kind",
    "metadata",
    "type",
    "data",
    "stringData",
    "immutable",
    "status",
)


def without_effect(observed: Observed) -> Iterator[Statement]:
    namespace = application.destination_namespace(observed.app)
    for manifest in observed.manifests:
        key = ResourceKey.of(manifest, observed.cluster, namespace)
        yield from of_object(manifest, key, observed.version)
        if key.qualified_kind == "Secret":
            for name in (name for name in manifest if name not in _SECRET_FIELDS):
                message = f"A Secret has no field {name}, so the API drops it with its content."
                yield Finding(Stage.OVERRIDE, key, message, _guess(name, _SECRET_FIELDS), (name,))


def of_object(manifest: Object, key: ResourceKey | None, version: str) -> Iterator[Statement]:
    annotations = dig(manifest, "metadata", "annotations", default={})
    for name, value in annotations.items() if isinstance(annotations, dict) else ():
        for message, fix in _problems(name, str(value), version):
            finding = Finding(Stage.OVERRIDE, key, message, fix, ("metadata", "annotations", name))
            yield sync_options.as_statement(finding, version)
    labels = dig(manifest, "metadata", "labels", default={})
    for name in (f"{_PREFIX}/{word}" for word in ("sync-wave", "hook", "sync-options")):
        if name in labels and name not in annotations:
            message, fix = f"Argo CD does not read {name} as a label.", Fix.AS_ANNOTATION
            yield Finding(Stage.OVERRIDE, key, message, fix, ("metadata", "labels", name))


def _problems(annotation: str, value: str, version: str) -> Iterator[tuple[str, str]]:
    prefix, _, name = annotation.rpartition("/")
    if prefix != _PREFIX:
        is_near = get_close_matches(prefix, [_PREFIX], 1, 0.85) or prefix == "argoproj.io"
        if name in _ANNOTATIONS and is_near:
            yield (
                f"Argo CD does not read {annotation}.",
                Fix.DID_YOU_MEAN.format(f"{_PREFIX}/{name}"),
            )
    elif name not in _ANNOTATIONS:
        meant = get_close_matches(_OFTEN_MEANT.get(name, name.lower()), _ANNOTATIONS, 1, 0.75)
        fix = Fix.DID_YOU_MEAN.format(f"{_PREFIX}/{meant[0]}") if meant else ""
        if name not in _OF_OTHER_TOOLS:
            yield f"Argo CD knows no annotation {annotation}.", fix
    elif not is_at_least(version, _ANNOTATIONS[name]):
        since = _ANNOTATIONS[name]
        yield f"Argo CD reads {annotation} only from {since}.", Fix.REMOVE
    elif name == "sync-wave" and not re.fullmatch(r"[-+]?[0-9]{1,18}", value):
        message = f"The wave {value!r} is not a whole number, so Argo CD uses wave 0."
        yield message, Fix.WAVE_NUMBER
    else:
        for word in filter(None, map(str.strip, value.split(","))):
            yield from _problems_of_word(name, word, version)


def _problems_of_word(name: str, word: str, version: str) -> Iterator[tuple[str, str]]:
    if name == "sync-options" and (unread := sync_options.why_unread(word, version, True)):
        yield unread
    elif name in _WORDS and word not in _WORDS[name][1].split():
        effect = ", so it never applies this resource" if name == "hook" else ""
        yield (
            f"Argo CD knows no {_WORDS[name][0]} {word}{effect}.",
            _guess(word, _WORDS[name][1].split()),
        )
    elif (name, word) == ("hook", "PreDelete") and not is_at_least(version, "3.3"):
        yield "Argo CD runs PreDelete hooks only from 3.3.", Fix.REMOVE


def _guess(word: str, choices: Iterable[str]) -> str:
    known = {choice.lower(): choice for choice in choices}
    close = get_close_matches(word.lower(), known, 1, 0.7)
    if close:
        return Fix.DID_YOU_MEAN.format(known[close[0]])
    return Fix.CHOOSE.format(", ".join(known.values()))
