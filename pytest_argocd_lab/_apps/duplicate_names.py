"""Two Applications of one name."""

from .._model import application
from .._model.findings import Finding, Stage
from .._model.pipeline import AppSpec
from .._repo.repository import address
from .._repo.source_files import folder_of


def what_it_renders(app: AppSpec) -> object:
    spec = application.without_empties(app.manifest.get("spec") or {})
    sources = [
        {**each, "repoURL": address(str(each.get("repoURL"))), "path": folder_of(each)}
        for each in application.sources(spec)
    ]
    return sources, app.cluster, spec.get("generators"), spec.get("template")


def name_clash(app: AppSpec, other: str) -> Finding:
    message = f"Another Application of this name comes from {other}. Argo CD can hold only one."
    fix = (
        "Rename one or, if they are alternatives, leave one out with `exclude` in argocd-lab.toml."
    )
    field = ("metadata", "name")
    location = app.declared.location(field) if app.declared else None
    return Finding(Stage.GENERATION, None, message, fix, field, location)
