"""Settings of an Application that have no effect."""

import re
from collections.abc import Iterator
from dataclasses import replace
from difflib import get_close_matches

from .._model import application
from .._model.findings import Finding, Stage, Statement
from .._model.fixes import Fix
from .._model.objects import Object, dig
from .._model.observed import Observed
from .._model.patches import SYNC_OPTIONS, FieldPath, Patch, path_text, value_at, with_sync_option
from .._util import pointers
from . import annotations


def without_effect(observed: Observed) -> Iterator[Statement]:
    spec = observed.app["spec"]
    if spec.get("sources") and dig(spec, "source", "repoURL"):
        message = "spec.source is ignored, because spec.sources is set too."
        yield no_effect(("spec", "source"), message, Fix.INTO_SOURCES)
    yield from _of_sync_options(application.sync_options(observed.app), observed.version)
    yield from _of_namespace_metadata(observed)
    for index, rule in enumerate(spec.get("ignoreDifferences") or []):
        yield from _of_ignore_rule(observed, index, rule)
    for index, source in enumerate(application.sources(spec)):
        if dig(source, "helm", "values") and dig(source, "helm", "valuesObject") is not None:
            yield no_effect(
                (*application.source_field(spec, index), "helm", "values"),
                "helm.values is discarded whole, because helm.valuesObject is set beside it.",
                Fix.INTO_VALUES_OBJECT,
            )


def no_effect(field: FieldPath, message: str, fix: str, *patches: Patch) -> Finding:
    return Finding(Stage.OVERRIDE, None, message, fix, field, patches=patches)


def _of_sync_options(options: list[str], version: str) -> Iterator[Statement]:
    for index, option in enumerate(options):
        if unread := annotations.why_option_is_unread(option, version, on_a_resource=False):
            finding = no_effect((*SYNC_OPTIONS, index), unread.message, unread.fix)
            if unread.instead is not None:
                edited = [*options[:index], *unread.instead, *options[index + 1 :]]
                finding = replace(finding, patches=(Patch(SYNC_OPTIONS, edited),))
            yield annotations.as_statement(finding, version)


def _of_namespace_metadata(observed: Observed) -> Iterator[Finding]:
    app, field = observed.app, ("spec", "syncPolicy", "managedNamespaceMetadata")
    if not (wanted := value_at(app, field)):
        return
    if "CreateNamespace=true" not in application.sync_options(app):
        message = "managedNamespaceMetadata is not applied without CreateNamespace=true."
        patch = with_sync_option(app, "CreateNamespace=true")
        yield no_effect(field, message, Fix.ADD_SYNC_OPTION, patch)
    elif observed.namespace and application.phase(app) == "Succeeded":
        live, label = observed.namespace["metadata"], application.label(observed.namespace)
        lost = [path for path, value in pointers.leaves(wanted) if value_at(live, path) != value]
        key = observed.key(observed.namespace)
        is_rendered = observed.manifest(key) is not None
        writer = f"The app's manifest of {label}" if is_rendered else f"Another writer of {label}"
        if lost:
            message = (
                f"{writer} overwrites managedNamespaceMetadata: after the sync, the namespace "
                f"lacks {', '.join(map(path_text, lost[:5]))} as that sets it."
            )
            moving = [Patch(("metadata", *path), value_at(wanted, path), key) for path in lost]
            yield no_effect(
                (*field, *lost[0]), message, Fix.INTO_NAMESPACE, *(moving if is_rendered else ())
            )


def has_a_glob(rule: Object) -> bool:
    """Whether only Argo CD can tell which resources a rule of ignoreDifferences selects."""
    words = (str(rule.get(key) or "") for key in ("group", "kind"))
    return any(word != "*" and re.search(r"[*?\[{\\]", word) for word in words)


def _of_ignore_rule(observed: Observed, index: int, rule: Object) -> Iterator[Finding]:
    name, field = f"ignoreDifferences[{index}]", ("spec", "ignoreDifferences", index)
    message = f"The rule {name} for {rule['kind']} matches no resource of the app."
    if has_a_glob(rule):
        if observed.glob_rules.get(index) is False and not observed.of_its_set:
            yield no_effect(field, message, Fix.RULE_TARGET)
        return
    # A set's template gives all of its apps the same rules.
    keys = [*map(observed.key, application.resources(observed.app)), *observed.of_its_set]
    same_kind = [key for key in keys if rule["kind"] in ("*", key.kind)]
    same_group = [key for key in same_kind if rule.get("group", "") in ("*", key.group)]
    matched = [
        key
        for key in same_group
        if rule.get("name") in (None, "", key.name)
        and rule.get("namespace") in (None, "", key.namespace)
    ]
    if not matched:
        if same_kind and not same_group:
            patch = Patch((*field, "group"), same_kind[0].group)
            yield no_effect(field, message, Fix.RULE_GROUP.format(patch.value), patch)
        else:
            yield no_effect(field, message, Fix.RULE_TARGET)
        return
    objects = [observed.live[key] for key in matched if key in observed.live]
    for number, pointer in enumerate(rule.get("jsonPointers") or []):
        path, message = (*field, "jsonPointers", number), f"{pointer} in {name} matches nothing."
        if not pointer.startswith("/"):
            yield no_effect(path, message, Fix.JSON_POINTER)
        elif meant := _pointer_meant(pointer, objects):
            if "*" in pointers.steps(meant):
                yield no_effect(path, f"{message} A JSON pointer has no wildcard.", Fix.JQ_PATH)
            else:
                yield no_effect(path, message, Fix.DID_YOU_MEAN.format(meant), Patch(path, meant))


def _pointer_meant(pointer: str, objects: list[Object]) -> str | None:
    if not objects or any(pointers.value_at(obj, pointer) is not None for obj in objects):
        return None
    if respelt := next(filter(None, (_respelt(pointer, obj) for obj in objects)), None):
        return respelt
    # A field that only production's operators add is absent here, so only a near miss counts.
    parent, _, last = pointer.rpartition("/")
    siblings = pointers.value_at(objects[0], parent)
    close = get_close_matches(last, siblings, 1, 0.85) if isinstance(siblings, dict) else []
    return f"{parent}/{close[0]}" if close else None


def _respelt(pointer: str, obj: Object) -> str | None:
    """Return another spelling for a pointer that the object's shape keeps from ever matching.

    A list's entry needs its index as a step of its own, and a / inside a key is written ~1.
    """
    done, rest, is_respelt = "", pointer.split("/")[1:], False
    while rest:
        value, step = pointers.value_at(obj, done), rest.pop(0)
        bracketed = re.fullmatch(r"(.+)\[(\d+|\*?)\]", step)
        if rest and done.endswith(("/metadata/annotations", "/metadata/labels")):
            return f"{done}/{'~1'.join([step, *rest])}"
        if bracketed and isinstance(pointers.child(value, bracketed[1]), list):
            step, rest, is_respelt = bracketed[1], [bracketed[2] or "*", *rest], True
        elif isinstance(value, list) and not re.fullmatch(r"-?\d+", step):
            named = (str(n) for n, entry in enumerate(value) if dig(entry, "name") == step)
            if not (step := next(named, step if step == "*" else "")):
                return None
            is_respelt = True
        done += f"/{step}"
    return done if is_respelt else None
