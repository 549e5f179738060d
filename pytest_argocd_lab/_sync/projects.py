"""What the user's AppProjects permit, as Argo CD itself decides it.

argocd-server is asked to create each app with its original repos, cluster and namespace, marked
so that no controller touches it. The sync then runs in a project that holds those answers.
"""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache

from .._backends.argocd_settings import open_project
from .._client.cluster_secrets import cluster_secret
from .._client.command_lab import NAMESPACE, CommandLab
from .._diagnose.conditions import from_error
from .._diagnose.fixes import with_fix
from .._model import application
from .._model.config import Cluster
from .._model.findings import Finding, NotJudged, Stage, Statement
from .._model.keys import AppKey, argo_key
from .._model.messages import clean_message
from .._model.names import is_namespace
from .._model.objects import APPLICATION, PROJECT, Object, dig, manifest
from .._model.pipeline import AppSpec, Rendered
from .._render.renderer import create_unreconciled
from .._util.kube import ApiError

# The copy of the repo is unsigned, and the time of day must not decide a check.
_LEFT_OUT = ("signatureKeys", "sourceIntegrity", "syncWindows", "permitOnlyProjectScopedClusters")
_RESOURCE_LISTS = [
    f"{scope}Resource{colour}list"
    for scope in ("cluster", "namespace")
    for colour in ("White", "Black")
]
_ANYWHERE = {"server": "*", "namespace": "*"}


@dataclass(frozen=True)
class Permissions:
    statements: Mapping[AppKey, Sequence[Statement]] = field(default_factory=dict)
    refused: frozenset[AppKey] = frozenset()
    # By cluster and name: the project in which the lab syncs the apps.
    projects: Mapping[tuple[str, str], Object] = field(default_factory=dict)


def decide(
    lab: CommandLab, apps: Sequence[Rendered], projects: Mapping[str, Object]
) -> Permissions:
    """Decides for the apps of one Argo CD. `projects` are those that the user has given."""
    apps = [each for each in apps if each.rewritten]
    server = _Server(lab, projects, [each.app for each in apps if each.app.project in projects])
    statements: dict[AppKey, list[Statement]] = {}
    refused, for_syncing = set(), {}
    for each in apps:
        app = each.app
        if app.project not in projects:
            statements[app.key] = list(_about_absent_project(app))
        elif refusals := server.refusals(each):
            statements[app.key] = refusals
            refused.add(app.key)
        else:
            statements[app.key] = list(server.doubts(app))
    groups = defaultdict(list)
    for each in apps:
        groups[each.app.cluster, each.app.project].append(each)
    for (cluster, name), members in groups.items():
        is_given = name in server.specs
        for_syncing[cluster, name] = (
            server.for_syncing(members) if is_given else lab.open_project(name)
        )
    server.clear()
    return Permissions(statements, frozenset(refused), for_syncing)


def _about_absent_project(app: AppSpec) -> Iterator[NotJudged]:
    project = argo_key("AppProject", app.project)
    if app.project != "default":
        yield NotJudged(
            project, "it was not given, so the lab permits everything; add its file to the command"
        )
    if not app.key.is_in_the_control_plane:
        yield NotJudged(
            project,
            f"whether Argo CD in {app.key.instance.namespace} takes apps from the namespace "
            f"{app.key.namespace}: that needs sourceNamespaces in the project, which was not given",
        )


class _Server:
    """argocd-server, while it holds the user's projects and clusters."""

    def __init__(
        self, lab: CommandLab, projects: Mapping[str, Object], apps: list[AppSpec]
    ) -> None:
        self._lab, self._kube = lab, lab.connection.kube
        self._installed: list[Object] = []
        self.specs: dict[str, Object] = {}
        self._errors: dict[str, str] = {}
        self._permits = cache(self._ask_for_destination)
        if not apps:
            return
        for name, project in projects.items():
            self._install_project(name, project)
        servers = [self._install_cluster(app) for app in {a.cluster: a for a in apps}.values()]
        namespaces = {app.key.namespace for app in apps}
        lab.create_namespaces(namespaces)
        for server in servers:
            lab.await_server(server)

    def refusals(self, rendered: Rendered) -> list[Statement]:
        app = rendered.app
        if error := self._errors.get(app.project):
            return [with_fix(Stage.MANIFEST, argo_key("AppProject", app.project), error)]
        namespace = "" if app.key.is_in_the_control_plane else app.key.namespace
        original = app.manifest["spec"]
        spec = {
            key: original[key] for key in ("source", "sources", "destination") if key in original
        }
        if app.known_cluster:
            spec["destination"] = {
                **_cluster_part(app),
                "namespace": application.destination_namespace(app.manifest),
            }
        if "sourceHydrator" in original:
            spec["source"] = original["sourceHydrator"].get("drySource")
        refusal = self._refusal({**spec, "project": self._widened(app, app.project)}, namespace)
        if not refusal:
            return []
        if "is not allowed in project" in refusal:
            message = (
                f"The project {app.project} takes no Application from the namespace {namespace}."
            )
            fix = (
                f"Add {namespace} to its sourceNamespaces, or move the app to "
                f"{app.key.instance.namespace}."
            )
            return [Finding(Stage.PERMISSION, None, message, fix, ("metadata", "namespace"))]
        refusal = refusal.replace(_widened_name(app.project, _unknown_key(app)), app.project)
        if "application repo" in refusal and "{" in str(self.specs[app.project].get("sourceRepos")):
            refusal += ". In sourceRepos, Argo CD does not expand {a,b}: list each repo."
        reasons = refusal.partition(" is invalid: ")[2].split("InvalidSpecError: ")
        return [from_error(clean_message(each.rstrip("; "))) for each in filter(None, reasons)] or [
            from_error(refusal)
        ]

    def doubts(self, app: AppSpec) -> Iterator[NotJudged]:
        project, spec = argo_key("AppProject", app.project), self.specs[app.project]
        for key in (key for key in _LEFT_OUT if spec.get(key)):
            yield NotJudged(project, f"the lab leaves out its {key}")
        if self._depends_on_the_unknown(app, app.project):
            known = "URL" if _unknown_key(app) == "name" else "name"
            yield NotJudged(
                project,
                f"it names clusters by {_unknown_key(app)}, and the lab has only the "
                f"{known} of this one",
            )

    def for_syncing(self, members: list[Rendered]) -> Object:
        """Return a project in which the rewritten apps fare as the originals would."""
        app = members[0].app
        self_and_globals = [self.specs[app.project], *self._global_specs(app.project)]
        namespaces = {
            dig(obj, "metadata", "namespace")
            or application.destination_namespace(each.app.manifest)
            for each in members
            for obj in each.manifests or ()
        }
        project = self._widened(app, app.project)
        destination = json.dumps(_cluster_part(app))
        denied = [
            n
            for n in filter(is_namespace, namespaces)
            if not self._permits(project, destination, n)
        ]
        spec: Object = {
            "sourceRepos": ["*"],
            "sourceNamespaces": ["*"],
            "destinations": [
                _ANYWHERE,
                *({"server": "*", "namespace": f"!{n}"} for n in sorted(denied)),
            ],
            **{
                key: [e for own in self_and_globals for e in own.get(key) or []]
                for key in _RESOURCE_LISTS
            },
        }
        accounts = self.specs[app.project].get("destinationServiceAccounts") or []
        if accounts := [each for each in accounts if self._matches_server(app, each["server"])]:
            spec["destinationServiceAccounts"] = [{**each, "server": "*"} for each in accounts]
        spec = {key: value for key, value in spec.items() if value}
        return manifest("argoproj.io/v1alpha1", "AppProject", app.project, NAMESPACE, spec=spec)

    def clear(self) -> None:
        for obj in self._installed:
            self._kube.delete(
                PROJECT if "spec" in obj else "Secret", obj["metadata"]["name"], NAMESPACE
            )

    def _install(self, obj: Object) -> None:
        self._installed.append(self._kube.apply(obj, force="true"))

    def _install_project(self, name: str, given: Object) -> None:
        project = manifest(
            "argoproj.io/v1alpha1", "AppProject", name, NAMESPACE, spec=given.get("spec") or {}
        )
        project["metadata"]["labels"] = dig(given, "metadata", "labels", default={})
        self._kube.delete(PROJECT, name, NAMESPACE)
        try:
            self.specs[name] = self._kube.create(project, dryRun="All", fieldValidation="Ignore")[
                "spec"
            ]
        except ApiError as error:
            self._errors[name] = str(error)
            return
        spec = {key: value for key, value in self.specs[name].items() if key not in _LEFT_OUT}
        self._install({**project, "spec": spec})
        # The lab knows a cluster by its URL or by its name, and gives the other the benefit of the
        # doubt.
        for key in ("name", "server"):
            destinations = [
                {**entry, "server": "*"} if _is_a_pattern(entry.get(key)) else entry
                for entry in spec.get("destinations") or []
            ]
            metadata = {**project["metadata"], "name": _widened_name(name, key)}
            self._install(
                {**project, "metadata": metadata, "spec": {**spec, "destinations": destinations}}
            )

    def _install_cluster(self, app: AppSpec) -> str:
        """Registers the app's cluster, with no credentials, and returns its URL."""
        if app.cluster == application.IN_CLUSTER and not app.known_cluster:
            return application.IN_CLUSTER
        name, named = self._lab.workspace.unique("cluster"), _cluster_part(app)
        cluster = app.known_cluster or Cluster(named.get("name", name), named.get("server"))
        self._lab.has_had_clusters = True
        self._install(cluster_secret(name, NAMESPACE, Cluster(cluster.name, cluster.server)))
        return cluster.url

    def _depends_on_the_unknown(self, app: AppSpec, project: str) -> bool:
        entries = self.specs[project].get("destinations") or []
        is_known = app.cluster == application.IN_CLUSTER or (
            app.known_cluster and app.known_cluster.server
        )
        if is_known or not any(_is_a_pattern(e.get(_unknown_key(app))) for e in entries):
            return False
        namespace = application.destination_namespace(app.manifest)
        return not self._permits(project, json.dumps(_cluster_part(app)), namespace)

    def _widened(self, app: AppSpec, project: str) -> str:
        return (
            _widened_name(project, _unknown_key(app))
            if self._depends_on_the_unknown(app, project)
            else project
        )

    def _global_specs(self, name: str) -> list[Object]:
        if "globalProjects" not in self._lab.argocd_cm:
            return []
        answer = self._lab.connection.api.call("GET", f"projects/{name}/globalprojects")
        return [each["spec"] for each in answer.get("items") or []]

    def _matches_server(self, app: AppSpec, pattern: str) -> bool:
        if pattern == "*" or (
            app.cluster != application.IN_CLUSTER and _unknown_key(app) == "server"
        ):
            return True
        name = self._lab.workspace.unique("pattern")
        self._install(
            open_project(name, NAMESPACE, destinations=[{"server": pattern, "namespace": "*"}])
        )
        self._lab.await_server()
        return self._permits(name, json.dumps(_cluster_part(app)), "default")

    def _ask_for_destination(self, project: str, cluster: str, namespace: str) -> bool:
        destination = {**json.loads(cluster), "namespace": namespace}
        source = {"repoURL": self._lab.connection.record.git_url, "path": "."}
        refusal = self._refusal({"project": project, "source": source, "destination": destination})
        return "do not match any of the allowed destinations" not in refusal

    def _refusal(self, spec: Object, namespace: str = "") -> str:
        name = self._lab.workspace.unique("probe")
        try:
            create_unreconciled(self._lab.connection, name, spec, namespace)
        except ApiError as error:
            if not error.status:
                raise
            return str(error)
        self._kube.delete(APPLICATION, name, namespace or NAMESPACE)
        return ""


def _cluster_part(app: AppSpec) -> dict[str, str]:
    if known := app.known_cluster:
        return {"server": known.server} if known.server else {"name": known.name}
    destination = app.manifest["spec"]["destination"]
    return {key: destination[key] for key in ("server", "name") if destination.get(key)}


def _unknown_key(app: AppSpec) -> str:
    return "name" if "server" in _cluster_part(app) else "server"


def _is_a_pattern(text: str | None) -> bool:
    return bool(text) and not str(text).startswith("!")


def _widened_name(project: str, key: str) -> str:
    return f"{project[:230]}.any-{key}"
