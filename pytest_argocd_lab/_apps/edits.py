"""What a change edits of each app and set, as far as files and renders show. In doubt, it does."""

import json
import posixpath
import re
from collections.abc import Iterator
from functools import cached_property

from .._diagnose.existing_findings import Edit
from .._model import app_sets, pods
from .._model.application import is_app_or_set, is_argo, sources, sources_of, value_files
from .._model.keys import AppKey, ResourceKey
from .._model.objects import Object, dig
from .._model.pipeline import AppSpec, Rendered, Skipped
from .._repo.known_clusters import is_cluster_secret
from .._repo.source_files import folder_of, is_within
from .affected_apps import changed_files
from .finding_apps import FoundApps

_MAY_MAKE_APPS = re.compile(r"kind\W+Application|repoURL")


class Edits:
    def __init__(self, before: FoundApps, after: FoundApps, settings_files: list[str]) -> None:
        self._before, self._after, self._settings_files = before, after, settings_files
        self._changed = changed_files(before.tree, after.tree)

    def of_app(self, key: AppKey) -> Edit | None:
        old, new = self._before.inventory.apps[key], self._after.inventory.apps[key]
        is_the_same_app = _text(old.app) == _text(new.app)
        has_new_files = self._reads_a_change(self._before, old.app) or self._reads_a_change(
            self._after, new.app
        )
        if old.manifests is None or new.manifests is None:
            is_a_parent = self._may_make_apps(new.app)
            is_edited = has_new_files or (is_a_parent and self._has_unread_change)
            return Edit() if is_edited or not is_the_same_app else None
        if is_the_same_app and not has_new_files:
            return None
        edit = _edit_between(old, new)
        return edit if edit.resources or not is_the_same_app else None

    def of_set(self, key: AppKey) -> Edit | None:
        old, new = (found.inventory.sets[key].spec for found in (self._before, self._after))
        starts = tuple(self._starts_of(new.manifest))
        has_new_files = any(
            name.startswith(starts) for name in filter(_may_be_rendered, self._changed)
        )
        return Edit() if _text(old) != _text(new) or has_new_files else None

    def may_hide_one(self, skipped: Skipped) -> bool:
        """Whether the change may be in a file that the lab could not read, or in its apps."""
        return skipped.location.file in self._changed or self._has_unread_change

    def _reads_a_change(self, found: FoundApps, app: AppSpec) -> bool:
        files = found.inputs.files_read(app.manifest)
        if files is not None:
            return not self._changed.isdisjoint(files | found.inputs.of_every_app)
        folders = [folder_of(own) for own in sources_of(app.manifest) if own.get("path")]
        if not all(map(found.files.below, folders)):  # so it has read nothing yet
            return False
        if found.inventory.apps[app.key].manifests is not None:  # the renders will tell
            return bool(self._changed)
        is_in_a_folder = any(is_within(name, own) for name in self._changed for own in folders)
        return is_in_a_folder or self._has_unread_change

    def _may_make_apps(self, app: AppSpec) -> bool:
        """A remote chart can make apps that read this repo only if its values say where that is."""
        files = self._after.inputs.files_read(app.manifest) or ()
        texts = [str([dig(own, "helm") for own in sources_of(app.manifest)])]
        return any(map(_MAY_MAKE_APPS.search, [*texts, *map(self._after.files.text, files)]))

    def _starts_of(self, app_set: Object) -> Iterator[str]:
        """Yield how the name of each file begins that a set or one of its apps may read."""
        spec = dig(app_set, "spec", default={})
        yield from (generated := list(_generator_starts(spec)))
        for template in app_sets.templates(spec):
            own = dig(template, "spec", default={})
            yield from self._after.inputs.files_read({"spec": own}) or ()
            for source in sources(own):
                paths = [source.get("path"), *(path for _, path in value_files(own, source))]
                starts = (_start_of(path) for path in paths if path)
                yield from (start for start in starts if start or not generated)

    @cached_property
    def _has_unread_change(self) -> bool:
        """Whether a file has changed that only an app which the lab did not find could read."""
        read: set[str] = set()
        for found in (self._before, self._after):
            for app in found.inventory.specs.values():
                read |= found.inputs.files_read(app.manifest) or set()
            declared = (*found.tree.objects, *found.tree.elsewhere)
            read |= {one.file for one in declared if _is_for_argo_cd(one.manifest)}
            for generated in found.inventory.sets.values():
                starts = _generator_starts(
                    dig(generated.spec.manifest, "spec", default={}), "files"
                )
                read |= {
                    name for start in starts for name in found.files.starting_with(start) if start
                }
            places = (app.declared for app in found.inventory.specs.values())
            read |= {place.file for place in places if place}
        return any(
            _may_be_rendered(name) and not any(is_within(name, own) for own in self._settings_files)
            for name in self._changed - read
        )


def _edit_between(old: Rendered, new: Rendered) -> Edit:
    def by_name(rendered: Rendered) -> dict[tuple[str, str], list[Object]]:
        found: dict[tuple[str, str], list[Object]] = {}
        for obj in rendered.manifests or ():
            key = ResourceKey.of(obj)
            found.setdefault((key.qualified_kind, key.name), []).append(obj)
        return found

    before, after = by_name(old), by_name(new)
    edited = {
        name
        for name in before.keys() | after.keys()
        # Argo CD hides a Secret's data, so that may have changed.
        if name[0] == "Secret" or json.dumps(before.get(name)) != json.dumps(after.get(name))
    }
    users = {
        name
        for name, objects in after.items()
        if any(reference[:2] in edited for reference in pods.references(objects))
    }
    return Edit(edited | users, before.keys() - after.keys())


def _generator_starts(spec: Object, *keys: str) -> Iterator[str]:
    for generator in app_sets.git_generators(spec):
        for key in keys or ("files", "directories"):
            yield from (_start_of(dig(entry, "path")) for entry in generator.get(key) or ())


def _start_of(pattern: object) -> str:
    """Return a path up to its first wildcard or parameter."""
    return re.split(r"[*?\[{]", str(pattern))[0].removeprefix("./").lstrip("/").removesuffix(".")


def _text(app: AppSpec) -> str:
    return json.dumps(app.manifest, sort_keys=True)


def _is_for_argo_cd(obj: Object) -> bool:
    return is_app_or_set(obj) or is_argo(obj, "AppProject") or is_cluster_secret(obj)


def _may_be_rendered(name: str) -> bool:
    """A README, CODEOWNERS, a test and .github are not."""
    is_for_people = posixpath.splitext(name)[1] in ("", ".md", ".py", ".rego", ".toml")
    return not (is_for_people or name.startswith(".git"))
