"""Comparing the apps and sets of two sides, resource by resource."""

import json
import re
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial

from .._diagnose import losses
from .._diagnose.deletion import DeletionRules
from .._lab.command_lab import CommandLab
from .._masking.inline_values import SecretInputs
from .._masking.known_secrets import secrets_of
from .._masking.masker import Masker, secrets_in
from .._model import application
from .._model.errors import LabError
from .._model.findings import Finding, Note, NotJudged, Statement, is_an_obstacle, only
from .._model.keys import AppKey, ResourceKey, argo_key
from .._model.objects import Object, is_secret
from .._model.pipeline import AppSpec, Inventory, KindAndKey, Rendered
from .._model.request import Request
from .._model.results import AppChange, Change, Comparison, ResourceChange
from .._production.assumed_crds import scopes
from .._render.file_notes import located_and_masked
from .._render.renderer import side_by_side
from .._render.rewrite import with_original_urls
from .._repo.source_files import SUFFIXES, folder_of
from .further_renders import ResourcesOfBothSides, render_further, without_random
from .side import Render, Resources, Side, by_key, changes, differ, normalized

_COMMENT = re.compile(r"\{\{-?\s*/\*.*?\*/\s*-?\}\}|^[ \t]*#[^\n{]*$", re.DOTALL | re.MULTILINE)
_OF_A_CHART = re.compile(
    r"(^|/)(templates/|crds/|\.argocd-source|(values|Chart)\.(yaml|lock)$)|\.tgz$"
)


def inputs_have_changed(old: Rendered, before: Side, new: Rendered, after: Side) -> bool:
    if application.sources_of(old.app.manifest) != application.sources_of(new.app.manifest):
        return True
    names = _read_among(_files(old, before), old, before) | _read_among(
        _files(new, after), new, after
    )
    return any(_meaning(before, name) != _meaning(after, name) for name in names)


def _files(rendered: Rendered, side: Side) -> set[str]:
    manifest = rendered.app.manifest
    if (known := side.inputs.of(manifest).files) is not None:
        return set(known)
    names: set[str] = set()
    for source in application.sources_of(manifest):
        names.update(side.files.below(folder_of(source)) if "path" in source else ())
        names.update(path for _, path in application.value_files(manifest["spec"], source))
    return names


def _read_among(names: set[str], rendered: Rendered, side: Side) -> set[str]:
    """Leave out what lies in a chart's folder for other apps and for people."""
    spec, sources = rendered.app.manifest["spec"], application.sources_of(rendered.app.manifest)
    are_charts = all(side.files.tool(source) == "helm" for source in sources if source.get("path"))
    if not are_charts or any(".Files" in side.files.text(name) for name in names):
        return {name for name in names if not name.endswith(".md")}
    named = {path for source in sources for _, path in application.value_files(spec, source)}
    has_others = re.search(
        r"fileParameters|[*$?]", " ".join([*named, *map(_helm_options, sources)])
    )
    return {name for name in names if has_others or name in named or _OF_A_CHART.search(name)}


def _helm_options(source: Object) -> str:
    return " ".join(source.get("helm") or ())


def _meaning(side: Side, name: str) -> object:
    if name not in side.files:
        return None
    is_data = name.endswith(SUFFIXES) and "templates/" not in name
    if is_data and (objects := side.files.objects(name)):
        return [declared.manifest for declared in objects]
    return _COMMENT.sub("", side.files.text(name)).split() or side.files.content(name).strip()


def below_a_change(old: Inventory, new: Inventory) -> set[AppKey]:
    """Return the apps whose own Application differs, or that of a parent, or their set."""
    old_apps, new_apps = old.specs, new.specs
    old_sets, new_sets = (
        {key: rendered.spec for key, rendered in side.sets.items()} for side in (old, new)
    )

    @cache
    def is_below(key: AppKey) -> bool:
        spec = new_apps.get(key) or old_apps[key]
        set_key = replace(key, name=spec.set or "")
        return (
            _definitions_differ(old_apps.get(key), new_apps.get(key))
            or _definitions_differ(old_sets.get(set_key), new_sets.get(set_key))
            or bool(spec.parent and is_below(spec.parent))
        )

    return set(filter(is_below, old_apps | new_apps))


def _definitions_differ(old: AppSpec | None, new: AppSpec | None) -> bool:
    if old and new and old.manifest is new.manifest:  # an unchanged file is parsed only once
        return False
    return differ(_as_resource(old), _as_resource(new))


def compare_sides(before: Side, after: Side, lab: CommandLab, request: Request) -> Comparison:
    comparer = _Comparer(lab, before, after, request)
    depths = {
        key: rendered.app.depth for key, rendered in sorted({**before.apps, **after.apps}.items())
    }
    apps: list[AppChange] = []
    for depth in sorted(set(depths.values()), reverse=True):  # children first, for their secrets
        keys = [key for key in depths if depths[key] == depth]
        tell = partial(lab.progress, "comparing")
        apps += side_by_side(comparer.app, keys, lambda key: key.name, tell)
    apps += map(comparer.unchanged, after.inventory.unrendered.values())
    apps.sort(key=lambda item: item.key)
    sets = map(comparer.app_set, sorted(before.sets.keys() | after.sets.keys()))
    return Comparison(
        lab.connection.record, before.tree.title, tuple(apps), tuple(sets), after.skipped
    )


class _Comparer:
    def __init__(self, lab: CommandLab, before: Side, after: Side, request: Request) -> None:
        self._lab, self._before, self._after = lab, before, after
        self._logins = request.sources.as_secrets
        self._is_namespaced = scopes(lab, [before.inventory, after.inventory])
        self._takers = cache(self._find_takers)
        self._rules = DeletionRules(str(lab.connection.version), lab.settings.argocd_cm)
        # A parent or a set may hold the value that its child puts into a Secret.
        self._secrets_below: dict[KindAndKey, list[Object]] = defaultdict(list)
        self._passing_up = threading.Lock()
        self._shown_inline = below_a_change(before.inventory, after.inventory)
        self._secret_inputs = SecretInputs(
            [before.traceable, after.traceable], self._shown_inline.__contains__
        )
        comparable = [
            key
            for key in {*before.apps, *after.apps}
            if not (self._obstacles_of(key) or self._has_one_render(key))
        ]
        self._renders = render_further(before, after, comparable, self._resources, lab.progress)

    def app(self, key: AppKey) -> AppChange:
        old, new = self._before.apps.get(key), self._after.apps.get(key)
        present = [rendered for rendered in (old, new) if rendered]
        specs = (old.app if old else None, new.app if new else None)
        statements = self._obstacles_of(key)
        before: Resources = {}
        after: Resources = {}
        if isinstance(renders := self._renders.get(key), LabError):
            statements = [NotJudged(None, f"a further render failed: {renders}", is_whole=True)]
        elif renders:
            before, after, statements = self._without_random(old, new, renders)
        is_compared = not any(map(is_an_obstacle, statements))
        if is_compared and old:
            statements += self._losses(old, new, before, after)
        statements += self._after.not_judged(key)
        below = self._secrets_below["Application", key]
        secrets = [*filter(is_secret, [*before.values(), *after.values()]), *below]
        inline = self._secret_inputs.of("Application", key)
        for spec in filter(None, specs):
            self._pass_up(secrets, spec)
        before, after = _as_resource(specs[0]) | before, _as_resource(specs[1]) | after
        resources: tuple[ResourceChange, ...] = ()
        if statements or differ(before, after):
            apps = [rendered.submitted or rendered.app.manifest for rendered in present]
            also = [*self._logins, *below, *before.values(), *after.values()]
            served = [source for rendered in present for source in rendered.source_map.values()]
            known, suspected = secrets_of(self._lab.workspace, apps, also, served)
            masker = inline.masker(known, suspected)
            resources = tuple(changes(before, after, masker, inline))
            side = self._after if new else self._before
            statements = located_and_masked(statements, side.files, present[-1], masker)
        result = self._result(*specs, resources, statements, is_compared)
        return replace(result, cluster=Masker().text(present[-1].app.cluster))

    def unchanged(self, spec: AppSpec) -> AppChange:
        result = self._result(spec, spec, (), (), is_compared=True)
        return replace(result, cluster=Masker().text(spec.cluster))

    def app_set(self, key: AppKey) -> AppChange:
        old, new = (
            side.sets[key].spec if key in side.sets else None
            for side in (self._before, self._after)
        )
        before, after = _as_resource(old), _as_resource(new)
        below = self._secrets_below["ApplicationSet", key]
        inline = self._secret_inputs.of("ApplicationSet", key)
        known = secrets_in([*self._logins, *below, *before.values(), *after.values()])
        masker = inline.masker(known)
        statements = [masker.statement(s) for s in self._obstacles("ApplicationSet", old, new)]
        resources = tuple(changes(before, after, masker, inline))
        return self._result(old, new, resources, statements, is_compared=not statements)

    def _has_one_render(self, key: AppKey) -> bool:
        """Whether both sides give an app the same inputs, and no output can show its values."""
        old, new = self._before.apps.get(key), self._after.apps.get(key)
        return bool(old and new and old.number == new.number and key not in self._shown_inline)

    def _pass_up(self, secrets: list[Object], spec: AppSpec) -> None:
        owners: list[KindAndKey] = [("Application", spec.parent)] if spec.parent else []
        if spec.set:
            owners.append(("ApplicationSet", replace(spec.key, name=spec.set)))
        with self._passing_up:
            for owner in owners:
                self._secrets_below[owner].extend(secrets)

    def _obstacles_of(self, key: AppKey) -> list[Statement]:
        sides = (self._before.apps, self._after.apps)
        old, new = (apps[key].app if key in apps else None for apps in sides)
        return self._obstacles("Application", old, new)

    def _obstacles(self, kind: str, old: AppSpec | None, new: AppSpec | None) -> list[Statement]:
        """Return what keeps an app or a set from being compared."""
        spec = new or old
        assert spec
        earlier = self._before.obstacles(kind, spec)
        return self._after.obstacles(kind, spec) or [
            NotJudged(None, f"at {self._before.tree.title}: {_text(statement)}", is_whole=True)
            for statement in earlier
        ]

    def _result(
        self,
        old: AppSpec | None,
        new: AppSpec | None,
        resources: tuple[ResourceChange, ...],
        statements: Sequence[Statement],
        is_compared: bool,
    ) -> AppChange:
        spec = new or old
        assert spec
        change: Change | None = Change.UNCHANGED if is_compared else None
        if old and new:
            change = Change.MODIFIED if resources else change
        elif (self._before if new else self._after).may_hide(spec):
            resources = ()
        else:
            change = Change.ADDED if new else Change.REMOVED
        return AppChange(
            key=spec.key,
            change=change,
            is_compared=is_compared,
            parent=spec.parent,
            set=spec.set,
            location=spec.declared.location() if spec.declared else None,
            resources=resources,
            findings=only(Finding, statements),
            not_judged=only(NotJudged, statements),
            notes=only(Note, statements),
        )

    def _without_random(
        self, old: Rendered | None, new: Rendered | None, renders: ResourcesOfBothSides
    ) -> tuple[Resources, Resources, list[Statement]]:
        """Return the resources of both sides, and notes on what is new on each render."""
        before, after, again = renders.before, renders.after, renders.again
        if not (old and new and again):
            return before, after, []
        before, after, random = without_random((before, again[0]), (after, again[1]))
        notes: list[Statement] = [
            Note(
                key,
                f"This resource is new on each render at {', '.join(fields)}, which counts as no "
                "change.",
            )
            for key, fields in random.items()
        ]
        if random and inputs_have_changed(old, self._before, new, self._after):
            is_whole = not differ(before, after)
            reason = "whether the change reaches {}, which is new on each render"
            notes = [
                NotJudged(key, reason.format(", ".join(fields)), is_whole)
                for key, fields in random.items()
            ]
        return before, after, notes

    def _resources(self, rendered: Rendered | None, render: Render | None = None) -> Resources:
        if not (rendered and rendered.submitted):
            return {}
        text = json.dumps(render(rendered) if render else rendered.manifests or ())
        text = with_original_urls(text, rendered.source_map)  # a render may quote its URL
        namespace = application.destination_namespace(rendered.app.manifest)
        return by_key(json.loads(text), namespace, self._is_namespaced)

    def _losses(
        self, old: Rendered, new: Rendered | None, before: Resources, after: Resources
    ) -> Iterator[Statement]:
        rules, cluster = self._rules, old.app.cluster
        if new and new.app.cluster != cluster:
            message = (
                "The app moves to another cluster. Its resources stay on the old one, unmanaged."
            )
            yield Note(None, message)
        elif new and differ(before, after):
            takers = self._takers(cluster) if before.keys() - after else {}
            for loss in rules.data_losses(new.app.manifest, before, after, takers):
                yield losses.about_loss(loss, new.app.manifest)
        elif new:
            return
        elif reason := rules.why_app_stays(old.app, self._before.inventory, self._after.inventory):
            yield losses.about_staying_app(old.app.key.name, reason)
        else:
            newcomers = [r for key, r in self._after.apps.items() if key not in self._before.apps]
            lost = list(rules.lost_with_app(old.app.manifest, before))
            yield losses.about_deleted_app(old, newcomers, lost)

    def _find_takers(self, cluster: str) -> dict[ResourceKey, str]:
        apps = (r for r in self._after.apps.values() if r.app.cluster == cluster)
        return {
            key: rendered.app.key.name for rendered in apps for key in self._resources(rendered)
        }


def _as_resource(spec: AppSpec | None) -> Resources:
    """Return the Application or the set itself, as one more of its resources."""
    if not spec:
        return {}
    metadata = spec.manifest["metadata"]
    kept = ("name", "labels", "annotations", "finalizers")
    obj: Object = {key: spec.manifest.get(key) for key in ("apiVersion", "kind", "spec")}
    obj["metadata"] = {key: metadata[key] for key in kept if key in metadata}
    return {argo_key(obj["kind"], spec.key.name, spec.key.namespace): normalized(obj)}


def _text(statement: Statement) -> str:
    return statement.reason if isinstance(statement, NotJudged) else statement.message
