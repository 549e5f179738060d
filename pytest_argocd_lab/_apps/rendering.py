"""From Applications to their manifests, through the lab's copies of their sources."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from .._client.command_lab import CommandLab
from .._diagnose import annotations
from .._diagnose.application_settings import no_effect
from .._diagnose.fixes import with_fix, with_unquoted_fields
from .._model import application
from .._model.findings import Finding, NotJudged, Stage, Statement
from .._model.keys import argo_key
from .._model.messages import clean_message, why_unreadable
from .._model.objects import Object
from .._model.pipeline import AppSpec, Rendered, SourceMap, Tree
from .._render import renderer
from .._repo import locator
from .._repo.render_inputs import Inputs
from .._sources.rewrite import rewrite
from .._sources.serving import Sources, sources_of
from .._util.kube import ApiError

# The repo-server walks the whole repo for each render. So in a large one, apps whose inputs are
# known are rendered in groups, each from a repo that holds only those.
_FILES_IN_A_PART = 250


class Rendering:
    """Renders the apps of one tree, and each Application only once."""

    def __init__(self, lab: CommandLab, sources: Sources, inputs: Inputs, tree: Tree) -> None:
        self._lab, self._sources, self._inputs = lab, sources, inputs
        self._is_large = len(tree.files) > _FILES_IN_A_PART
        self._done: dict[str, Rendered] = {}

    def render(self, apps: list[AppSpec]) -> list[Rendered]:
        if new := [app for app in apps if _identity(app) not in self._done]:
            self._render_all(list(self._parts(new)))
            # So that no finding can come of a file that a part lacks.
            failed = [e for e in new if self._is_in_a_part(e) and self._done[_identity(e)].error]
            self._render_all([(self._sources, failed)] if failed else [])
        return [replace(self._done[_identity(app)], app=app) for app in apps]

    def render_folder(self, folder: str) -> list[Object]:
        """Return the manifests of one of the tree's charts or overlays, or raises an ApiError."""
        spec = {
            "project": "default",
            "source": self._sources.of_this_tree(folder),
            "destination": {"server": application.IN_CLUSTER, "namespace": "argocd"},
        }
        name = re.sub(r"[^a-z0-9]+", "-", folder.lower().rpartition("/")[2])[:50].strip("-")
        return renderer.render(
            self._lab.connection, {"metadata": {"name": name or "root"}, "spec": spec}
        )[0]

    def _is_in_a_part(self, app: AppSpec) -> bool:
        return self._is_large and self._inputs.of(app.manifest).is_readable

    def _parts(self, apps: list[AppSpec]) -> Iterator[tuple[Sources, list[AppSpec]]]:
        if others := [app for app in apps if not self._is_in_a_part(app)]:
            yield self._sources, others
        parts: list[tuple[set[str], list[AppSpec]]] = []
        for app in filter(self._is_in_a_part, apps):
            own = self._inputs.of(app.manifest).files or frozenset()
            if not parts or len(parts[-1][0] | own) > max(_FILES_IN_A_PART, 2 * len(own)):
                parts.append((set(), []))
            parts[-1][0].update(own)
            parts[-1][1].append(app)
        for files, members in parts:
            yield self._sources.part(files | self._inputs.of_every_app), members

    def _render_all(self, parts: list[tuple[Sources, list[AppSpec]]]) -> None:
        if not (count := sum(len(apps) for _, apps in parts)):
            return
        self._lab.progress(phase := f"rendering {count} app{'s' * (count > 1)}")
        jobs = []
        for sources, apps in parts:
            source_map = sources.map(s for app in apps for s in sources_of(app.manifest))
            jobs += [(sources, app, source_map) for app in apps]
        for each in renderer.side_by_side(
            lambda job: _render(self._lab, *job),
            jobs,
            name=lambda job: job[1].key.name,
            tell=partial(self._lab.progress, phase),
        ):
            is_deterministic = self._inputs.is_deterministic(each.app.manifest)
            self._done[_identity(each.app)] = replace(each, is_deterministic=is_deterministic)


def _identity(app: AppSpec) -> str:
    return json.dumps([app.manifest, bool(app.parent and not app.set)], sort_keys=True)


def _render(lab: CommandLab, sources: Sources, app: AppSpec, whole_map: SourceMap) -> Rendered:
    keys = list(map(application.source_key, sources_of(app.manifest)))
    source_map = {key: whole_map[key] for key in keys if key in whole_map}
    statements: list[Statement] = []
    rewritten, rewrites = rewrite(app.manifest, source_map)
    try:
        rewritten["spec"], unknown = renderer.stored_fields(lab.connection, rewritten)
    except ApiError as error:
        if error.status not in (400, 422, 500):
            raise
        refusal = with_unquoted_fields(
            with_fix(Stage.MANIFEST, argo_key("Application", app.key.name), str(error)),
            app.manifest,
        )
        return Rendered(app, source_map, None, statements=(refusal,))
    for path in unknown:
        message = f"Argo CD {lab.connection.version} has no field {path}, so it has no effect."
        statements.append(
            no_effect(locator.field_in(path), message, "Check its spelling and indentation.")
        )
    if app.set or not app.parent:  # otherwise it is one of its parent's resources
        statements += annotations.of_object(app.manifest, None, str(lab.connection.version))
    for index, key in enumerate(keys):
        place = application.source_field(app.manifest["spec"], index)
        for each in source_map[key].statements if key in source_map else ():
            statements.append(
                replace(each, field=(*place, *each.field)) if isinstance(each, Finding) else each
            )
    if any(served.url is None for served in source_map.values()):
        return Rendered(app, source_map, None, statements=tuple(statements))
    rendered = Rendered(app, source_map, rewritten, tuple(rewrites), tuple(statements))
    try:
        manifests, stored_spec = renderer.render(lab.connection, rewritten)
    except ApiError as error:
        if not error.status:
            raise
        message = clean_message(str(error))
        if "no cached repository" in message:
            message = sources.dependency_error(sources_of(app.manifest))
        if reason := why_unreadable(message):
            unreadable = NotJudged(None, reason, is_whole=True)
            return Rendered(app, source_map, None, statements=(*statements, unreadable))
        # No statement: a CRD that a sync brings may be all that it lacks.
        return replace(rendered, error=clean_message(str(error)))
    return replace(rendered, manifests=tuple(manifests), stored_spec=stored_spec)
