"""The slips that learners often make, each with its fix."""

import posixpath
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from .._git.isolated import IsolatedGit
from .._model import application
from .._model.errors import LabError
from .._model.objects import Object, dig
from .app_state import needs_attention
from .evidence import StepFailed
from .work import Work


def fix_for(app: Object, work: Work) -> str | None:
    """Return the fix for the first slip that is found. Causes come before their effects."""
    if fix := value_file_from_the_root(app):
        return fix
    for slips in (_in_the_clone, _in_the_source, _in_the_operation):
        # The step has its own report of a repo that cannot be read.
        with suppress(StepFailed, LabError, OSError):
            if fix := next(slips(app, work), None):
                return fix
    return None


def value_file_from_the_root(app: Object) -> str | None:
    source = dig(app, "spec", "source", default={})
    chart = posixpath.normpath(str(dig(source, "path", default=".")))
    entries = dig(source, "helm", "valueFiles")
    for entry in entries if isinstance(entries, list) else []:
        if (path := posixpath.normpath(str(entry))).startswith(f"{chart}/"):
            return (
                "A path in valueFiles starts at the chart's folder, not at the repo's root. Write "
                f"{path.removeprefix(f'{chart}/')} in place of {entry}, and apply the file again."
            )
    return None


def _in_the_clone(app: Object, work: Work) -> Iterator[str]:
    if not (clone := work.clone_of(app)):
        return
    git, run = IsolatedGit(clone), f"git -C {clone}"
    folder = posixpath.normpath(dig(app, "spec", "source", "path", default=".")).split("/")[0]
    if edited := next(_uncommitted(clone, folder or "."), None):
        yield (
            f"{clone / edited} has changes that are not committed, and Argo CD reads only what is "
            f"pushed. Run `{run} add .`, `{run} commit` and `{run} push origin main`."
        )
    branch = git.symbolic_ref("--short", "HEAD", with_exceptions=False)
    # As a pattern, it may match nothing: before the first push there is no origin/main.
    if git.rev_list("HEAD", "--not", "--remotes=origin/mai[n]", "--", folder or "."):
        if branch == "main":
            yield f"A commit in {clone} is not pushed. Run `{run} push origin main`."
        yield (
            f"Your commits are on {f'the branch {branch}' if branch else 'no branch'}, and the app "
            f"reads main. Run `{run} push origin HEAD:main`."
        )


def _uncommitted(clone: Path, folder: str) -> Iterator[str]:
    """`git status` could run filters from the clone's config, and it may be somebody else's."""
    git = IsolatedGit(clone)
    names = git.ls_files("-z", "--cached", "--others", "--exclude-standard", "--", folder)
    for name in (name for name in names.split("\0") if name.endswith(".yaml")):
        committed = git.cat_file("blob", f"HEAD:{name}", with_exceptions=False)
        text = (clone / name).read_text("utf-8", "replace") if (clone / name).is_file() else ""
        if text.strip().splitlines() != committed.strip().splitlines():
            yield name


def _in_the_source(app: Object, work: Work) -> Iterator[str]:
    name, source = app["metadata"]["name"], dig(app, "spec", "source", default={})
    if not app.get("status"):
        yield (
            f"Argo CD has not looked at {name} yet. If that stays so, check that "
            f"{app['metadata']['namespace']} is Argo CD's own namespace."
        )
    git = work.history(app)
    if not git.commit("main"):
        yield "Push your commits with `git push origin HEAD:main`."
    if (revision := source.get("targetRevision") or "HEAD") not in ("main", "HEAD"):
        yield f"The app reads {revision}. Set spec.source.targetRevision to main."
    if not git.has("main", path := posixpath.normpath(source.get("path") or ".")):
        yield (
            f"main has no folder {path}. Correct spec.source.path, which starts at the repo's "
            "root, or commit and push the folder there."
        )
    refresh = f"Run `argocd app get {name} --refresh`."
    if "app path does not exist" in str(application.errors(app)):
        yield f"Argo CD looked before you pushed. {refresh}"
    compared = git.commit(application.compared_revision(app, 0) or "-")
    is_behind = compared and git.differs(compared, "main", path.split("/")[0])
    if is_behind and not application.is_operating(app):
        yield f"Argo CD has not seen your last commit. {refresh}"


def _in_the_operation(app: Object, work: Work) -> Iterator[str]:
    name, state = app["metadata"]["name"], application.operation_state(app)
    terminate = f"`argocd app terminate-op {name}`"
    is_running, has_failed = application.is_operating(app), application.has_failed_attempt(app)
    then = terminate if is_running else f"`argocd app sync {name}`"
    if has_failed and f'namespaces "{name}" not found' in str(state):
        if "CreateNamespace=true" not in application.sync_options(app):
            yield (
                "Nothing creates the namespace. Add CreateNamespace=true to "
                f"spec.syncPolicy.syncOptions, apply the file again, and run {then}."
            )
        yield f"This operation began without CreateNamespace=true. Run {then}."
    if has_failed:
        revision = dig(state, "operation", "sync", "revision")
        if is_running and revision and revision != work.history(app).commit("main"):
            yield (
                f"The operation is still retrying the older commit {revision[:7]}, and your "
                f"newest waits behind it. Run {terminate}."
            )
        # A retry clears the results, so the failed hook is not always among them.
        what = "the hook" if application.failed_hooks(app) else "what failed"
        yield f"Fix {what}, commit, push, and run {then}."
    is_under_way = is_running or application.health(app) == "Progressing"
    if needs_attention(app) and is_under_way:
        yield f"Argo CD is still at work. Watch it with `argocd app wait {name}`, and grade again."
