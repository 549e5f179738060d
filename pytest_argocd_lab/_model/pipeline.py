"""What the steps of a command hand to each other."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import IntEnum, auto
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from .application import cluster_of, destination_namespace
from .config import Cluster
from .findings import Location, Statement, is_an_obstacle
from .keys import AppKey
from .objects import Object, dig
from .patches import FieldPath


@dataclass(frozen=True)
class Declared:
    """An object that a file of the user's holds."""

    manifest: Object
    file: str  # from the repo's root, or absolute if it is outside
    lines: Mapping[FieldPath, int] = field(default_factory=dict)

    def location(self, path: FieldPath = ()) -> Location:
        """Return where the field stands, or the nearest one above it that the file has."""
        beginnings = (path[:size] for size in range(len(path), -1, -1))
        return Location(
            self.file, next((self.lines[p] for p in beginnings if p in self.lines), None)
        )


@dataclass(frozen=True)
class Skipped:
    """A file in which no app was checked, although it may look as if it held one."""

    location: Location
    reason: str
    may_hide_an_app: bool = True
    is_existing: bool = False  # the change has not touched it, so it does not fail the change

    @property
    def fails_the_run(self) -> bool:
        return self.may_hide_an_app and not self.is_existing


@dataclass(frozen=True)
class Bootstrap:
    """A chart or an overlay that holds Applications or sets."""

    folder: str
    file: str  # its Chart.yaml or kustomization
    raw: tuple[Declared, ...] = ()  # an overlay's apps and sets before Kustomize
    other_values: tuple[str, ...] = ()  # a chart's values files beside its own


class Basis(IntEnum):
    """How the lab has learnt some of Argo CD's settings. A later one beats an earlier one."""

    SNAPSHOT = auto()
    CHART_VALUES = auto()  # it read `configs.cm` and `configs.params`, and rendered nothing
    OVERLAY_FILES = auto()  # it read the files of an overlay that it could not render
    CONFIG_MAP = auto()
    FOLDER_RENDER = auto()
    APP_RENDER = auto()
    FLAG = auto()


@dataclass(frozen=True)
class SettingsReading:
    """What one file says of argocd-cm and argocd-cmd-params-cm."""

    file: str
    basis: Basis
    data: Mapping[str, Mapping[str, str]]  # by the name of the ConfigMap
    # With either, a render can tell better.
    folder: str | None = None
    app: Object | None = None


class Blob(NamedTuple):
    mode: str
    sha: str

    @property
    def is_link(self) -> bool:
        return self.mode == "120000"


@dataclass(frozen=True)
class Tree:
    """One state of the user's repo."""

    root: Path
    files: tuple[str, ...]
    title: str = "the work tree"
    objects: tuple[Declared, ...] = ()  # of the plain files in the paths that are checked
    bootstraps: tuple[Bootstrap, ...] = ()  # the charts and overlays there that make apps
    elsewhere: tuple[Declared, ...] = ()  # Argo CD's projects, clusters and settings in the repo
    settings: tuple[SettingsReading, ...] = ()  # as the repo's files have them
    skipped: tuple[Skipped, ...] = ()
    absent_submodules: tuple[str, ...] = ()  # not checked out, so their files are missing
    # The files that are LFS pointers, each with its content if this clone has that.
    lfs_files: Mapping[str, Path | None] = field(default_factory=dict)
    # By root and name, so that a copy with another root, which may be edited, has none.
    blobs_by_root: Mapping[Path, Mapping[str, Blob]] = field(default_factory=dict, repr=False)

    @cached_property
    def blobs(self) -> Mapping[str, Blob]:
        """What Git knows of each file. It is empty if Git did not make this tree."""
        return self.blobs_by_root.get(self.root, {})

    def is_link(self, name: str) -> bool:
        blob = self.blobs.get(name)
        return blob.is_link if blob else (self.root / name).is_symlink()


@dataclass(frozen=True)
class AppSpec:
    """An Application as the user wrote it, or as its parent rendered it."""

    key: AppKey
    manifest: Object
    declared: Declared | None = None
    parent: AppKey | None = None
    depth: int = 0
    set: str | None = None  # the ApplicationSet that generated it
    known_cluster: Cluster | None = None

    @property
    def cluster(self) -> str:
        if known := self.known_cluster:
            return known.server or known.name
        return cluster_of(self.manifest)

    @property
    def project(self) -> str:
        return str(self.manifest["spec"].get("project") or "default")


def child_key(parent: AppSpec, child: Object) -> AppKey:
    identity = dig(child, "metadata", default=child)
    namespace = identity.get("namespace") or destination_namespace(parent.manifest)
    return AppKey(parent.key.instance, namespace or parent.key.namespace, identity["name"])


@dataclass(frozen=True)
class Generated:
    """An ApplicationSet, and what its controller made of it. `spec` holds the set's manifest."""

    spec: AppSpec
    apps: tuple[Object, ...] = ()
    statements: tuple[Statement, ...] = ()
    deletes_apps: bool = True  # those that it no longer generates. A policy can forbid that
    clusters: tuple[Cluster, ...] = ()  # those that its controller knew


@dataclass(frozen=True)
class Served:
    """What the lab serves for one source. With no URL it cannot, and the statements say why.

    The URL and the revision are the source's own, unless the gateway cannot answer for those.
    """

    url: str | None
    revision: str
    is_work_tree: bool = False
    statements: tuple[Statement, ...] = ()
    if_unresolved: Statement | None = None  # the repo has no such revision, unless it is a range
    git_dir: Path | None = None  # of a local repo: the lab's copy
    root: Path | None = None  # and its files


# By a source's URL, chart and revision. Argo CD itself reads a source that has no entry.
SourceMap = Mapping[tuple[str, str, str], Served]


@dataclass(frozen=True)
class Rewrite:
    field: str
    before: Any
    after: Any


@dataclass(frozen=True)
class KnownRender:
    """What Argo CD has made of some inputs, while the cluster had these custom APIs."""

    manifests: tuple[Object, ...]
    stored_spec: Object
    number: int
    apis: frozenset[tuple[str, str]]


@dataclass(frozen=True)
class Rendered:
    app: AppSpec
    source_map: SourceMap
    # The Application as Argo CD gets it. None if it cannot, and the statements say why.
    submitted: Object | None
    rewrites: tuple[Rewrite, ...] = ()
    statements: tuple[Statement, ...] = ()
    manifests: tuple[Object, ...] | None = None  # None if the render failed. Secret data is hidden
    error: str | None = None  # why the render failed
    stored_spec: Object | None = None  # the submitted spec once Argo CD has written it back
    is_deterministic: bool = False  # it has no template, so each render gives the same
    # A later render has a higher one. Two trees that give an app the same inputs share one render.
    number: int = field(default=0, compare=False)


KindAndKey = tuple[str, AppKey]  # an app and a set may share a name


@dataclass(frozen=True)
class Inventory:
    apps: Mapping[AppKey, Rendered] = field(default_factory=dict)
    unrendered: Mapping[AppKey, AppSpec] = field(default_factory=dict)  # no change reaches these
    sets: Mapping[AppKey, Generated] = field(default_factory=dict)
    objects: tuple[Object, ...] = ()  # all that charts and overlays render
    skipped: tuple[Skipped, ...] = ()
    statements: Mapping[KindAndKey, tuple[Statement, ...]] = field(default_factory=dict)

    @property
    def specs(self) -> dict[AppKey, AppSpec]:
        return {**{key: rendered.app for key, rendered in self.apps.items()}, **self.unrendered}

    def may_hide(self, spec: AppSpec, tree: Tree) -> bool:
        """Whether an app or a set of another tree may be here too, in what could not be read."""
        if spec.set and (generated := self.sets.get(replace(spec.key, name=spec.set))):
            return any(map(is_an_obstacle, generated.statements))
        if spec.parent and spec.parent in self.apps:
            return self.apps[spec.parent].manifests is None
        has_unread_files = any(file.may_hide_an_app for file in (*tree.skipped, *self.skipped))
        has_unread_apps = any(rendered.manifests is None for rendered in self.apps.values())
        return has_unread_files or (bool(spec.parent) and has_unread_apps)
