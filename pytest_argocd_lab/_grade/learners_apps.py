"""What the walkthrough asks of each of its three Applications."""

from collections.abc import Iterator
from typing import Any

from .._model import application
from .._model.objects import Object, dig
from .evidence import Evidence, require
from .work import Work

# These come in later steps, which judge them.
LATER = ("spec.source.helm.valuesObject", "spec.source.helm.parameters", "spec.ignoreDifferences")


def check_application(files: Evidence, work: Work, name: str, path: str) -> Object:
    written, app = files.application(name), work.app(name)
    for place, spec in ((f"app-{name}.yaml", written["spec"]), (f"the live {name}", app["spec"])):
        source = dig(spec, "source", default={})
        demands = {
            "spec.source.repoURL": str(source.get("repoURL"))
            .rstrip("/")
            .removesuffix(".git")
            .endswith("src"),
            "spec.source.path": str(source.get("path")).removeprefix("./").rstrip("/") == path,
            "spec.source.targetRevision": source.get("targetRevision", "HEAD") in ("main", "HEAD"),
            "spec.destination.namespace": dig(spec, "destination", "namespace") == name,
            "spec.syncPolicy.automated": application.automated({"spec": spec}) is not None,
            "spec.syncPolicy.syncOptions": "CreateNamespace=true"
            in dig(spec, "syncPolicy", "syncOptions", default=[]),
        }
        for key, is_met in demands.items():
            require(is_met, f"In {place}, {key} is not what the step asks for.")
    check_agreement(files, app, exclude=LATER)
    require(work.history(app).commit("main"), f"The repo of {name} has no branch main. Push to it.")
    return app


def check_agreement(
    files: Evidence, app: Object, only: tuple[str, ...] = ("spec",), exclude: tuple[str, ...] = ()
) -> None:
    """The live Application may have grown since the file was written, but not the other way."""
    name = app["metadata"]["name"]
    for key in _not_in(files.application(name)["spec"], app["spec"], "spec"):
        require(
            not key.startswith(only) or key.startswith(exclude),
            f"In app-{name}.yaml, {key} differs from the live Application. Apply the file, or "
            f"compare it with `kubectl get application {name} -o yaml`.",
        )


def check_settled(app: Object) -> None:
    name = app["metadata"]["name"]
    is_good = (application.sync_status(app), application.health(app)) == ("Synced", "Healthy")
    require(is_good, f"{name} is not Synced and Healthy. Look at `argocd app get {name}`.")


def _not_in(written: Any, live: Any, path: str) -> Iterator[str]:
    if isinstance(written, dict) and isinstance(live or {}, dict):
        for key, value in written.items():
            yield from _not_in(value, (live or {}).get(key), f"{path}.{key}")
    elif isinstance(written, list) and isinstance(live or [], list):
        for item in written:
            if all(any(_not_in(item, other, path)) for other in live or []):
                yield path
    elif written != live and (written or live):  # Argo CD may drop a false or empty value
        yield path
