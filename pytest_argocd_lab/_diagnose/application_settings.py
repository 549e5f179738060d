"""Settings of an Application that have no effect."""

import json
from collections.abc import Iterator
from difflib import get_close_matches
from fnmatch import fnmatchcase

from .._model import application
from .._model.findings import FieldPath, Finding, Stage, Statement
from .._model.objects import Object, dig
from .._model.observed import Observed
from .._util import pointers
from . import sync_options


def without_effect(observed: Observed) -> Iterator[Statement]:
    spec = observed.app["spec"]
    if spec.get("sources") and dig(spec, "source", "repoURL"):
        message = "spec.source is ignored beside spec.sources."
        yield no_effect(("spec", "source"), message, "Move it into sources.")
    yield from _of_sync_policy(dig(spec, "syncPolicy", default={}), observed.version)
    for index, rule in enumerate(spec.get("ignoreDifferences") or []):
        yield from _of_ignore_rule(observed, index, rule)
    for index, source in enumerate(application.sources(spec)):
        yield from _of_source(observed, application.source_field(spec, index), source)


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
            "Add that sync option.",
        )


def _of_source(observed: Observed, field: FieldPath, source: Object) -> Iterator[Finding]:
    if dig(source, "helm", "values") and dig(source, "helm", "valuesObject") is not None:
        yield no_effect(
            (*field, "helm", "values"),
            "helm.values is discarded whole, because helm.valuesObject is set beside it.",
            "Move its keys into valuesObject, or remove valuesObject if it is empty.",
        )
    images = dig(source, "kustomize", "images", default=[]) if observed.manifests else []
    render = json.dumps(observed.manifests) if images else ""
    for index, image in enumerate(images):
        result = image.rpartition("=")[2].removesuffix(":*").lstrip("*")
        if "$" not in image and result not in render:
            yield no_effect(
                (*field, "kustomize", "images", index),
                f"The image override {image} changes nothing: no container gets that image.",
                "Before the = put the image's name as the manifests spell it.",
            )


def _of_ignore_rule(observed: Observed, index: int, rule: Object) -> Iterator[Finding]:
    name, field = f"ignoreDifferences[{index}]", ("spec", "ignoreDifferences", index)
    # A set's template gives all of its apps the same rules.
    keys = [*map(observed.key, application.resources(observed.app)), *observed.of_its_set]
    same_kind = [key for key in keys if fnmatchcase(key.kind, rule["kind"])]
    matched = [
        key
        for key in same_kind
        if fnmatchcase(key.group, rule.get("group", ""))
        and rule.get("name") in (None, "", key.name)
        and rule.get("namespace") in (None, "", key.namespace)
    ]
    if not matched:
        fix = "Correct its kind, name or namespace; they are those of the rendered resource."
        if same_kind and not any(fnmatchcase(k.group, rule.get("group", "")) for k in same_kind):
            fix = (
                f'Set `group: "{same_kind[0].group}"`. A rule without a group means the core group.'
            )
        message = f"The rule {name} for {rule['kind']} matches no resource of the app."
        yield no_effect(field, message, fix)
        return
    objects = [observed.live[key] for key in matched if key in observed.live]
    for pointer in rule.get("jsonPointers") or []:
        if advice := _fix_for_pointer(pointer, objects):
            message = f"{pointer} in {name} matches nothing."
            yield no_effect((*field, "jsonPointers"), message, advice)


def _fix_for_pointer(pointer: str, objects: list[Object]) -> str | None:
    if not pointer.startswith("/"):
        return "Write it like /spec/replicas."
    if not objects or any(pointers.value_at(obj, pointer) is not None for obj in objects):
        return None
    # A field that only production's operators add is absent here, so only a near miss counts.
    parent, _, last = pointer.rpartition("/")
    siblings = pointers.value_at(objects[0], parent)
    close = get_close_matches(last, siblings, 1, 0.85) if isinstance(siblings, dict) else []
    return f"Did you mean {parent}/{close[0]}?" if close else None
