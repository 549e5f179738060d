"""What went into a render and what came out, with no value in it."""

import hashlib
import json
import re
from typing import Any

from .._client.handle import Handle
from .._client.known_secrets import masker_for
from .._model import application
from .._model.errors import LabError
from .._model.messages import clean_message
from .._model.objects import Object, dig, qualified_kind
from .preview import rendered

RENDER_RECORD_FORMAT = 1


def render_record(handle: Handle) -> Object:
    app = handle.refresh()
    if not application.is_rendered(app):
        cause = " ".join(clean_message(entry["message"]) for entry in application.errors(app))
        raise LabError(
            f"{handle.name} has no render: {masker_for(handle.workspace, app).text(cause)}"
        )
    sources = application.sources(app["spec"])
    revisions = application.revisions(app["status"]["sync"])
    record = handle.connection.record
    tools = {
        name.lower(): record.tools[name]
        for name in ("Helm", "Kustomize", "Kubernetes")
        if name in record.tools
    }
    objects = rendered(handle)
    settings = [
        {k: v for k, v in s.items() if k not in ("repoURL", "targetRevision")} for s in sources
    ]
    return {
        "format": RENDER_RECORD_FORMAT,
        "sources": [_source(*pair) for pair in zip(sources, revisions, strict=True)],
        "tools": {"argocd": record.argocd_version, **tools},
        "resources": sorted(
            "/".join([qualified_kind(obj), obj["metadata"].get("namespace", ""), _name(obj)])
            for obj in objects
        ),
        # Argo CD hides Secret data, so a value that only a Secret gets shows in this one alone.
        "settings_digest": _digest(settings),
        "digest": _digest(objects),
    }


def _source(source: Object, revision: str) -> Object:
    lists = [
        *(dig(source, "helm", key, default=[]) for key in ("parameters", "fileParameters")),
        *(dig(source, "directory", "jsonnet", key, default=[]) for key in ("extVars", "tlas")),
    ]
    return {
        "repo": re.sub(r"(?<=://)[^/@]*@", "", source["repoURL"]),
        "revision": revision,
        "path": source.get("path"),
        "chart": source.get("chart"),
        "value_files": dig(source, "helm", "valueFiles", default=[]),
        "parameter_names": sorted(entry.get("name", "") for entries in lists for entry in entries),
    }


def _name(obj: Object) -> str:
    return str(obj["metadata"].get("name") or obj["metadata"].get("generateName", ""))


def _digest(data: Any) -> str:
    return "sha256:" + hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()
