"""Where a Helm value or a live field comes from. One real render by Argo CD gives the answer."""

import base64
import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .._lab.handle import Handle
from .._masking.explained_values import secret_parts, without
from .._masking.masker import Masker, key_path
from .._model import application
from .._model.errors import LabError
from .._model.objects import Object, dig
from .._util import documents, helm_keys, pointers, yaml_writer
from .._util.files import remove
from .._util.helm_keys import Key
from .helm_layers import SHADOW, Layer, Marking
from .preview import CopyPreview, Preview, rendered

EXPLANATION_FORMAT = 1
_FILE_NAME = "argocdLabFileName"
# The only template of the preview chart. It fails on purpose, and so hands the merged values back
# in Argo CD's error message: there is never a manifest that anything could sync.
_PROBE = """{{- $found := pick .Values %s }}
{{- fail (printf "argocd-lab<%%s>" ($found | toJson | b64enc)) }}
"""


def explain_value(
    new_preview: Callable[[], Preview],
    app: Object,
    text: str,
    masker: Masker,
    origin: str | None = None,
) -> Object:
    key = helm_keys.parse(text)
    answers = []
    for index in range(len(application.sources(app["spec"]))):
        with new_preview() as preview:
            if answer := _explain_source(preview, preview.sources[index], key, origin):
                answers.append({**answer, "source": index})
    if not answers:
        raise LabError(
            f"{app['metadata']['name']} has no Helm chart that the lab can read, so it has no "
            "values. Check the source's path and, for another repo, name it with --repo. For a "
            'live field, call app.explain("Kind/name", "/json/pointer").'
        )
    answer = next((one for one in answers if one["layers"]), answers[0])
    if len(answers) > 1:
        answer["notes"].append("The app has several charts. This is the first that has the key.")
    top_value, holders = answer.pop("top_value"), [answer, *answer["layers"]]
    with new_preview() as preview:
        _only_chart(preview, source := preview.sources[answer.pop("source")])
        secret = secret_parts(
            preview, source, key, top_value, [holder["value"] for holder in holders]
        )
    pointer = "".join("/" + str(step).replace("~", "~0").replace("/", "~1") for step in key)
    keys = key_path({key[0]: top_value}, pointer)
    for holder in holders:
        holder["value"] = masker.value(without(secret, holder["value"], key), keys)
    return {"format": EXPLANATION_FORMAT, "key": text, **answer}


def _only_chart(preview: Preview, source: Object) -> Path | None:
    """Leaves the preview this source and those that it refers to. Returns its chart's folder."""
    if source.get("chart"):
        preview.adopt_chart(source)
    chart = preview.inside(source, source["path"]) if "path" in source else None
    if not chart or not (chart / "Chart.yaml").is_file():
        return None
    preview.sources[:] = [source] + [
        {name: other[name] for name in ("repoURL", "targetRevision", "ref") if name in other}
        for other in preview.sources
        if other is not source and other.get("ref")
    ]
    return chart


def _explain_source(
    preview: Preview, source: Object, key: Key, origin: str | None
) -> Object | None:
    if not (chart := _only_chart(preview, source)):
        return None
    _expand_file_names(preview, source, chart)
    marking = Marking(preview, source, key, origin)
    marking.mark_all()
    layers, notes = marking.layers, marking.notes
    _install_probe(chart, [str(key[0]), SHADOW, *(f"{layer.marker}Read" for layer in layers)])
    merged = _merged_values(preview)

    value = helm_keys.look_up(merged, key)[1]
    marker = helm_keys.look_up(merged, (SHADOW, *key[1:]))[1]
    winner = next((layer for layer in layers if layer.marker == marker), None)
    notes += [_why_unread(layer) for layer in layers if f"{layer.marker}Read" not in merged]
    if dependency := _dependency_default(preview, source, key):
        layers.insert(0, dependency)
    if not winner and value is not None:  # no layer that the lab could mark has it
        winner = dependency or Layer(
            "valueFiles" if marking.notes[:1] and "remote" in notes[0] else "chart", value, None, ""
        )
        layers = layers if dependency else [winner, *layers]
    elif not winner and layers and marking.list_writers:
        winner = marking.list_writers[-1]
        layers.append(winner)
        notes.append("A parameter that sets one item of a list replaces the chart's whole list.")
    if isinstance(value, dict) and len(layers) > 1:
        notes.append(
            "Maps are merged: the winner is the last to add to it. Ask for one of its keys."
        )
    return {
        "value": value,
        "top_value": merged.get(str(key[0])),
        "winner": winner.source if winner else None,
        "winner_index": next((i for i, layer in enumerate(layers) if layer is winner), None),
        "layers": [
            {"source": layer.source, "value": layer.value, "file": layer.file} for layer in layers
        ],
        "notes": list(dict.fromkeys(notes)),
    }


def _expand_file_names(preview: Preview, source: Object, chart: Path) -> None:
    """Replace a name such as $ARGOCD_APP_NAME.yaml with the one that Argo CD makes of it.

    Argo CD fills in a parameter as it does a file's name, and the probe shows the result.
    """
    files = {
        path: documents.first_map(path.read_bytes(), path.name)
        for path in preview.override_files(source)
    }
    blocks = [helm for holder in (source, *files.values()) if (helm := dig(holder, "helm"))]
    refs = tuple(f"${other['ref']}/" for other in preview.sources if other.get("ref"))
    places: list[tuple[Any, Any]] = []
    for helm in blocks:
        places += [(entry, "path") for entry in dig(helm, "fileParameters", default=[])]
        places += [(helm["valueFiles"], n) for n in range(len(dig(helm, "valueFiles", default=[])))]

    def save() -> None:
        for path, content in files.items():
            path.write_text(yaml_writer.dump(content), encoding="utf-8")

    for holder, step in places:
        name = str(helm_keys.look_up(holder, (step,))[1])
        ref = next((ref for ref in refs if name.startswith(ref)), "")
        if "$" not in name.removeprefix(ref):
            continue
        asked = {"name": _FILE_NAME, "value": name.removeprefix(ref), "forceString": True}
        # The parameters of a .argocd-source file replace those of the app.
        for helm in [helm for helm in blocks if "parameters" in helm] or blocks[:1]:
            helm["parameters"] = [*dig(helm, "parameters", default=[]), asked]
        save()
        _install_probe(chart, [_FILE_NAME])
        holder[step] = ref + _merged_values(preview)[_FILE_NAME]
        save()


def _install_probe(chart: Path, names: list[str]) -> None:
    templates = chart / "templates"
    if templates.is_symlink():
        remove(templates, within=chart)
    for path in [*templates.rglob("*"), chart / "values.schema.json", chart / ".helmignore"]:
        # A subchart may use the helpers.
        if (path.is_file() or path.is_symlink()) and not path.name.startswith("_"):
            remove(path, within=chart)
    templates.mkdir(exist_ok=True)
    (templates / "probe.yaml").write_text(_PROBE % " ".join(map(json.dumps, names)))


def _merged_values(preview: Preview) -> Object:
    message = preview.render_error()
    if not (match := re.search(r"argocd-lab<([A-Za-z0-9+/=]*)>", message)):
        cause = preview.masked(message)
        raise LabError(f"The chart does not render, so no value is decided: {cause}")
    merged: Object = json.loads(base64.b64decode(match[1]))
    return merged


def _dependency_default(preview: Preview, source: Object, key: Key) -> Layer | None:
    name = f"{source['path']}/charts/{key[0]}/values.yaml"
    path = preview.inside(source, name)
    if not (path and path.is_file() and key[1:]):
        return None
    values: Object = next(iter(documents.parse(path.read_bytes(), name)), {})
    decides, value = helm_keys.look_up(values, key[1:])
    return Layer("chart", value, Path(name).as_posix(), "") if decides else None


def _why_unread(layer: Layer) -> str:
    if layer.source == "values":
        return (
            "Helm never gets `values`: valuesObject, or a .argocd-source file, discards it whole."
        )
    what = layer.file if layer.source in ("valueFiles", "sourceFile") else f"`{layer.source}`"
    return f"Helm never gets {what}: a .argocd-source file replaces that setting whole."


# The Application's settings that carry values. Those that choose files or names have to stay.
_OVERRIDES = {
    "helm": ("values", "valuesObject", "parameters"),
    "kustomize": ("images", "replicas", "patches", "commonLabels", "commonAnnotations"),
}


def explain_field(handle: Handle, resource: str, pointer: str, masker: Masker) -> Object:
    app = handle.refresh()
    entry = next(
        (e for e in application.resources(app) if application.label(e).lower() == resource.lower()),
        None,
    )
    live = handle.kube.live(entry) if entry else None
    if not live:
        known = (
            ", ".join(application.label(entry) for entry in application.resources(app)) or "none"
        )
        raise LabError(f"{handle.name} has no live {resource}. Its resources: {known}.")
    if not pointer.startswith("/"):
        raise LabError(f"{pointer!r} is not a JSON pointer. Write it like /spec/replicas.")
    if live["kind"] == "Secret" and not pointer.startswith(("/metadata/labels", "/type")):
        raise LabError("Argo CD hides the data of a Secret, so the lab cannot trace it.")

    def among(objects: list[Object]) -> Any:
        named = [obj for obj in objects if dig(obj, "metadata", "name") == live["metadata"]["name"]]
        return pointers.value_at(
            next((o for o in named if o["kind"] == live["kind"]), None), pointer
        )

    value = pointers.value_at(live, pointer)
    desired = among(rendered(handle))
    in_git = _without_overrides(handle, app)
    from_git = desired if in_git is None else among(in_git)
    layers = [("git", from_git)] if from_git is not None else []
    layers += [("application", desired)] if desired != from_git else []
    layers += [("cluster", value)] if not _is_within(desired, value) else []
    key = key_path(live, pointer)
    return {
        "format": EXPLANATION_FORMAT,
        "key": f"{application.label(live)} {pointer}",
        "value": masker.value(value, key),
        "winner": layers[-1][0] if layers else None,
        "winner_index": len(layers) - 1 if layers else None,
        "layers": [{"source": s, "value": masker.value(v, key), "file": None} for s, v in layers],
        "manager": pointers.manager(live, pointer),
        "notes": [],
    }


def _without_overrides(handle: Handle, app: Object) -> list[Object] | None:
    """Render the app without the settings of its Application.

    None if the Application overrides nothing.
    """
    settings = [(tool, name) for tool, names in _OVERRIDES.items() for name in names]
    if not any(
        dig(source, *path) for source in application.sources(app["spec"]) for path in settings
    ):
        return None
    with CopyPreview(handle.workspace, app) as preview:
        for source in preview.sources:
            for tool, name in settings:
                dig(source, tool, default={}).pop(name, None)
        try:
            return preview.manifests()
        except LabError:  # Git alone does not render, so it alone decides nothing
            return []


def _is_within(desired: Any, live: Any) -> bool:
    """Whether the live value holds all of the desired one.

    The API server adds defaults inside a map or a list, and that changes no declared value.
    """
    if desired is None or not isinstance(desired, dict | list):
        return bool(desired == live)
    return all(wanted is None for _, _, wanted in pointers.differences(live, desired))
