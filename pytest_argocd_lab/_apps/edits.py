"""What a change edits of each app and set, as far as files and renders show. In doubt, it does."""

import json
import posixpath
import re
from functools import cached_property

from .._diagnose.existing_findings import Edit
from .._model import pods
from .._model.application import is_app_or_set, is_argo
from .._model.keys import AppKey, ResourceKey
from .._model.objects import Object
from .._model.pipeline import AppSpec, Rendered, Skipped
from .._repo.known_clusters import is_cluster_secret
from .._repo.source_files import is_within
from .affected_apps import changed_files
from .finding_apps import FoundApps

_MAY_MAKE_APPS = re.compile(r"kind\W+Application")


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
            is_a_parent = self._after.inputs.may_mention(new.app.manifest, _MAY_MAKE_APPS)
            is_edited = has_new_files or (is_a_parent and self._has_unread_change)
            return Edit() if is_edited or not is_the_same_app else None
        if is_the_same_app and not has_new_files:
            return None
        edit = _edit_between(old, new)
        return edit if edit.resources or not is_the_same_app else None

    def of_set(self, key: AppKey) -> Edit | None:
        old, new = (found.inventory.sets[key].spec for found in (self._before, self._after))
        return Edit() if _text(old) != _text(new) or self._has_unread_change else None

    def may_hide_one(self, skipped: Skipped) -> bool:
        """Whether the change may be in a file that the lab could not read, or in its apps."""
        return skipped.location.file in self._changed or self._has_unread_change

    def _reads_a_change(self, found: FoundApps, app: AppSpec) -> bool:
        files = found.inputs.files_read(app.manifest)
        if files is None:
            return bool(self._changed)
        return not self._changed.isdisjoint(files | found.inputs.of_every_app)

    @cached_property
    def _has_unread_change(self) -> bool:
        """Whether a file has changed that only an app which the lab did not find could read."""
        read: set[str] = set()
        for found in (self._before, self._after):
            for app in found.inventory.specs.values():
                read |= found.inputs.files_read(app.manifest) or set()
            declared = (*found.tree.objects, *found.tree.elsewhere)
            read |= {one.file for one in declared if _is_for_argo_cd(one.manifest)}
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


def _text(app: AppSpec) -> str:
    return json.dumps(app.manifest, sort_keys=True)


def _is_for_argo_cd(obj: Object) -> bool:
    return is_app_or_set(obj) or is_argo(obj, "AppProject") or is_cluster_secret(obj)


def _may_be_rendered(name: str) -> bool:
    """A README, CODEOWNERS and .github are not."""
    return not name.startswith(".") and posixpath.splitext(name)[1] not in ("", ".md")
