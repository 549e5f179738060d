"""The settings of the user's argocd-cm that bear on a sync."""

import json
import re
from collections import defaultdict
from pathlib import Path

from .._model.errors import LabError
from .._model.objects import Object, dig
from .._model.pipeline import Tree
from .._util import documents

# The rest of argocd-cm is about logins, URLs and programs that the lab does not have.
_DECIDING = re.compile(
    r"resource\.|application\.|helm\.|jsonnet\.|kustomize\.|installationID$|globalProjects$"
)
_SAFE_BUILD_OPTION = re.compile(r"--enable-helm(?!\S)|--(?:load[-_]restrictor|reorder)[ =]\w+")
_OWN_KUSTOMIZE = re.compile(r"kustomize\.(path|version)\.")


def read_argocd_cm(path: Path) -> tuple[dict[str, str], list[str]]:
    """Return the settings that the lab takes, and the keys of those that it leaves out."""
    objects = documents.manifests(documents.read(path), str(path))
    named = [obj for obj in objects if is_argocd_cm(obj)]
    if not named:
        raise LabError(
            f"{path} holds no ConfigMap named argocd-cm. "
            "`kubectl -n argocd get configmap argocd-cm -o yaml` writes yours."
        )
    data = dig(named[-1], "data", default={})
    if not isinstance(data, dict):
        raise LabError(f"In {path}, data must be a map. Check its indentation.")
    kept = deciding_settings(data)
    for key, value in kept.items():
        if not isinstance(value, str):
            raise LabError(
                f"In {path}, the value of {key} must be text. Put quotes around it, or | before it."
            )
    return kept, sorted(data.keys() - kept.keys())


def is_argocd_cm(obj: Object) -> bool:
    return obj.get("kind") == "ConfigMap" and dig(obj, "metadata", "name") == "argocd-cm"


def deciding_settings(data: Object) -> Object:
    """Keeps those that bear on a sync. A Kustomize at a path of production's becomes the lab's."""
    return {
        key: "kustomize" if _OWN_KUSTOMIZE.match(key) else "" if value is None else value
        for key, value in data.items()
        if _DECIDING.match(key)
    }


def found_in(tree: Tree) -> tuple[dict[str, str], list[str]]:
    """Return the settings of the repo's own argocd-cm, and what the user should know of that.

    A pull request can edit these, so no option is taken that would run a program of the repo's.
    """
    settings: dict[str, set[str]] = defaultdict(set)
    files = []
    for each in (each for each in tree.elsewhere if is_argocd_cm(each.manifest)):
        data = each.manifest.get("data")
        own = deciding_settings(data) if isinstance(data, dict) else {}
        files += [each.file] * bool(own)
        for key, value in own.items():
            settings[key].add(value if isinstance(value, str) else json.dumps(value))
    notices = [f"argocd-cm is the repo's own: {', '.join(dict.fromkeys(files))}"] * bool(files)
    if disputed := sorted(key for key, values in settings.items() if len(values) > 1):
        notices.append(
            f"those files disagree on {', '.join(disputed)}, so the lab left that out; "
            "--argocd-cm names one"
        )
    agreed = {key: values.pop() for key, values in settings.items() if len(values) == 1}
    for key in (key for key in agreed if key.startswith("kustomize.buildOptions")):
        safe = " ".join(_SAFE_BUILD_OPTION.findall(agreed[key]))
        if safe.split() != agreed[key].split():
            notices.append(f"of {key} the lab took only `{safe}`; --argocd-cm takes all of it")
        agreed[key] = safe
    return agreed, notices


def in_chart_values(values: Object) -> Object | None:
    """Return the argocd-cm that values for the argo-cd chart give."""
    for holder in (values, values.get("argo-cd"), values.get("argocd")):
        data = dig(holder, "configs", "cm") or dig(holder, "server", "config")
        if isinstance(data, dict) and deciding_settings(data):
            return {"kind": "ConfigMap", "metadata": {"name": "argocd-cm"}, "data": data}
    return None
