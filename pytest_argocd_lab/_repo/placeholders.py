"""Files that look like a form which people copy and fill in. This only ever adds advice."""

import json
import re

from .._model import application
from .._model.fixes import Fix
from .._model.names import is_object_name
from .._model.objects import Object, dig

_IN_A_FIELD = re.compile(
    r"(?<![A-Za-z])(?!HEAD\b)[A-Z]{3,}|__\w+__|[%@]\w+[%@]|\$(?!ARGOCD_|values)\w|<[\w -]+>"
    r"|(?i:(change|replace|fill)[-_]?(me|this|in)|placeholder|\b(your|my)[-_]|\bx{3,}\b|\btodo\b)"
)
_IN_A_PATH = re.compile(r"templ|tmpl|skel|scaffold|boilerplate|sample|example", re.IGNORECASE)


def is_a_form(file: str, app: Object | None = None) -> bool:
    """Whether the file's path suggests that, or its Application or set does."""
    if not app:
        return bool(_IN_A_PATH.search(file))
    spec = dig(app, "spec", "template", "spec") or app.get("spec")
    fields = [dig(spec, "project"), *dig(spec, "destination", default={}).values()]
    if application.is_argo(app, "Application"):
        keys = ("repoURL", "path", "targetRevision")
        fields += [source.get(key) for source in application.sources_of(app) for key in keys]
    name = dig(app, "metadata", "name")
    texts = (text for text in (name, *fields) if isinstance(text, str) and "{{" not in text)
    return is_a_form(file) or not is_object_name(name) or any(map(_IN_A_FIELD.search, texts))


def with_advice(text: str, file: str) -> str:
    """Return a fix or a reason, followed by how to leave the file out."""
    return f"{text} {Fix.EXCLUDE.format(json.dumps(file, ensure_ascii=False))}".strip()
