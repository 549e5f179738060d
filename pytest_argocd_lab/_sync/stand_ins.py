"""Making up what operators would make, at the moment when they would."""

import time
from base64 import b64encode
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from .._apps.operators import MADE_UP_VALUE, Promise, promises
from .._model import application, pods
from .._model.findings import NotJudged
from .._model.keys import AppKey, ResourceKey
from .._model.objects import manifest
from .._model.pipeline import Rendered
from .._util.kube import ApiError, Kube
from .submitted import Synced

_LABEL = "argocd-lab/stand-in"
_RETRY_SECONDS = 0.3


class StandIns:
    def __init__(self, kube: Kube, apps: Sequence[Rendered]) -> None:
        self._kube, self._apps = kube, apps
        self._promised = promises(apps)
        self._tried_at: dict[Promise, float] = {}
        self._kept: set[Promise] = set()
        self._on_anothers: set[Promise] = set()  # a sync may still prune their target

    def remove_outdated(self) -> None:
        """Delete those of an earlier tree that nothing makes any more."""
        wanted = {replace(promise.target, cluster="") for promise in self._promised}
        for kind in ("Secret", "ConfigMap"):
            for obj in self._kube.list(kind, labelSelector=_LABEL):
                if (key := ResourceKey.of(obj, "")) not in wanted:
                    self._kube.delete(kind, key.name, key.namespace)

    def make(self, started: Iterable[Synced], is_last_chance: bool = False) -> None:
        """Make those whose maker one of these apps has applied."""
        appliers = _appliers(started) if self._promised else {}
        for promise in (promise for promise in self._promised if promise.maker in appliers):
            is_open = promise not in self._kept and promise not in self._on_anothers
            is_due = is_open and time.monotonic() - self._tried_at.get(promise, 0) > _RETRY_SECONDS
            if is_due or (is_last_chance and (is_open or promise in self._on_anothers)):
                self._tried_at[promise] = time.monotonic()
                with suppress(ApiError):  # its namespace may still come
                    self._try(promise)

    def not_judged(self, apps: Iterable[Synced]) -> dict[AppKey, list[NotJudged]]:
        """Return a statement for each maker, and for each user in another app."""
        statements: dict[AppKey, list[NotJudged]] = defaultdict(list)
        appliers, guessed = _appliers(apps), set()
        for promise in (p for p in self._promised if p in self._kept and p.maker in appliers):
            if not (promise.is_a_guess and promise.target in guessed):  # one maker is enough
                guessed.add(promise.target)
                for key, statement in self._about(promise, appliers[promise.maker]):
                    statements[key].append(statement)
        return statements

    def _try(self, promise: Promise) -> None:
        target, kube = promise.target, self._kube
        live = kube.get(target.kind, target.name, target.namespace)
        is_anothers = bool(live and _LABEL not in live["metadata"].get("labels", {}))
        if (promise.needs_its_target and not live) or not self._selects(promise):
            return
        if is_anothers:
            self._on_anothers.add(promise)
        if not (promise.is_a_guess and is_anothers):
            value = (
                b64encode(MADE_UP_VALUE.encode()).decode()
                if target.kind == "Secret"
                else MADE_UP_VALUE
            )
            data = dict.fromkeys(promise.keys, value)
            obj = manifest("v1", target.kind, target.name, target.namespace, data=data)
            obj["metadata"]["labels"] = {} if is_anothers else {_LABEL: "true"}
            manager = f"{_LABEL}/{promise.maker.label}"[:120]  # several may add keys to one Secret
            kube.apply(obj, force="true", fieldManager=manager)
            self._kept.add(promise)

    def _selects(self, promise: Promise) -> bool:
        name = f"metadata.name={promise.target.namespace}"
        return not promise.selectors or any(
            self._kube.list("Namespace", labelSelector=selector, fieldSelector=name)
            for selector in promise.selectors
        )

    def _about(self, promise: Promise, maker: AppKey) -> Iterator[tuple[AppKey, NotJudged]]:
        target = promise.target
        yield maker, NotJudged(promise.maker, promise.reason)
        for rendered in (rendered for rendered in self._apps if rendered.app.key != maker):
            home = application.destination_namespace(rendered.app.manifest)
            for obj in rendered.manifests or ():
                key = ResourceKey.of(obj, rendered.app.cluster, home)
                if key.namespace == target.namespace and pods.uses(obj, target.kind, target.name):
                    reason = (
                        f"the lab made up its {target.kind} {target.name} for {promise.maker.label}"
                    )
                    yield rendered.app.key, NotJudged(key, reason)


def _appliers(apps: Iterable[Synced]) -> dict[ResourceKey, AppKey]:
    return {
        ResourceKey.of(entry, member.rendered.app.cluster): member.rendered.app.key
        for member in apps
        for entry in application.applied(member.app)
    }
