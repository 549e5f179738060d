"""One upgrade from end to end: render with both versions, sync on the old, and replace it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from .._apps.finding_apps import Destination, Plan, prepare
from .._client.command_lab import CommandLab
from .._compare.comparer import compare_sides
from .._compare.side import install_crds
from .._diagnose.diagnose import diagnose_sync
from .._model import application
from .._model.comparison import AppChange, Change, Comparison, Effect, Topic
from .._model.findings import Finding, NotJudged, Statement, only
from .._model.keys import AppKey
from .._model.pipeline import Declared, Tree
from .._model.request import Request
from .._model.settings import Settings
from .._sources.serving import Sources
from .._sync.destination import set_up_cluster, sync_cluster
from .._sync.judging import presentable
from .._util.masking import Masker
from . import causes
from .breaking_changes import announced
from .effects import UpgradeSnapshots, effects
from .overridden_health import true_health
from .renders import Renders
from .snapshot import snapshots


@dataclass(frozen=True)
class Release:
    program: str  # Argo CD or Kubernetes
    version: str
    settings: Settings

    @property
    def title(self) -> str:
        return f"{self.program} {self.version}"


@dataclass(frozen=True)
class Rehearsal:
    """Upgrades of one tree in one lab. Both versions read the same copies of its sources."""

    lab: CommandLab
    tree: Tree
    sources: Sources
    request: Request
    argocd_cm: Sequence[Declared]  # the one that a flag names

    def run(self, old: Release, new: Release, names_causes: bool = True) -> Comparison:
        after, before = self._renders(new), self._renders(old)
        if differing := before.differing(after):
            for renders, release in ((after, new), (before, old)):
                self._start_over(release)
                self.lab.install(self.request.applied, self.request.sources.logins)
                self.lab.await_server()
                install_crds(self.lab, [renders.plan.inventory])
                renders.repeat(self.lab, differing)
        compared = compare_sides(before.side, after.side, self.lab, self.request)
        if names_causes and (before.broken_in(after) or any(e.resources for e in compared.apps)):
            compared = self._with_causes(compared, before, after, new)
        courses: dict[AppKey, UpgradeSnapshots] = {}
        for place in before.plan.destinations:
            courses |= self._upgrade_cluster(before.plan, after.plan, place, old, new)
        exclude, version = self.request.config.exclude, after.record.argocd_version
        return replace(
            compared,
            lab=after.record,
            earlier_lab=before.record,
            apps=tuple(
                _with_course(each, courses.get(each.key), before.plan, after.plan)
                for each in compared.apps
            ),
            announced=announced(before, self.argocd_cm, exclude, version),
        )

    def _with_causes(
        self, compared: Comparison, before: Renders, after: Renders, new: Release
    ) -> Comparison:
        def step(program: causes.Program, earlier: Renders, later: Renders) -> causes.Step:
            apps = compare_sides(earlier.side, later.side, self.lab, self.request).apps
            return causes.Step(program, {e.key: e for e in apps}, earlier.broken_in(later))

        *tools, upgraded = causes.replaced_programs(before.record, after.record)
        steps, later, settings = [], after, new.settings
        for tool in tools:
            settings = causes.with_old(tool, settings, before.record)
            mixed = self._renders(Release(f"{new.title} with {tool.name}", tool.old, settings))
            mixed.repeat(self.lab, mixed.rendered_among(before.differing(after)))
            steps.append(step(tool, mixed, later))
            later = mixed
        steps.append(step(upgraded, before, later))
        manifests = {each.app.key: each.app.manifest for each in after.plan.apps}
        apps = (causes.with_causes(e, steps, manifests.get(e.key, {})) for e in compared.apps)
        return replace(compared, apps=tuple(apps))

    def _start_over(self, release: Release) -> None:
        if not self.lab.is_empty(release.settings):
            self.lab.progress(f"starting {release.title}")
            self.lab.reset(release.settings)

    def _renders(self, release: Release) -> Renders:
        self._start_over(release)
        tree = replace(self.tree, title=release.title)
        plan = prepare(tree, self.lab, self.sources, self.request)
        if install_crds(self.lab, [plan.inventory]):
            plan = prepare(tree, self.lab, self.sources, self.request)
        return Renders(self.lab, plan)

    def _upgrade_cluster(
        self, before: Plan, after: Plan, place: Destination, old: Release, new: Release
    ) -> dict[AppKey, UpgradeSnapshots]:
        lab, request = self.lab, self.request
        self._start_over(old)
        set_up_cluster(lab, before, after, place, request)
        installed = snapshots(lab, sync_cluster(lab, before, place, request))
        synced = sync_cluster(lab, before, place, request)
        control = snapshots(lab, synced)
        old_health = true_health(lab, synced, control)
        lab.progress(f"upgrading to {new.title}")
        lab.upgrade(new.settings)
        upgraded = snapshots(lab, synced)
        again = snapshots(lab, synced | sync_cluster(lab, after, place, request))
        new_health = true_health(lab, synced, again)
        return {
            key: UpgradeSnapshots(
                installed[key],
                control[key],
                upgraded[key],
                again[key],
                (old_health.get(key, {}), new_health.get(key, {})),
            )
            for key in synced
        }


def _with_course(
    app: AppChange, course: UpgradeSnapshots | None, before: Plan, after: Plan
) -> AppChange:
    """Adds to the change of an app's render what its project and its syncs have shown."""
    old, new = before.inventory.apps.get(app.key), after.inventory.apps.get(app.key)
    if not (old and new):
        return app
    found = list(_of_its_project(app.key, before, after))
    statements: list[Statement] = [*app.findings, *app.not_judged]
    masker = course.new.masker if course else Masker()
    if course:
        found += effects(course, old, new)
        was, now = (diagnose_sync(each.observed) for each in (course.old, course.new))
        known = {(each.stage, each.resource) for each in only(Finding, [*was, *app.findings])}
        fresh = [e for e in only(Finding, now) if (e.stage, e.resource) not in known]
        statements += presentable(fresh, after.files, new, masker)
    if app.is_compared and not (course and application.phase(course.installed.app) == "Succeeded"):
        reason = (
            f"what the upgrade does to its resources: it does not sync on {before.tree.title}. "
            "`argocd-lab check` says why."
        )
        statements.append(NotJudged(None, reason, is_whole=True))
        app = replace(app, is_compared=False, change=app.change if app.resources else None)
    return replace(
        app,
        change=Change.MODIFIED if found else app.change,
        effects=tuple(replace(each, message=masker.text(each.message)) for each in found),
        findings=only(Finding, statements),
        not_judged=only(NotJudged, statements),
    )


def _of_its_project(key: AppKey, before: Plan, after: Plan) -> Iterator[Effect]:
    was, now = (key in each.permissions[key.instance].refused for each in (before, after))
    if now and not was:
        reasons = (each.message for each in only(Finding, after.statements(key)))
        message = f"Its project now refuses it: {' '.join(reasons)}"
        yield Effect(Topic.PERMISSION, None, message, "permitted", "refused")
    elif was and not now:
        yield Effect(Topic.PERMISSION, None, "Its project now permits it.", "refused", "permitted")
