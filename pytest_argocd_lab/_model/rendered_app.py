"""One app of the fixture `rendered_apps`, and of `argocd-lab render`."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class RenderedApp:
    """An Application with the manifests that Argo CD renders for it."""

    name: str
    cluster: str  # the destination's name if the lab knows it, such as in-cluster, or else its URL
    project: str
    application: dict[str, Any] = field(repr=False)
    resources: list[dict[str, Any]] = field(repr=False)
