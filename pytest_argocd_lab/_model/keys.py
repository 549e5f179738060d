"""What tells one app, or one resource, from every other."""

from dataclasses import dataclass

from .application import IN_CLUSTER
from .objects import Object, dig, qualified_kind


@dataclass(frozen=True, order=True)
class Instance:
    """One Argo CD. Where a repo feeds several, `folder` is the part of it that feeds this one."""

    namespace: str = "argocd"
    folder: str = ""


@dataclass(frozen=True, order=True)
class AppKey:
    instance: Instance
    namespace: str
    name: str

    @property
    def is_in_the_control_plane(self) -> bool:
        return self.namespace == self.instance.namespace


@dataclass(frozen=True, order=True)
class ResourceKey:
    cluster: str
    group: str
    kind: str
    namespace: str
    name: str

    @classmethod
    def of(cls, obj: Object, cluster: str = IN_CLUSTER, namespace: str = "") -> "ResourceKey":
        """Return the key of a manifest, or of an entry in an Application's status.

        `namespace` is for one that names none.
        """
        identity = dig(obj, "metadata", default=obj)
        kind, _, group = qualified_kind(obj).partition(".")
        name = identity.get("name") or ""
        return cls(cluster, group, kind, identity.get("namespace") or namespace, name)

    @property
    def label(self) -> str:
        return f"{self.kind}/{self.name or '(unnamed)'}"

    @property
    def qualified_kind(self) -> str:
        return f"{self.kind}.{self.group}" if self.group else self.kind

    @property
    def is_custom(self) -> bool:
        """Whether its kind comes from a CRD other than Argo CD's Application and AppProject."""
        is_own = self.group == "argoproj.io" and self.kind in ("Application", "AppProject")
        return "." in self.group and self.group not in _KUBERNETES_GROUPS and not is_own


_KUBERNETES_GROUPS = {
    f"{name}.k8s.io"
    for name in (
        "admissionregistration apiextensions apiregistration authentication authorization "
        "certificates coordination discovery events flowcontrol.apiserver networking node "
        "rbac.authorization resource scheduling storage"
    ).split()
}


def argo_key(kind: str, name: str, namespace: str = "") -> ResourceKey:
    return ResourceKey(IN_CLUSTER, "argoproj.io", kind, namespace, name)
