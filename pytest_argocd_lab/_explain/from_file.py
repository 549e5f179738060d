"""`argocd-lab explain`: a Helm value of the user's own Application. It never syncs."""

from .._client.connection import Connection
from .._client.known_secrets import masker_for
from .._client.workspace import Workspace
from .._model import application
from .._model.errors import LabError
from .._model.findings import Finding, Note, Statement
from .._model.objects import Object
from .._model.pipeline import Declared, Tree
from .._model.settings import Settings
from .._render.renderer import stored_fields
from .._repo.application_shapes import applications_among
from .._repo.repository import Repository
from .._sources.rewrite import rewrite, with_dry_source
from .._sources.serving import SourceOptions, Sources, sources_of
from .._state import lifetime
from .._util.kube import ApiError
from .._util.masking import Masker, secrets_in
from .helm_value import explain_value


def choose_app(tree: Tree, origin: str, name: str | None) -> Declared:
    apps = applications_among([each.manifest for each in tree.objects], origin)
    names = [app["metadata"]["name"] for app in apps]
    if name not in names and (name or len(apps) > 1):
        problem = f"holds no Application {name}" if name else "holds several Applications"
        raise LabError(f"{origin} {problem}. Name one with --app: {', '.join(names)}.")
    chosen = apps[names.index(name) if name else 0]
    return next(each for each in tree.objects if each.manifest is chosen)


def explain(
    declared: Declared,
    key: str,
    repository: Repository,
    tree: Tree,
    options: SourceOptions,
    settings: Settings,
) -> Object:
    with lifetime.temporary(settings) as folder:
        workspace = Workspace(Connection(folder), repository.root)
        sources = Sources(workspace, repository, tree, options)
        sources.guess_from([with_dry_source(declared.manifest)["spec"]])
        # The preview pulls a chart from this machine, which cannot reach a server inside kind.
        is_local = settings.backend == "embedded"
        source_map = sources.map(
            s for s in sources_of(declared.manifest) if is_local or application.is_git(s)
        )
        remarks = [_text(each) for served in source_map.values() for each in served.statements]
        if any(served.url is None for served in source_map.values()):
            raise LabError(Masker().text(" ".join(remarks)))
        app, _ = rewrite(declared.manifest, source_map)
        try:
            app["spec"], unknown = stored_fields(workspace.connection, app)
        except ApiError as error:
            raise LabError(Masker(secrets_in(app)).text(str(error))) from None
        masker = masker_for(workspace, app)
        answer = explain_value(workspace, app, key, masker, declared.file)
        answer["notes"] += [f"Argo CD has no field {path}, and drops it." for path in unknown]
        answer["notes"] += map(masker.text, remarks)
        return answer


def _text(statement: Statement) -> str:
    if isinstance(statement, Finding):
        return f"{statement.message} {statement.fix}"
    return statement.message if isinstance(statement, Note) else f"Not judged: {statement.reason}"
