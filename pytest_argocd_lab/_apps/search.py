"""Finding all apps of a tree: find, map and render go round until no app is new."""

import json
import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from .._client.command_lab import CommandLab
from .._model import application
from .._model.config import Cluster
from .._model.errors import LabError
from .._model.findings import Note, NotJudged
from .._model.inventory import Inventory, KindAndKey
from .._model.keys import AppKey, ResourceKey
from .._model.objects import Object, dig
from .._model.pipeline import AppSpec, Declared, Generated, Rendered, Tree
from .._model.request import Request
from .._repo import locator
from .._repo.application_shapes import shape_problem
from .._repo.bootstraps import is_app_or_set
from .._repo.known_clusters import cluster_of_secret, is_cluster_secret, known_cluster
from .._repo.render_inputs import Inputs
from .._repo.source_files import Files, folder_of, join
from .._sources.rewrite import without_tracking
from .._sources.serving import Sources, sources_of
from . import entry_points, generation, nesting
from .duplicate_names import name_clash, what_it_renders
from .entry_points import MAX_APPS, EntryPoint
from .rendering import Rendering


class _StartOver(Exception):
    """The search has learnt something that changes what it has found so far."""


def child_key(parent: AppSpec, child: Object) -> AppKey:
    identity = dig(child, "metadata", default=child)
    namespace = identity.get("namespace") or application.destination_namespace(parent.manifest)
    return AppKey(parent.key.instance, namespace or parent.key.namespace, identity["name"])


class Search:
    def __init__(
        self,
        lab: CommandLab,
        sources: Sources,
        tree: Tree,
        request: Request,
        can_skip: Callable[[Inputs, AppSpec], bool] | None = None,
    ) -> None:
        """An app that it `can_skip` is listed, and not rendered."""
        self._lab, self._sources, self._request = lab, sources, request
        self._can_skip = can_skip or (lambda *_: False)
        self.tree, self.files = tree, Files(tree)
        can_tell = not (request.takes_all or lab.has_plugins)  # a plugin may take any folder
        self.inputs = Inputs(tree, self.files, sources.is_work_tree, can_tell)
        self._rendering = Rendering(lab, sources, self.inputs, tree)
        self._entries = entry_points.plain_files(tree)
        self._entries += [
            entry_points.of_bootstrap(each, self._rendering, self.files) for each in tree.bootstraps
        ]
        sources.guess_from(entry_points.specs_with_sources(self._entries))
        given = [each.manifest for each in tree.objects]
        given += [
            each.manifest for entry in self._entries if entry.is_rendered for each in entry.objects
        ]
        self._instances = entry_points.instances([*given, *request.applied])
        # What the search learns, and keeps when it starts over.
        self._clusters: dict[str, Cluster] = {}
        self._deferred: set[str] = set()  # entry points that an app has turned out to render
        self._separate: set[str] = set()  # folders and files that feed an Argo CD of their own
        self._rivals: dict[tuple[str, str], str] = {}  # for a file and a name, the other file
        self._generated: dict[str, Generated] = {}
        self._learn_clusters(
            [*request.applied, *(each.manifest for each in tree.elsewhere), *given]
        )
        self._clusters |= {each.name: each for each in request.config.clusters}

    def run(self) -> "Search":
        while True:
            self.inventory = Inventory()
            self._roots: dict[KindAndKey, str] = {}  # the entry point from which each descends
            self._specs: dict[KindAndKey, AppSpec] = {}
            try:
                self._search()
            except _StartOver:
                continue
            return self

    def render(self, keys: Iterable[AppKey]) -> None:
        """Renders those of the apps that were skipped."""
        skipped = self.inventory.unrendered
        specs = [skipped.pop(key) for key in sorted(skipped.keys() & keys)]
        self.inventory.apps |= {each.app.key: each for each in self._rendering.render(specs)}

    def _search(self) -> None:
        waiting, taken = list(self._entries), []
        while waiting:
            batch = self._topmost(waiting)
            taken += batch
            self.inventory.objects += [
                each.manifest for entry in batch if entry.is_rendered for each in entry.objects
            ]
            self._descend([pair for entry in batch for pair in self._roots_of(entry)])
            readers, done = self._readers(), {each.file for each in batch}
            waiting = self._uncovered([each for each in waiting if each.file not in done], readers)
        late = {each.file for each in taken if readers.get(each.file, {each.file}) != {each.file}}
        if late - self._deferred:
            self._deferred |= late
            raise _StartOver
        self.inventory.skipped = [e.problem for e in taken if e.problem and e.file not in readers]

    def _topmost(self, entries: list[EntryPoint]) -> list[EntryPoint]:
        """Return the entry points that no other renders or, in a cycle, the likeliest root."""
        reads = {
            entry.file: {
                name
                for each in entry.objects
                if application.is_argo(each.manifest, "Application")
                for name in self._files_read(each.manifest)
            }
            - {entry.file}
            for entry in entries
        }
        covered = set().union(*reads.values(), self._deferred)
        topmost = [each for each in entries if each.file not in covered]
        return topmost or [max(entries, key=lambda each: len(reads[each.file]))]

    def _files_read(self, app: Object) -> set[str]:
        own = [s for s in sources_of(app) if "path" in s and self._sources.is_work_tree(s)]
        charts = {join(folder_of(source), "Chart.yaml") for source in own}
        return charts | {name for source in own for name in self.files.manifest_files(source)}

    def _readers(self) -> dict[str, set[str]]:
        """Return for each file the entry points whose apps read it."""
        readers = defaultdict(set)
        for key, spec in self.inventory.specs.items():
            for name in self._files_read(spec.manifest):
                readers[name].add(self._roots["Application", key])
        return readers

    def _uncovered(
        self, entries: list[EntryPoint], readers: dict[str, set[str]]
    ) -> list[EntryPoint]:
        """Return those that no app renders. A file that one may pass over counts by content."""
        declared = [spec.declared for spec in self._specs.values() if spec.declared]
        lines = {(each.file, each.location().line) for each in declared}
        names = {(kind, key.name) for kind, key in self._specs}

        def is_found(each: Declared) -> bool:
            name = (each.manifest["kind"], each.manifest["metadata"]["name"])
            return name in names or (each.file, each.location().line) in lines

        def is_covered(entry: EntryPoint) -> bool:
            apps = (each for each in entry.objects if is_app_or_set(each.manifest))
            return entry.file in readers and (entry.is_rendered or all(map(is_found, apps)))

        return [each for each in entries if not is_covered(each)]

    def _roots_of(self, entry: EntryPoint) -> Iterator[tuple[AppSpec, str]]:
        folders = [each for each in self._separate if f"{entry.file}/".startswith(f"{each}/")]
        for each in (each for each in entry.objects if is_app_or_set(each.manifest)):
            metadata = each.manifest["metadata"]
            namespace = metadata.get("namespace") or self._instances[0].namespace
            instance = next(
                (own for own in self._instances if own.namespace == namespace), self._instances[0]
            )
            instance = replace(instance, folder=max(folders, key=len, default=""))
            yield (
                AppSpec(AppKey(instance, namespace, metadata["name"]), each.manifest, each),
                entry.file,
            )

    def _descend(self, new: list[tuple[AppSpec, str]]) -> None:
        """Renders apps and generates sets, and goes on with what they make."""
        waiting: list[AppSpec] = []
        while waiting := waiting + [
            self._with_cluster(s) for s, root in new if self._admit(s, root)
        ]:
            batch = nesting.next_batch(waiting, self._specs)
            taken = set(map(id, batch))
            waiting = [spec for spec in waiting if id(spec) not in taken]
            apps = {each.key: each for each in batch if each.manifest["kind"] == "Application"}
            skipped = {key: each for key, each in apps.items() if self._can_skip(self.inputs, each)}
            self.inventory.unrendered |= skipped
            rendered = self._rendering.render([apps[key] for key in apps if key not in skipped])
            self.inventory.apps |= {each.app.key: each for each in rendered}
            new = [
                (child, self._roots["Application", each.app.key])
                for each in rendered
                for child in self._children(each)
            ]
            new += [
                (app, self._roots["ApplicationSet", each.key])
                for each in batch
                if each.manifest["kind"] == "ApplicationSet"
                for app in self._generate(each)
            ]

    def _admit(self, spec: AppSpec, root: str) -> bool:
        """Return whether an app or a set is new."""
        key = (spec.manifest["kind"], spec.key)
        if key in self._specs:
            self._settle_name_clash(key, spec, root)
            return False
        nesting.refuse_too_deep(spec)
        if len(self._specs) >= MAX_APPS:
            raise LabError(f"There are more than {MAX_APPS} apps, the limit. Check them in parts.")
        self._specs[key], self._roots[key] = spec, root
        if rival := self._rivals.get((root, spec.key.name)):
            self.inventory.statements[key].append(name_clash(spec, rival))
        elif spec.key.instance.folder and not spec.depth:
            message = (
                f"The lab took {spec.key.instance.folder} for an Argo CD of its own, since "
                "its apps have namesakes."
            )
            self.inventory.statements[key].append(Note(None, message))
        return True

    def _settle_name_clash(self, key: KindAndKey, spec: AppSpec, root: str) -> None:
        """Takes namesakes for the apps of two Argo CDs or, where they cannot be, for a fault."""
        first, first_root = self._specs[key], self._roots[key]
        is_the_same = first.manifest.get("spec") == spec.manifest.get("spec")
        if is_the_same and not (first.depth and spec.depth):
            return  # its file is there twice, or it manages itself
        if root == first_root and not first.depth:
            if what_it_renders(first) != what_it_renders(spec):
                file = spec.declared.file if spec.declared else "the copy that it renders"
                reason = (
                    f"its first sync replaces it with {file}, which has other sources or another "
                    "destination. Make the two agree, or check that one in its place."
                )
                self.inventory.statements[key].append(NotJudged(None, reason, is_whole=True))
            return
        in_one_folder = posixpath.dirname(root) == posixpath.dirname(first_root)
        is_generated = bool(first.set or spec.set)
        if root != first_root and not (in_one_folder and (is_generated or is_the_same)):
            common = posixpath.commonpath([root.lstrip("/"), first_root.lstrip("/")])
            own = join(common, posixpath.relpath(root.lstrip("/"), common or ".").partition("/")[0])
            if in_one_folder and not (first.depth or spec.depth):
                self._rivals[root, spec.key.name] = first_root
            if own not in self._separate:
                self._separate.add(own)
                raise _StartOver
        if is_generated or not is_the_same:
            maker = f"the set {spec.set}" if spec.set else spec.parent.name if spec.parent else root
            self.inventory.statements[key].append(
                name_clash(first, f"{maker}, which was not checked")
            )

    def _with_cluster(self, spec: AppSpec) -> AppSpec:
        if spec.manifest["kind"] != "Application":
            return spec
        known = known_cluster(spec.manifest, self._clusters.values())
        if self._clusters and not known and spec.cluster != application.IN_CLUSTER:
            reason = (
                f"whether Argo CD has the cluster {spec.cluster}. The lab knows only "
                f"{', '.join(list(self._clusters)[:8])}; [[clusters]] in argocd-lab.toml adds one."
            )
            self.inventory.statements["Application", spec.key].append(NotJudged(None, reason))
        return replace(spec, known_cluster=known)

    def _children(self, parent: Rendered) -> Iterator[AppSpec]:
        manifests = parent.manifests or ()
        secrets = [each for each in manifests if is_cluster_secret(each)]
        if self._learn_clusters(self._unhidden(parent, each) for each in secrets):
            raise _StartOver
        for child in (
            each for each in manifests if is_app_or_set(each) and not shape_problem(each)
        ):
            key = child_key(parent.app, child)
            declared = locator.declaration(
                self.files, parent, ResourceKey.of(child, namespace=key.namespace)
            )
            yield AppSpec(
                key, without_tracking(child), declared, parent.app.key, parent.app.depth + 1
            )

    def _unhidden(self, parent: Rendered, secret: Object) -> Object:
        """Return a rendered cluster Secret with the data of its file, since Argo CD hides that."""
        declared: Declared | None = locator.declaration(self.files, parent, ResourceKey.of(secret))
        own = declared.manifest if declared else {}
        return {
            "kind": "Secret",
            "metadata": secret["metadata"],
            **{key: own.get(key) for key in ("data", "stringData")},
        }

    def _learn_clusters(self, objects: Iterable[Object]) -> bool:
        """Return whether one of the objects is a cluster that was not known."""
        before = len(self._clusters)
        for cluster in map(cluster_of_secret, filter(is_cluster_secret, objects)):
            if all(cluster.url != each.url for each in self._clusters.values()):
                self._clusters.setdefault(cluster.name, cluster)
        return len(self._clusters) > before

    def _generate(self, app_set: AppSpec) -> Iterator[AppSpec]:
        clusters = list(self._clusters.values())
        identity = json.dumps(
            [app_set.key.name, app_set.manifest.get("spec"), len(clusters)], sort_keys=True
        )
        if identity not in self._generated:
            self._generated[identity] = generation.generate(
                self._lab, self._sources, app_set, clusters, self._request.config.samples
            )
        generated = self.inventory.sets[app_set.key] = replace(
            self._generated[identity], spec=app_set
        )
        template = None
        if declared := app_set.declared:
            lines = {
                path[2:]: line
                for path, line in declared.lines.items()
                if path[:2] == ("spec", "template")
            }
            template = Declared(declared.manifest, declared.file, lines or declared.lines)
        for app in generated.apps:
            key = replace(app_set.key, name=app["metadata"]["name"])
            yield AppSpec(key, app, template, app_set.parent, app_set.depth + 1, app_set.key.name)
