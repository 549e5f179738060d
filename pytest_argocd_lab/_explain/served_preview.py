"""The preview of `argocd-lab explain`: the app itself, with edited files served under its URLs."""

import tempfile
from copy import deepcopy
from dataclasses import replace
from pathlib import Path

from .._client.repo import MAIN
from .._git import worktree
from .._git.isolated import IsolatedGit
from .._git.snapshot import Snapshot
from .._model import application
from .._model.keys import AppKey
from .._model.objects import Object
from .._model.pipeline import Tree
from .._model.urls import ALIAS_DOMAIN
from .._render import renderer, uncached
from .._render.preview import Preview
from .._sources import render_setup, rewrite
from .._sources.serving import Sources
from .._util.kube import ApiError
from .._util.masking import Masker


class ServedPreview(Preview):
    def __init__(self, sources: Sources, key: AppKey, app: Object, masker: Masker) -> None:
        lab = sources.lab.connection
        [self._app] = render_setup.for_rendering(sources.lab, [(key, app)])
        name = renderer.instance_name(lab, self._app)
        super().__init__(lab, name, name, deepcopy(application.sources(app["spec"])), masker)
        self._served = sources
        for (url, _, revision), served in sources.map(self.sources).items():
            if served.git_dir:
                snapshot = Snapshot(served.git_dir, served.revision or "HEAD", None)
                snapshot.check_out(self._new_work_tree((url, revision)))

    def render_error(self) -> str:
        try:
            self._render(with_secret_data=False)
        except ApiError as error:
            return str(error)
        return ""

    def manifests_with_secret_data(self) -> list[Object]:
        try:
            return self._render(with_secret_data=self._lab.folder.redis_socket.exists())
        except ApiError as error:
            raise self._does_not_render(str(error)) from None

    def _new_repo(self) -> tuple[str, Path]:
        url = f"http://{ALIAS_DOMAIN}/chart-{len(self._trees)}.git"
        return url, self._new_work_tree((url, MAIN))

    def _new_work_tree(self, url_and_revision: tuple[str, str]) -> Path:
        folder = Path(tempfile.mkdtemp(dir=self._served.repository.temporary))
        IsolatedGit(folder).init("--quiet", "--template=")
        self._trees[url_and_revision] = folder
        return folder

    def _render(self, with_secret_data: bool) -> list[Object]:
        sources = replace(
            self._served, edited={key: _copy(path) for key, path in self._trees.items()}
        )
        app = application.with_sources(self._app, self.sources)
        app, _ = rewrite.with_served_sources(app, sources.map(self.sources))
        app["metadata"] = self._app["metadata"]
        with sources.serving():
            if with_secret_data:
                return uncached.render(self._lab, app)
            return renderer.render(self._lab, app)[0]


def _copy(folder: Path) -> Tree:
    """Return a work tree's files as they are now, in a folder that no later edit changes."""
    paths = (path for path in folder.rglob("*") if path.is_symlink() or path.is_file())
    names = [
        name for path in paths if not (name := str(path.relative_to(folder))).startswith(".git/")
    ]
    worktree.copy(folder, names, copy := Path(tempfile.mkdtemp(dir=folder.parent)))
    return Tree(copy, tuple(names))
