"""Settings of an Application that have no effect."""

import re
from collections.abc import Iterator
from difflib import get_close_matches

from .._model import application
from .._model.findings import FieldPath, Finding, Stage, Statement
from .._model.fixes import Fix
from .._model.objects import Object, dig
from .._model.observed import Observed
from .._util import pointers
from . import sync_options


def without_effect(observed: Observed) -> Iterator[Statement]:
    spec = observed.app["spec"]
    if spec.get("sources") and dig(spec, "source", "repoURL"):
        message = "spec.source is ignored, because spec.sources is set too."
        yield no_effect(("spec", "source"), message, Fix.INTO_SOURCES)
    yield from _of_sync_policy(dig(spec, "syncPolicy", default={}), observed.version)
    for index, rule in enumerate(spec.get("ignoreDifferences") or []):
        yield from _of_ignore_rule(observed, index, rule)
    for index, source in enumerate(application.sources(spec)):
        yield from _of_source(application.source_field(spec, index), source)


def no_effect(field: FieldPath, message: str, fix: str) -> Finding:
    return Finding(Stage.OVERRIDE, None, message, fix, field)


def _of_sync_policy(policy: Object, version: str) -> Iterator[Statement]:
    options = policy.get("syncOptions") or []
    for index, option in enumerate(options):
        if unread := sync_options.why_unread(option, version, on_a_resource=False):
            finding = no_effect(("spec", "syncPolicy", "syncOptions", index), *unread)
            yield sync_options.as_statement(finding, version)
    if policy.get("managedNamespaceMetadata") and "CreateNamespace=true" not in options:
        yield no_effect(
            ("spec", "syncPolicy", "managedNamespaceMetadata"),
            "managedNamespaceMetadata is not applied without CreateNamespace=true.",
            Fix.ADD_SYNC_OPTION,
        )


def _of_source(field: FieldPath, source: Object) -> Iterator[Finding]:
    if dig(source, "helm", "values") and dig(source, "helm", "valuesObject") is not None:
        yield no_effect(
            (*field, "helm", "values"),
            "helm.values is discarded whole, because helm.valuesObject is set beside it.",
            Fix.INTO_VALUES_OBJECT,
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
        lacks_its_group = same_kind and not same_group
        fix = Fix.RULE_GROUP.format(same_kind[0].group) if lacks_its_group else Fix.RULE_TARGET
        yield no_effect(field, message, fix)
        return
    objects = [observed.live[key] for key in matched if key in observed.live]
    for pointer in rule.get("jsonPointers") or []:
        if advice := _fix_for_pointer(pointer, objects):
            message = f"{pointer} in {name} matches nothing."
            yield no_effect((*field, "jsonPointers"), message, advice)


def _fix_for_pointer(pointer: str, objects: list[Object]) -> str | None:
    if not pointer.startswith("/"):
        return Fix.JSON_POINTER
    if not objects or any(pointers.value_at(obj, pointer) is not None for obj in objects):
        return None
    # A field that only production's operators add is absent here, so only a near miss counts.
    parent, _, last = pointer.rpartition("/")
    siblings = pointers.value_at(objects[0], parent)
    close = get_close_matches(last, siblings, 1, 0.85) if isinstance(siblings, dict) else []
    return Fix.DID_YOU_MEAN.format(f"{parent}/{close[0]}") if close else None
