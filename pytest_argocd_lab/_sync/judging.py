"""From an app whose sync has come to rest to its result."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from .._apps import file_notes, unused_overrides
from .._apps.search import child_key
from .._client.command_lab import CommandLab
from .._client.handle import Handle
from .._client.known_secrets import masker_for
from .._client.observe import observe
from .._client.timeline import timeline
from .._diagnose import lab_limits
from .._diagnose.conditions import NO_CRD
from .._diagnose.diagnose import diagnose
from .._model import application
from .._model.findings import (
    Finding,
    Note,
    NotJudged,
    Statement,
    findings_by_stage,
    only,
    with_text,
)
from .._model.keys import AppKey, ResourceKey
from .._model.objects import APPLICATION, APPLICATION_SET, Object, merge_patch, qualified_kind
from .._model.observed import Observed
from .._model.pipeline import AppSpec, Generated, Rendered, Rewrite
from .._model.request import Request
from .._model.results import AppResult, SetResult
from .._render.preview import rendered as render_with_the_cli
from .._render.renderer import side_by_side
from .._repo.bootstraps import is_app_or_set
from .._repo.locator import locate
from .._repo.source_files import Files
from .._util.masking import Masker
from .operators import AssumedCrds
from .syncing import Synced

_WEBHOOKS = ("Validating", "Mutating")


@dataclass(frozen=True)
class Context:
    """What is the same for all apps of one cluster."""

    files: Files
    request: Request
    assumed: AssumedCrds
    assumed_kinds: Mapping[str, str]  # those for which the lab has made a CRD, and why
    apps: Sequence[Rendered]  # of all clusters


def diagnose_app(handle: Handle, app: Object, masker: Masker) -> list[Statement]:
    """Return the statements that a check would make of a test's app as it stands, masked."""
    observed = observe(handle, app, masker)
    can_render = handle.connection.has_cli and application.is_rendered(app)
    if can_render:
        observed = replace(observed, manifests=tuple(render_with_the_cli(handle)))
    statements = [*diagnose(observed), *unused_overrides.without_effect(handle, app, can_render)]
    return [masker.statement(each) for each in statements]


def judge_all(
    lab: CommandLab,
    context: Context,
    apps: Sequence[Rendered],
    synced: Mapping[AppKey, Synced],
    known: Mapping[AppKey, Sequence[Statement]],
) -> dict[AppKey, AppResult]:
    """Judges the apps of one cluster. `known` has what was found of each before its sync."""
    files, request, webhooks = context.files, context.request, _webhooks_passed_over(lab)
    logins = [{"password": login.password} for login in request.sources.logins]

    def judge(rendered: Rendered) -> AppResult:
        key = rendered.app.key
        statements = [
            *rendered.statements,
            *known[key],
            *file_notes.about(files, rendered, lab.argocd_cm),
        ]
        if key not in synced:
            masker = masker_for(
                lab.workspace, rendered.rewritten or rendered.app.manifest, also=logins
            )
            return result_of(rendered, presentable(statements, files, rendered, masker), request)
        handle = synced[key].handle
        # A hard refresh shows a render that changes from run to run.
        app = handle.refresh(hard=not rendered.is_deterministic, timeout=180)
        lab.connection.folder.refuse_full_disk(
            *(each["message"] for each in application.errors(app))
        )
        masker = masker_for(lab.workspace, app, also=[*logins, *(rendered.manifests or ())])
        statements += [
            *synced[key].statements,
            *_of_the_sync(synced[key], app, masker, webhooks, _of_its_set(rendered, context)),
        ]
        statements = list(_with_assumed_crds(statements, rendered, context))
        result = result_of(rendered, presentable(statements, files, rendered, masker), request, app)
        rewrites = tuple(_masked(each, masker) for each in synced[key].rewrites)
        return replace(result, rewrites=rewrites, timeline=tuple(timeline(handle, app)))

    tell = partial(lab.progress, f"judging {len(apps)} app{'s' * (len(apps) != 1)}")
    results = side_by_side(judge, apps, name=lambda each: each.app.key.name, tell=tell)
    return {result.key: result for result in results}


def unchanged(spec: AppSpec) -> AppResult:
    """Return the result of an app that the change cannot reach."""
    return AppResult(
        key=spec.key,
        cluster=Masker().text(spec.cluster),
        ok=True,
        parent=spec.parent,
        set=spec.set,
        location=spec.declared.location() if spec.declared else None,
        is_unchanged=True,
    )


def result_of(
    rendered: Rendered,
    statements: Sequence[Statement],
    request: Request,
    app: Object | None = None,
    is_removed: bool = False,
) -> AppResult:
    """Decides whether an app is ok. `app` is its Application, if the lab has synced it."""
    spec, app = rendered.app, app or {}
    findings, ignored, not_judged, is_clean = _weigh(statements, request)
    if ignored and not findings:
        statements = [*statements, *lab_limits.cut_short(app)]
        findings, ignored, not_judged, is_clean = _weigh(statements, request)
    return AppResult(
        key=spec.key,
        cluster=Masker().text(spec.cluster),
        ok=(is_removed or application.is_rendered(app)) and is_clean,
        parent=spec.parent,
        set=spec.set,
        location=spec.declared.location() if spec.declared else None,
        sync=application.sync_status(app),
        health=application.health(app),
        phase=application.phase(app),
        is_removed=is_removed,
        findings=findings,
        ignored=ignored,
        not_judged=not_judged,
        notes=only(Note, statements),
        manifests=() if is_removed else rendered.manifests or (),
    )


def set_result(generated: Generated, more: Sequence[Statement], request: Request) -> SetResult:
    spec, masker = generated.spec, Masker(each.password for each in request.sources.logins)
    statements = [
        masker.statement(
            replace(each, location=spec.declared.location(each.field))
            if spec.declared and isinstance(each, Finding)
            else each
        )
        for each in [*generated.statements, *more]
    ]
    findings, ignored, not_judged, is_clean = _weigh(statements, request)
    return SetResult(
        key=spec.key,
        ok=is_clean,
        location=spec.declared.location() if spec.declared else None,
        generated=tuple(sorted(app["metadata"]["name"] for app in generated.apps)),
        findings=findings,
        ignored=ignored,
        not_judged=not_judged,
        notes=only(Note, statements),
    )


def _weigh(
    statements: Sequence[Statement], request: Request
) -> tuple[tuple[Finding, ...], tuple[Finding, ...], tuple[NotJudged, ...], bool]:
    """Return the findings, those that are ignored, what was not judged, and whether that is ok."""
    findings, not_judged = findings_by_stage(statements), only(NotJudged, statements)
    ignored = tuple(each for each in findings if any(rule.covers(each) for rule in request.ignored))
    findings = tuple(each for each in findings if each not in ignored)
    is_in_doubt = any(each.is_whole or request.is_strict for each in not_judged)
    return findings, ignored, not_judged, not (findings or is_in_doubt)


def _with_assumed_crds(
    statements: list[Statement], rendered: Rendered, context: Context
) -> Iterator[Statement]:
    for each in statements:
        # A chart may render a further kind once it sees the group of an assumed CRD.
        lacks_a_crd = isinstance(each, Finding) and each.message.startswith(NO_CRD)
        if lacks_a_crd and each.resource and (reason := context.assumed.reason(each.resource)):
            yield NotJudged(
                each.resource, f"{reason}. Nothing else of the app was synced.", is_whole=True
            )
        else:
            yield each
    namespace = application.destination_namespace(rendered.app.manifest)
    for key in (
        ResourceKey.of(each, rendered.app.cluster, namespace) for each in rendered.manifests or ()
    ):
        if key.qualified_kind in context.assumed_kinds:
            yield NotJudged(key, context.assumed_kinds[key.qualified_kind])


def _of_its_set(rendered: Rendered, context: Context) -> tuple[ResourceKey, ...]:
    if not (rendered.app.set and rendered.app.manifest["spec"].get("ignoreDifferences")):
        return ()
    return tuple(
        ResourceKey.of(obj, namespace=application.destination_namespace(each.app.manifest))
        for each in context.apps
        if each.app.set == rendered.app.set
        for obj in each.manifests or ()
    )


def _of_the_sync(
    synced: Synced,
    app: Object,
    masker: Masker,
    webhooks: list[Object],
    of_its_set: tuple[ResourceKey, ...],
) -> list[Statement]:
    handle, rendered = synced.handle, synced.rendered
    assert rendered.rewritten
    with_its_policy = merge_patch(
        app, {"spec": {"syncPolicy": rendered.rewritten["spec"].get("syncPolicy")}}
    )
    manifests = rendered.manifests
    if manifests is None and application.is_rendered(app):  # it rendered only once a CRD had come
        manifests = tuple(render_with_the_cli(handle))
    observed = replace(
        observe(handle, with_its_policy, masker, rendered.app.cluster),
        manifests=manifests or (),
        of_its_set=of_its_set,
    )
    statements = diagnose(observed)
    if not application.is_rendered(app):
        return statements or [NotJudged(None, "Argo CD did not compare it in time", is_whole=True)]
    namespaces = {result.get("namespace") or "default" for result in application.sync_results(app)}
    simulated = [(name, note) for name in namespaces for note in handle.workspace.simulated(name)]
    return [
        *statements,
        *lab_limits.unexplained_state(observed, [*statements, *synced.statements]),
        *lab_limits.resources_beyond_the_lab(observed),
        *lab_limits.simulated_containers(observed, simulated),
        *lab_limits.webhooks_passed_over(
            observed, webhooks, _plurals(handle, observed) if webhooks else {}
        ),
        *_unchecked_children(rendered, app),
        *unused_overrides.without_effect(handle, app, can_render=True),
    ]


def _webhooks_passed_over(lab: CommandLab) -> list[Object]:
    if lab.connection.record.backend != "embedded":
        return []  # a real cluster calls them
    kinds = [f"{each}WebhookConfiguration.admissionregistration.k8s.io" for each in _WEBHOOKS]
    return [obj for kind in kinds for obj in lab.connection.kube.list(kind)]


def _plurals(handle: Handle, observed: Observed) -> dict[str, str]:
    kinds = set(map(qualified_kind, application.resources(observed.app)))
    return {kind: handle.kube.plural(kind) for kind in kinds if handle.kube.serves(kind)}


def _unchecked_children(rendered: Rendered, app: Object) -> Iterator[NotJudged]:
    """Yield the children that a render before any sync did not have."""
    apps = [each for each in rendered.manifests or () if is_app_or_set(each)]
    names = {application.label(each) for each in apps}
    for entry in application.resources(app):
        if (
            qualified_kind(entry) in (APPLICATION, APPLICATION_SET)
            and not entry.get("requiresPruning")
            and application.label(entry) not in names
        ):
            name = child_key(rendered.app, entry).name
            reason = (
                f"its child {name} appears only once a CRD is there. Give that with --apply FILE."
            )
            yield NotJudged(None, reason, is_whole=True)


def presentable(
    statements: Sequence[Statement], files: Files, rendered: Rendered, masker: Masker
) -> list[Statement]:
    """Return them located and masked, and with the user's URLs in place of the lab's."""

    def in_the_users_terms(text: str) -> str:
        for (url, _, _), served in rendered.source_map.items():
            text = text.replace(served.url, url) if served.url else text
        return text

    located = [
        replace(each, location=each.location or locate(files, rendered, each))
        if isinstance(each, Finding)
        else each
        for each in statements
    ]
    return [masker.statement(with_text(each, in_the_users_terms)) for each in located]


def _masked(rewrite: Rewrite, masker: Masker) -> Rewrite:
    return replace(rewrite, before=masker.value(rewrite.before), after=masker.value(rewrite.after))
