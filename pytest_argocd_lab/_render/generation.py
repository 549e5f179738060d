"""The Applications of an ApplicationSet, and what is wrong with the set."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from copy import deepcopy
from dataclasses import dataclass, replace
from difflib import get_close_matches

from .._diagnose import generators
from .._diagnose.annotations import is_past_the_tables
from .._diagnose.application_settings import no_effect
from .._diagnose.generators import explained
from .._diagnose.lab_limits import UNCHECKED_FIELDS
from .._lab.command_lab import CommandLab
from .._lab.set_controller import generated_apps, regenerate
from .._masking.masker import MASK
from .._model import app_sets, application
from .._model.config import Cluster
from .._model.findings import Finding, Note, NotJudged, Stage, Statement, only
from .._model.fixes import Fix
from .._model.messages import clean_message, why_unreadable
from .._model.objects import APPLICATION, APPLICATION_SET, Object, dig, manifest
from .._model.patches import Patch
from .._model.pipeline import AppSpec, Generated
from .._model.policy_engines import computes_a_key, reads_annotation
from .._model.settings import Part
from .._repo.source_files import Files
from .._util.kube import ApiError
from .._util.pointers import leaves
from .._util.waiting import attempts
from .renderer import stored_fields
from .rendering import unknown_field
from .rewrite import point_generators, with_original_urls
from .sources import Sources, map_generators

# Having the real ApplicationSet controller generate a set's apps, so that nothing syncs them.
#
# The controller gets a copy of the set. Its apps are marked with skip-reconcile, and their names
# get a prefix. Their project and destination travel in annotations, since the controller would
# refuse those that the lab does not have yet. All of that is undone before anything is rendered.

_CARRIED = "argocd-lab/"  # the prefix of those annotations
_POLICY = "applicationsetcontroller.policy"
_UNKNOWN_CLUSTER = re.compile(
    r"""no clusters with this name: (\S+)|cluster ["'](\S+)["'] (?:not found|has not been)"""
)


@dataclass(frozen=True)
class SetOutcome:
    apps: list[Object]  # as the controller would create them
    error: str
    steps: dict[str, str]  # of a RollingSync, by app
    deletes_apps: bool


def run_controller(
    lab: CommandLab, name: str, spec: Object, clusters: Sequence[Cluster]
) -> SetOutcome:
    kube, home, own_name = (
        lab.connection.argocd_kube,
        lab.connection.namespace,
        lab.workspace.unique("set"),
    )
    prefix = f"{own_name}."
    lab.connection.start(Part.APPLICATION_SETS)
    with ExitStack() as cleanup:

        def register(cluster: Cluster) -> None:
            secret = lab.register(cluster, is_a_destination=False)
            cleanup.callback(kube.delete, "Secret", secret["metadata"]["name"], home)

        uses_clusters = any("clusters" in entry for entry in app_sets.generators(spec))
        is_patched = "destination" in spec.get("templatePatch", "")
        for cluster in clusters if uses_clusters or is_patched else ():
            register(cluster)
        kube.apply(
            manifest(
                "argoproj.io/v1alpha1",
                "ApplicationSet",
                own_name,
                home,
                spec=_inert(spec, prefix, is_patched),
            )
        )
        tried = set()
        regenerate(lab.connection, own_name, 180)  # by its end the controller knows the clusters
        while True:
            app_set = regenerate(lab.connection, own_name, 180)
            error = app_sets.error(app_set).get("message", "")
            unknown = _UNKNOWN_CLUSTER.search(error)
            if not unknown or unknown[0] in tried:
                break
            tried.add(unknown[0])
            register(Cluster(unknown[1] or unknown[2], unknown[2]))
            regenerate(lab.connection, own_name, 180)
        apps = [
            a
            for a in generated_apps(lab.connection, app_set)
            if "deletionTimestamp" not in a["metadata"]
        ]
        has_a_policy = (
            dig(spec, "syncPolicy", "applicationsSync") or _POLICY in lab.settings.argocd_params
        )
        deletes_apps = bool(error) or not has_a_policy or _deletes_a_stale_app(lab, app_set)
        kube.delete(APPLICATION_SET, own_name, home)
        for app in apps:
            kube.patch(
                APPLICATION, app["metadata"]["name"], home, {"metadata": {"finalizers": None}}
            )
            kube.delete(APPLICATION, app["metadata"]["name"], home)
    statuses = dig(app_set, "status", "applicationStatus", default=[])
    steps = {status["application"].removeprefix(prefix): status["step"] for status in statuses}
    error = error.replace(prefix, "").replace(own_name, name)
    return SetOutcome(
        [_restored(app, prefix, is_patched) for app in apps], error, steps, deletes_apps
    )


def _deletes_a_stale_app(lab: CommandLab, app_set: Object) -> bool:
    """Give the set an app that it does not generate, and see what its controller does."""
    kube, home, metadata = lab.connection.argocd_kube, lab.connection.namespace, app_set["metadata"]
    name = f"{metadata['name']}-stale"
    stale = manifest("argoproj.io/v1alpha1", "Application", name, home)
    stale["spec"] = {"project": "default", "destination": {}}
    owner = {key: app_set[key] for key in ("apiVersion", "kind")} | {"controller": True}
    stale["metadata"]["ownerReferences"] = [owner | {key: metadata[key] for key in ("name", "uid")}]
    stale["metadata"]["annotations"] = {application.SKIP_RECONCILE: "true"}
    kube.create(stale)
    has_seen_it = False
    for _ in attempts(30):
        listed = dig(
            regenerate(lab.connection, metadata["name"], 180), "status", "resources", default=[]
        )
        if not kube.get(APPLICATION, name, home):
            return True
        if has_seen_it:
            break
        has_seen_it = any(entry["name"] == name for entry in listed)
    kube.delete(APPLICATION, name, home)
    return not has_seen_it


def _inert(spec: Object, prefix: str, keeps_destination: bool) -> Object:
    spec = deepcopy(spec)
    dig(spec, "strategy", default={}).pop("deletionOrder", None)  # it would hold the copy back
    for template in app_sets.templates(spec):
        is_main = template is spec["template"]
        metadata = template["metadata"] = template.get("metadata") or {}
        app = template["spec"] = template.get("spec") or {}
        destination = app["destination"] = app.get("destination") or {}
        carried = {"project": app.get("project")}
        if not keeps_destination:
            carried |= {key: destination.pop(key, None) for key in ("server", "name")}
            destination["server"] = application.IN_CLUSTER
        app["project"] = "default"
        carrying = {_CARRIED + key: value for key, value in carried.items() if value}
        metadata["annotations"] = {
            **(metadata.get("annotations") or {}),
            **carrying,
            application.SKIP_RECONCILE: "true",
        }
        if is_main or metadata.get("name"):
            metadata["name"] = f"{prefix}{metadata.get('name') or ''}"
    return spec


def _restored(generated: Object, prefix: str, has_its_destination: bool) -> Object:
    metadata, spec = generated["metadata"], generated["spec"]
    annotations = metadata.get("annotations", {})
    annotations.pop(application.SKIP_RECONCILE, None)
    carried = {
        key.removeprefix(_CARRIED): annotations.pop(key)
        for key in list(annotations)
        if key.startswith(_CARRIED)
    }
    spec["project"] = carried.pop("project", "")
    if not has_its_destination:
        spec["destination"].pop("server", None)
        spec["destination"] |= {key: value for key, value in carried.items() if value}
    app = manifest(
        "argoproj.io/v1alpha1", "Application", metadata["name"].removeprefix(prefix), spec=spec
    )
    app["metadata"] |= {
        key: metadata[key] for key in ("labels", "annotations", "finalizers") if metadata.get(key)
    }
    return app


_FIXES = {"duplicate name": Fix.DISTINCT_NAMES, "metadata.name": Fix.VALID_NAMES}
_DOTTED, _UNDOTTED = (
    re.compile(r"(\{\{-? *)\."),
    re.compile(r"\{\{ *(?!end\b|else\b)\w[\w.]* *\}\}"),
)
_GIVEN_BY_GENERATORS = ("path", "name", "nameNormalized", "server", "metadata", "values")


def generate(
    sources: Sources,
    files: Files,
    app_set: AppSpec,
    clusters: Sequence[Cluster],
    samples: Mapping[str, list[Object]],
) -> Generated:
    lab = sources.lab
    lab.progress(f"generating the apps of {app_set.key.name}")
    spec = deepcopy(dig(app_set.manifest, "spec", default={}))
    misspelt = list(_unknown_generators(spec, str(lab.connection.version)))
    try:
        spec, unknown = stored_fields(
            lab.connection,
            manifest("argoproj.io/v1alpha1", "ApplicationSet", app_set.key.name, spec=spec),
        )
    except ApiError as refusal:
        return Generated(app_set, statements=(Finding(Stage.MANIFEST, None, str(refusal), ""),))
    # A misspelt generator has a better finding.
    unknown = [
        path for path in unknown if not (misspelt and re.search(r"generators\[\d+\]\.\w+$", path))
    ]
    unknown += _unknown_in_generator_templates(lab, spec)
    statements = [unknown_field(path, str(lab.connection.version)) for path in unknown]
    statements += [*misspelt, *_without_calls(spec, samples.get(app_set.key.name))]
    statements += () if lab.connection.record.has_schemas else [UNCHECKED_FIELDS]
    source_map = map_generators(spec, sources)
    for served in source_map.values():
        statements += [
            _of_a_generator(s) if isinstance(s, Finding) else s for s in served.statements
        ]
    if not spec["generators"] or any(served.url is None for served in source_map.values()):
        return Generated(
            app_set,
            statements=tuple(statements or [Note(None, "The ApplicationSet has no generator.")]),
        )
    point_generators(spec, source_map)
    with sources.serving():
        outcome = run_controller(lab, app_set.key.name, spec, clusters)
    apps, error = outcome.apps, with_original_urls(outcome.error, source_map)
    if key := _masked_annotation_read(spec, apps, clusters):
        reason = (
            f"its apps, which need the cluster annotation {key}. The snapshot leaves that value "
            "out. Run `argocd-lab snapshot` again in this repo, or give the value in [[clusters]] "
            "of argocd-lab.toml."
        )
        return Generated(app_set, statements=(*statements, NotJudged(None, reason, is_whole=True)))
    unresolved = [served.if_unresolved for served in source_map.values() if served.if_unresolved]
    if unresolved and re.search(r"nable to resolve|hecking out", error):
        statements += map(_of_a_generator, only(Finding, unresolved))
        return Generated(app_set, statements=tuple(statements))
    parameter = lab.settings.argocd_params.get(generators.PROGRESSIVE_SYNCS)
    is_applied = lab.connection.record.has_schemas
    statements += generators.about_strategy(spec, parameter if is_applied else None, outcome.steps)
    faulty = {app["metadata"]["name"]: fault for app in apps if (fault := _unexpanded(app, spec))}
    sound = [app for app in apps if app["metadata"]["name"] not in faulty]
    written = app_set.manifest["spec"]
    has_new_globs = lab.settings.argocd_params.get(generators.NEW_GLOBBING, "").lower() == "true"
    for statement in _emptied_by_helm(app_set, files, error) or _about_error(error, written):
        if isinstance(statement, Finding) and statement.fix == Fix.DISTINCT_NAMES:
            names = [] if has_new_globs else files.below(".")
            cause = generators.about_deeper_file(written, names, sources.is_work_tree)
            statements.append(replace(statement, cause=cause))
        else:
            statements.append(statement)
    lacks_clusters = not clusters and any("clusters" in e for e in app_sets.generators(spec))
    if lacks_clusters:  # a cluster's labels and annotations may be the missing parameters
        reason = (
            "its apps for your clusters, of which the lab knows none. List them as "
            "[[clusters]] in argocd-lab.toml."
        )
        statements.append(NotJudged(None, reason, is_whole=bool(faulty) or not sound))
    elif apps or error:
        statements += faulty.values()
    else:
        statements.append(
            Note(
                None, "The ApplicationSet generates no Application: nothing matches its generators."
            )
        )
        statements.append(NotJudged(None, "its template, from which no app was made"))
    return Generated(app_set, tuple(sound), tuple(statements), outcome.deletes_apps)


def _of_a_generator(finding: Finding) -> Finding:
    return replace(finding, field=("spec", "generators"), patches=())


def _masked_annotation_read(
    spec: Object, apps: Sequence[Object], clusters: Sequence[Cluster]
) -> str | None:
    """Return a key whose value a snapshot has masked, and which a set names or has copied."""
    if not any("clusters" in generator for generator in app_sets.generators(spec)):
        return None
    masked = sorted({k for c in clusters for k, value in c.annotations.items() if MASK in value})
    text = "\n".join(str(part) for path, value in leaves(spec) for part in (path[-1], value))
    named = (key for key in masked if reads_annotation(text, key) or computes_a_key(text))
    is_copied = masked and MASK in json.dumps(apps) and MASK not in text
    return next(named, masked[0] if is_copied else None)


def _unknown_in_generator_templates(lab: CommandLab, spec: Object) -> Iterator[str]:
    """Yield the fields of the generators' own templates that no Application has."""
    for template in app_sets.templates(spec)[1:]:
        app_spec = dig(template, "spec", default={})
        trial = {"project": "", "destination": {}, **app_spec} if isinstance(app_spec, dict) else {}
        with suppress(ApiError):  # the set's template may complete it, and each app is checked
            app = manifest("argoproj.io/v1alpha1", "Application", "template", spec=trial)
            yield from (f"template.{path}" for path in stored_fields(lab.connection, app)[1])


def _unknown_generators(spec: Object, version: str) -> Iterator[Finding]:
    """Yield a finding for each generator that Argo CD does not have.

    On a version that is newer than the lab's list, only the schema tells.
    """
    for entry in () if is_past_the_tables(version) else app_sets.generators(spec):
        for kind in sorted(entry.keys() - {*app_sets.GENERATORS, "selector"}):
            meant = get_close_matches(kind, [*app_sets.GENERATORS, "selector"], 1)
            fix = Fix.DID_YOU_MEAN.format(meant[0]) if meant else Fix.SPELLING
            yield no_effect(
                ("spec", "generators"), f"Argo CD has no generator {kind}, and skips it.", fix
            )


def _without_calls(spec: Object, samples: list[Object] | None) -> Iterator[NotJudged]:
    """Replaces each generator that calls out with the samples, or else takes it out of the set."""
    for top in list(spec["generators"]):
        for entry in list(app_sets.generators({"generators": [top]})):
            for kind in entry.keys() & app_sets.CALLING_OUT:
                calling = entry.pop(kind) or {}
                values = calling.get("values") or {}
                prefixed = (
                    {"values": values}
                    if spec.get("goTemplate")
                    else {f"values.{k}": v for k, v in values.items()}
                )
                entry["list"] = {
                    "elements": [
                        {**(prefixed if values else {}), **sample} for sample in samples or []
                    ]
                }
                entry["list"] |= {"template": calling["template"]} if "template" in calling else {}
                if samples:
                    yield NotJudged(
                        None,
                        f"its {kind} generator was not called, and the lab used your "
                        "[samples] instead",
                    )
                    continue
                reason = (
                    f"its {kind} generator calls out to an external service, which the lab never "
                    "does. Give it [samples] in argocd-lab.toml."
                )
                yield NotJudged(None, reason, is_whole=True)
                spec["generators"] = [
                    generator for generator in spec["generators"] if generator is not top
                ]


def _unexpanded(app: Object, spec: Object) -> Finding | None:
    """Return a finding if a parameter is missing from the app.

    Helm values may hold {{ on purpose.
    """
    name, app_spec = app["metadata"]["name"], app["spec"]
    plain = [app_spec["project"], app_spec["destination"]]
    for source in application.sources(app_spec):
        plain += [source.get(key) for key in ("repoURL", "path", "chart", "targetRevision")]
        plain += [dig(source, "helm", key) for key in ("valueFiles", "releaseName")]
    left = re.search(r"\{\{.*?\}\}", json.dumps(plain)) or re.search(
        "<no value>", json.dumps(app_spec)
    )
    if not left:
        return None
    message = (
        f"In the app {name}, the template leaves {left[0]} where a parameter's value should be."
    )
    return _about_parameter(message, spec)


def _about_parameter(message: str, spec: Object) -> Finding:
    finding = Finding(Stage.GENERATION, None, message, Fix.PARAMETER_NAME, ("spec", "template"))
    if spec.get("goTemplate") or not _DOTTED.search(message):
        return finding
    finding = replace(finding, cause="Only with goTemplate does a parameter start with a dot.")
    texts = [(path, str(text)) for path, text in leaves(spec["template"], ("spec", "template"))]
    if not any(_UNDOTTED.search(text) for _, text in texts):
        return replace(finding, fix=Fix.GO_TEMPLATE, patches=(Patch(("spec", "goTemplate"), True),))
    undotted = (
        Patch(path, _DOTTED.sub(r"\1", text).replace("path.path", "path"))
        for path, text in texts
        if _DOTTED.search(text)
    )
    return replace(finding, fix=Fix.NO_DOT, patches=tuple(undotted))


def _about_error(error: str, spec: Object) -> Iterator[Statement]:
    if not (message := clean_message(error)):
        return
    if reason := why_unreadable(message):
        yield NotJudged(None, reason, is_whole=True)
        return
    fix = next((fix for words, fix in _FIXES.items() if words in message), "")
    if fix and re.search(r"\{\{|<no value>", message):
        yield _about_parameter(message, spec)
        return
    if 'Invalid value: ""' in message:
        message = "The template gives an app an empty name."
    finding = Finding(Stage.GENERATION, None, message, fix, ("spec", "template"))
    yield finding if fix else explained(finding, spec)


def _emptied_by_helm(app_set: AppSpec, files: Files, error: str) -> list[Statement]:
    """Return the finding for a failing set whose file has a parameter that its manifest lacks."""
    text = files.text(app_set.declared.file) if app_set.declared and error else ""
    generators, manifest = (
        json.dumps(dig(app_set.manifest, "spec", key)) for key in ("generators", "template")
    )
    for written in re.finditer(r"(?<!`)\{\{-? *\.([a-z]\w*)[\w.]* *-?\}\}(?!`)", text):
        is_a_parameter = written[1] in generators or written[1] in _GIVEN_BY_GENERATORS
        if is_a_parameter and written[0] not in manifest and "{{" not in manifest:
            message = (
                f"Helm has replaced {written[0]} with nothing, so the ApplicationSet never sees "
                f"that parameter. Its controller says: {clean_message(error)}"
            )
            fix = Fix.ESCAPE_FOR_HELM.format(written[0])
            return [Finding(Stage.GENERATION, None, message, fix, ("spec", "template"))]
    return []
