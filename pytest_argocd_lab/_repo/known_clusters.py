"""The clusters that the user's files describe. Their credentials are never read."""

from collections.abc import Iterable, Sequence

from .._model import application
from .._model.app_sets import CLUSTER_LABEL
from .._model.config import Cluster
from .._model.objects import Object, dig, secret_text

_OF_THE_SECRET_ITSELF = (application.LAST_APPLIED, application.TRACKING_ID)


def is_cluster_secret(obj: Object) -> bool:
    labels = dig(obj, "metadata", "labels")
    return (
        obj.get("kind") == "Secret"
        and isinstance(labels, dict)
        and CLUSTER_LABEL.items() <= labels.items()
    )


def cluster_of_secret(secret: Object) -> Cluster:
    """Return the cluster. Where Argo CD has hidden its name, that of the Secret stands for it."""

    def field(key: str) -> str | None:
        return (secret_text(secret, key) or "").rstrip("/") or None

    def texts(key: str) -> dict[str, str]:
        entries = dig(secret, "metadata", key, default={})
        return {k: str(v) for k, v in entries.items() if k not in _OF_THE_SECRET_ITSELF}

    name = field("name") or str(dig(secret, "metadata", "name"))
    server = field("server") or (application.IN_CLUSTER if name == "in-cluster" else None)
    return Cluster(name, server, texts("labels"), texts("annotations"))


def with_those_of(known: Sequence[Cluster], objects: Iterable[Object]) -> tuple[Cluster, ...]:
    """Return the known clusters, and those of the cluster Secrets among the objects."""
    clusters = list(known)
    for new in map(cluster_of_secret, filter(is_cluster_secret, objects)):
        if all(new.url != cluster.url and new.name != cluster.name for cluster in clusters):
            clusters.append(new)
    return tuple(clusters)


def known_cluster(app: Object, clusters: Iterable[Cluster]) -> Cluster | None:
    wanted = application.cluster_of(app)
    return next((cluster for cluster in clusters if wanted in (cluster.name, cluster.url)), None)
