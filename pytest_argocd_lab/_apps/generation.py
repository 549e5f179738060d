"""The Applications of an ApplicationSet, as its real controller generates them.

The controller gets a copy of the set. Its apps are marked so that nothing syncs them, and have
names of the lab's. Their project and destination travel in annotations, since the controller
would refuse those that the lab does not have.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from copy import deepcopy
from dataclasses import replace
from difflib import get_close_matches

from .._backends.argocd_settings import OPEN_PROJECT
from .._client.cluster_secrets import cluster_secret
from .._client.command_lab import NAMESPACE, CommandLab
from .._client.set_controller import generated_apps, regenerate
from .._diagnose.application_settings import no_effect
from .._model import app_sets, application
from .._model.config import Cluster
from .._model.findings import Finding, Note, NotJudged, Stage, Statement
from .._model.messages import clean_message, why_unreadable
from .._model.objects import APPLICATION, APPLICATION_SET, Object, dig, manifest
from .._model.pipeline import AppSpec, Generated
from .._model.record import Part
from .._render.renderer import stored_fields
from .._repo.locator import field_in
from .._sources.git_generators import map_generators
from .._sources.rewrite import point_generators
from .._sources.serving import Sources
from .._util.kube import ApiError

_CARRIED = "argocd-lab/"  # the prefix of those annotations
_UNKNOWN_CLUSTER = re.compile(
    r"""no clusters with this name: (\S+)|cluster ["'](\S+)["'] (?:not found|has not been)"""
)
_FIXES = {
    "duplicate name": "Put a parameter into the template's name that differs for each app.",
    "metadata.name": "Give each app a name of lower-case letters, digits and '-'.",
    "template": "Correct the template, or give every element the parameter that it reads.",
}


def generate(
    lab: CommandLab,
    sources: Sources,
    app_set: AppSpec,
    clusters: Sequence[Cluster],
    samples: Mapping[str, list[Object]],
) -> Generated:
    lab.progress(f"generating the apps of {app_set.key.name}")
    spec = deepcopy(dig(app_set.manifest, "spec", default={}))
    try:
        spec, unknown = stored_fields(
            lab.connection,
            manifest("argoproj.io/v1alpha1", "ApplicationSet", app_set.key.name, spec=spec),
        )
    except ApiError as refusal:
        return Generated(app_set, statements=(Finding(Stage.MANIFEST, None, str(refusal), ""),))
    unknown += _unknown_in_template(lab, spec)
    statements: list[Statement] = [
        no_effect(
            field_in(path),
            f"Argo CD {lab.connection.version} has no field {path}, so it has no effect.",
            "Check its spelling and indentation.",
        )
        for path in unknown
    ]
    statements += [*_unknown_generators(spec), *_without_calls(spec, samples.get(app_set.key.name))]
    source_map = map_generators(spec, sources)
    for served in source_map.values():
        statements += [
            replace(s, field=("spec", "generators")) if isinstance(s, Finding) else s
            for s in served.statements
        ]
    if not spec["generators"] or any(served.url is None for served in source_map.values()):
        return Generated(
            app_set, statements=tuple(statements or [Note(None, "It has no generator.")])
        )
    point_generators(spec, source_map)
    apps, error = _run_controller(lab, app_set.key.name, spec, clusters)
    for (url, _, _), served in source_map.items():
        error = error.replace(served.url or url, url)
    faulty = {app["metadata"]["name"]: fault for app in apps if (fault := _unexpanded(app, spec))}
    sound = [app for app in apps if app["metadata"]["name"] not in faulty]
    statements += _about_error(error, spec)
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
            Note(None, "It generates no Application: nothing matches its generators.")
        )
        statements.append(NotJudged(None, "its template, from which no app was made"))
    return Generated(app_set, tuple(sound), tuple(statements))


def _unknown_in_template(lab: CommandLab, spec: Object) -> list[str]:
    """Return the fields of the template that no Application has, which the controller drops."""
    template = dig(spec, "template", "spec", default={})
    try:
        _, unknown = stored_fields(
            lab.connection,
            manifest("argoproj.io/v1alpha1", "Application", "template", spec=template),
        )
    except ApiError:  # a generator may complete it, and each app is checked by itself
        return []
    return [f"spec.template.{path}" for path in unknown]


def _unknown_generators(spec: Object) -> Iterator[Finding]:
    for entry in app_sets.generators(spec):
        for kind in sorted(entry.keys() - {*app_sets.GENERATORS, "selector"}):
            meant = get_close_matches(kind, [*app_sets.GENERATORS, "selector"], 1)
            fix = f"Did you mean {meant[0]}?" if meant else "Check its indentation."
            yield no_effect(
                ("spec", "generators"), f"Argo CD has no generator {kind}, and skips it.", fix
            )


def _without_calls(spec: Object, samples: list[Object] | None) -> Iterator[NotJudged]:
    """Replaces each generator that calls out with the samples, or else takes it out of the set."""
    for top in list(spec["generators"]):
        for entry in list(app_sets.generators({"generators": [top]})):
            for kind in entry.keys() & app_sets.CALLING_OUT:
                own = entry.pop(kind) or {}
                values = own.get("values") or {}
                prefixed = (
                    {"values": values}
                    if spec.get("goTemplate")
                    else {f"values.{k}": v for k, v in values.items()}
                )
                entry["list"] = {
                    "elements": [{**(prefixed if values else {}), **each} for each in samples or []]
                }
                entry["list"] |= {"template": own["template"]} if "template" in own else {}
                if samples:
                    yield NotJudged(
                        None, f"its {kind} generator was not called, and the lab took the samples"
                    )
                    continue
                reason = (
                    f"its {kind} generator calls out, which the lab never does. Give it "
                    "[samples] in argocd-lab.toml."
                )
                yield NotJudged(None, reason, is_whole=True)
                spec["generators"] = [each for each in spec["generators"] if each is not top]


def _run_controller(
    lab: CommandLab, name: str, spec: Object, clusters: Sequence[Cluster]
) -> tuple[list[Object], str]:
    """Return the set's apps as its own controller would create them, and its error."""
    kube, own_name = lab.connection.kube, lab.workspace.unique("set")
    prefix = f"{own_name}."
    lab.connection.start(Part.APPLICATION_SETS)
    with ExitStack() as cleanup:

        def register(cluster: Cluster) -> None:
            lab.has_had_clusters = True
            secret = kube.apply(cluster_secret(lab.workspace.unique("cluster"), NAMESPACE, cluster))
            cleanup.callback(kube.delete, "Secret", secret["metadata"]["name"], NAMESPACE)

        uses_clusters = any("clusters" in entry for entry in app_sets.generators(spec))
        is_patched = "destination" in spec.get("templatePatch", "")
        for cluster in clusters if uses_clusters or is_patched else ():
            register(cluster)
        kube.apply(
            manifest(
                "argoproj.io/v1alpha1",
                "ApplicationSet",
                own_name,
                NAMESPACE,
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
        kube.delete(APPLICATION_SET, own_name, NAMESPACE)
        for app in apps:
            kube.patch(
                APPLICATION, app["metadata"]["name"], NAMESPACE, {"metadata": {"finalizers": None}}
            )
            kube.delete(APPLICATION, app["metadata"]["name"], NAMESPACE)
    return [_restored(app, prefix, is_patched) for app in apps], error.replace(prefix, "").replace(
        own_name, name
    )


def _inert(spec: Object, prefix: str, keeps_destination: bool) -> Object:
    spec = deepcopy(spec)
    spec.pop("strategy", None)  # it decides when apps change, and not which there are
    for template in app_sets.templates(spec):
        is_main = template is spec["template"]
        metadata = template["metadata"] = template.get("metadata") or {}
        app = template["spec"] = template.get("spec") or {}
        destination = app["destination"] = app.get("destination") or {}
        carried = {"project": app.get("project")}
        if not keeps_destination:
            carried |= {key: destination.pop(key, None) for key in ("server", "name")}
            destination["server"] = application.IN_CLUSTER
        app["project"] = OPEN_PROJECT
        own = {_CARRIED + key: value for key, value in carried.items() if value}
        metadata["annotations"] = {
            **(metadata.get("annotations") or {}),
            **own,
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


def _unexpanded(app: Object, spec: Object) -> Finding | None:
    """Return a finding if a parameter is missing from the app.

    Helm values may hold {{ on purpose.
    """
    name, own = app["metadata"]["name"], app["spec"]
    plain = [own["project"], own["destination"]]
    for source in application.sources(own):
        plain += [source.get(key) for key in ("repoURL", "path", "chart", "targetRevision")]
        plain += [dig(source, "helm", key) for key in ("valueFiles", "releaseName")]
    left = re.search(r"\{\{.*?\}\}", json.dumps(plain)) or re.search("<no value>", json.dumps(own))
    if not left:
        return None
    message = f"In the app {name}, the template leaves {left[0]} where a parameter should stand."
    return Finding(
        Stage.GENERATION, None, message, _fix_for_parameter(left[0], spec), ("spec", "template")
    )


def _fix_for_parameter(text: str, spec: Object) -> str:
    if not spec.get("goTemplate") and re.search(r"\{\{-? *\.", text):
        return "Set goTemplate: true, or write the parameter without its dot."
    return "Check the parameter's name against those that the generator gives."


def _about_error(error: str, spec: Object) -> Iterator[Statement]:
    if not (message := clean_message(error)):
        return
    if reason := why_unreadable(message):
        yield NotJudged(None, reason, is_whole=True)
        return
    fix = next((fix for words, fix in _FIXES.items() if words in message), "")
    if re.search(r"\{\{|<no value>", message) and "Invalid value" in message:
        fix = _fix_for_parameter(message, spec)
    if 'Invalid value: ""' in message:
        message = "The template gives an app an empty name."
    yield Finding(Stage.GENERATION, None, message, fix, ("spec", "template"))
