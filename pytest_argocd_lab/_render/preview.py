"""An Application whose sources can be edited, which Argo CD renders and never syncs."""

import hashlib
import json
import re
from abc import ABC, abstractmethod
from copy import deepcopy
from pathlib import Path
from typing import Any, Self

from .._lab import locations
from .._lab.connection import Connection
from .._lab.handle import Handle
from .._lab.repo import MAIN, Repo, snapshot_of
from .._lab.sandboxed_helm import SandboxedHelm
from .._lab.workspace import Workspace
from .._masking.known_secrets import masker_for
from .._masking.masker import Masker
from .._model import application
from .._model.errors import LabError
from .._model.messages import clean_message
from .._model.objects import APPLICATION, Object, dig, manifest, qualified_kind
from .._util import documents
from .._util.kube import ApiError
from . import uncached


class Preview(ABC):
    def __init__(
        self, lab: Connection, name: str, original_name: str, sources: list[Object], masker: Masker
    ) -> None:
        self.name, self.original_name, self.sources = name, original_name, sources
        self._lab, self._masker = lab, masker
        self._trees: dict[tuple[str, str], Path] = {}  # by URL and revision

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:  # noqa: B027 (there may be nothing to remove)
        pass

    @abstractmethod
    def render_error(self) -> str:
        """Publish the edits, and return why they do not render."""

    @abstractmethod
    def manifests_with_secret_data(self) -> list[Object]:
        """Return the render. Only on the embedded backend can the lab undo Argo CD's hiding."""

    @abstractmethod
    def _new_repo(self) -> tuple[str, Path]:
        """Return the URL and the work tree of an empty repo, whose branch is main."""

    def tree(self, source: Object) -> Path | None:
        """Return the copy of a source's repo, which may be edited. A remote source has none."""
        url, _, revision = application.source_key(source)
        return self._trees.get((url, revision))

    def inside(self, source: Object, path: str) -> Path | None:
        """Return a path in the source's copy, unless it or a link in it leads out of that."""
        tree = self.tree(source)
        if tree is None:
            return None
        real, root = (tree / path.lstrip("/")).resolve(), tree.resolve()
        return (
            real if real.is_relative_to(root) and not real.is_relative_to(root / ".git") else None
        )

    def override_files(self, source: Object) -> list[Path]:
        """Return the .argocd-source files of a source, the stronger one last."""
        names = [".argocd-source.yaml", f".argocd-source-{self.name}.yaml"]
        paths = [self.inside(source, f"{source.get('path', '.')}/{name}") for name in names]
        return [path for path in paths if path and path.is_file()]

    def adopt_chart(self, source: Object) -> None:
        """Turns a chart from a Helm repository into a folder that may be edited."""
        repo_url, work_tree = self._new_repo()
        url, chart = source["repoURL"], source.pop("chart")
        where = (
            [f"--repo={url}", "--", chart]
            if url.startswith("http")
            else ["--", f"oci://{url.removeprefix('oci://')}/{chart}"]
        )
        options = [
            "--untar",
            f"--untardir={work_tree}",
            f"--version={source.get('targetRevision', '')}",
        ]
        try:
            with locations.temporary_folder() as home:
                SandboxedHelm(self._lab, home, work_tree)("pull", *options, *where)
        except LabError as error:
            message = f"The lab cannot read the chart {chart} from {url}: {error}"
            raise LabError(Masker().text(message)) from None
        folder = next(path.parent.name for path in work_tree.glob("*/Chart.yaml"))
        source.update(repoURL=repo_url, targetRevision=MAIN, path=folder)

    def masked(self, message: str) -> str:
        return self._masker.text(clean_message(message))

    def _does_not_render(self, message: str) -> LabError:
        return LabError(f"The source does not render: {self.masked(message)}")


class CopyPreview(Preview):
    """For a test's app, which stays as it is: a second app that reads copies of its repos."""

    def __init__(self, workspace: Workspace, app: Object) -> None:
        names = workspace.unique("preview"), app["metadata"]["name"]
        masker = masker_for(workspace, app)
        super().__init__(workspace.connection, *names, _with_build_variables(app), masker)
        self._workspace, self._destination = workspace, app["spec"]["destination"]
        self._repos: list[Repo] = []
        self._copies: dict[tuple[str, str], str] = {}  # the copy's URL for a URL and a revision
        self._handle: Handle | None = None
        for index, source in enumerate(self.sources):
            self._copy(source, application.compared_revision(app, index))

    def __exit__(self, *_: object) -> None:
        self._workspace.kube.delete(APPLICATION, self.name, self._lab.namespace)

    def render_error(self) -> str:
        return " ".join(entry["message"] for entry in application.errors(self._compare()))

    def _compare(self) -> Object:
        """Publishes the edits, and returns the copy once Argo CD has looked at it."""
        spec = self._publish()
        if self._handle:
            self._handle.patch({"spec": spec})
        else:
            app = manifest("argoproj.io/v1alpha1", "Application", self.name, spec=spec)
            created = self._workspace.create_application(app, False, fieldValidation="Ignore")
            self._handle = Handle(self._workspace, created)
        return self._handle.refresh(timeout=180)

    def manifests(self) -> list[Object]:
        if errors := application.errors(self._compare()):
            raise self._does_not_render(errors[0]["message"])
        assert self._handle
        return rendered(self._handle)

    def manifests_with_secret_data(self) -> list[Object]:
        if not self._lab.folder.redis_socket.exists():
            return self.manifests()
        app: Object = {"metadata": {"name": self.name}, "spec": self._publish()}
        try:  # not through the controller, which may still be rendering earlier sources
            return uncached.render(self._lab, app)
        except ApiError as error:
            raise self._does_not_render(str(error)) from None

    def _new_repo(self) -> tuple[str, Path]:
        self._repos.append(repo := self._workspace.new_repo())
        self._trees[repo.url, MAIN] = repo.path
        return repo.url, repo.path

    def _publish(self) -> Object:
        """Commits the edits, and returns the copy's spec."""
        for repo in self._repos:
            repo.commit({})
        return {
            "project": "default",
            "destination": self._destination,
            "sources": self.sources,
        }

    def _copy(self, source: Object, resolved: str | None) -> None:
        key = (source["repoURL"], source.get("targetRevision", ""))
        if key[0] not in self._workspace.repos:
            return
        if key not in self._copies:
            self._copies[key], work_tree = self._new_repo()
            snapshot_of(self._workspace.repos[key[0]], source, resolved).check_out(work_tree)
        source.update(repoURL=self._copies[key], targetRevision=MAIN)
        if "path" not in source or not (folder := self.inside(source, source["path"])):
            return
        source_file = folder / f".argocd-source-{self.original_name}.yaml"
        if source_file.is_file():
            source_file.rename(folder / f".argocd-source-{self.name}.yaml")
        is_chart = (folder / "Chart.yaml").exists() and not source.keys() & {
            "kustomize",
            "directory",
        }
        if is_chart and not dig(source, "helm", "releaseName"):
            source["helm"] = {**(source.get("helm") or {}), "releaseName": self.original_name}


# Argo CD fills in variables at these places of a source, and takes every other text as it is.
_TAKES_VARIABLES = (
    "helm.valueFiles helm.parameters helm.fileParameters kustomize.images kustomize.commonLabels "
    "directory.jsonnet plugin.env"
).split()


def _with_build_variables(app: Object) -> list[Object]:
    """Return the sources with the $ARGOCD_APP_* filled in, as they are for the app itself.

    The copy has another name, project and revision. It also has `sources`, where Argo CD takes a
    $ at the start of a file's name for a `ref`.
    """

    def filled(source: Object) -> Object:
        variables = {
            "NAME": app["metadata"]["name"],
            "NAMESPACE": application.destination_namespace(app),
            "PROJECT_NAME": app["spec"].get("project") or "default",
            "SOURCE_PATH": source.get("path", ""),
            "SOURCE_TARGET_REVISION": source.get("targetRevision", ""),
        }
        names = "|".join(variables)
        pattern = rf"\$(?:\$|\{{ARGOCD_APP_({names})\}}|ARGOCD_APP_({names})\b)"

        def value(match: re.Match[str]) -> str:
            name = match[1] or match[2]  # $$ has none: it is how a user writes a plain $
            return json.dumps(variables[name])[1:-1] if name else match[0]

        places = list(_TAKES_VARIABLES)
        if dig(source, "kustomize", "commonAnnotationsEnvsubst"):
            places.append("kustomize.commonAnnotations")
        for tool, setting in (place.split(".") for place in places):
            if given := dig(source, tool, setting):
                source[tool][setting] = json.loads(re.sub(pattern, value, json.dumps(given)))
        return source

    return list(map(filled, deepcopy(application.sources(app["spec"]))))


def rendered(handle: Handle) -> list[Object]:
    """Return Argo CD's own render, with Secret data hidden by it and with no tracking marks."""
    answer = handle.connection.commands.argocd(["app", "manifests", handle.cli_name])
    objects = documents.manifests(answer.stdout, "the render")
    for obj in objects:
        metadata = obj.setdefault("metadata", {})
        marks = {"annotations": application.TRACKING_ID, "labels": application.INSTANCE_LABEL}
        for kind, mark in marks.items():
            if kind == "annotations" or handle.connection.version < "3.0":
                dig(metadata, kind, default={}).pop(mark, None)
            if not metadata.get(kind):
                metadata.pop(kind, None)
    return sorted(
        objects, key=lambda obj: json.dumps([obj["kind"], obj["metadata"]], sort_keys=True)
    )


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
