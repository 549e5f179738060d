"""A lesson page as one test."""

import os
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from .._model.errors import LabError
from .._teach import page_blocks
from .._teach.lesson_files import content_root

if TYPE_CHECKING:
    from .._api.lab import Lab

_GIT_SETTINGS = """\
[user]
name = Learner
email = learner@example.invalid
[init]
defaultBranch = main
"""


class Page(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        try:
            text = page_blocks.text_of(self.path)
            settings = page_blocks.settings_of(text, self.nodeid)
        except LabError as error:
            raise self.CollectError(str(error)) from None
        test = PageTest.from_parent(self, name="page", callobj=_run)
        test.text, test.settings = text, settings
        for name in ("page", *settings.markers):
            test.add_marker(name)
        test.add_marker(pytest.mark.lab_needs(*settings.needs))
        yield test


class PageTest(pytest.Function):
    text: str
    settings: page_blocks.PageSettings

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.nodeid.partition("::")[0]

    def repr_failure(self, excinfo: Any, style: Any = None) -> Any:
        """A traceback through the plugin would only hide the page's line."""
        if isinstance(excinfo.value, AssertionError | LabError):
            return str(excinfo.value)
        return super().repr_failure(excinfo)


def _run(lab: "Lab", tmp_path: Path, request: pytest.FixtureRequest) -> None:
    from .._client.known_secrets import masker_for
    from .._model.objects import APPLICATION
    from .._teach import page_leftovers
    from .._teach.page_run import PageFailed, run_steps, steps_of
    from .._teach.page_shell import PageShell

    test, workspace, connection = request.node, lab._workspace, lab._connection
    name, settings = test.nodeid.partition("::")[0], test.settings
    if settings.since and lab.version < settings.since:
        pytest.skip(f"the page needs Argo CD {settings.since} or later")
    steps = steps_of(page_blocks.blocks_of(test.text, name), name)
    is_shared = connection.record.backend != "embedded"
    url = workspace.new_repo(f"{workspace.unique('page')}-src" if is_shared else "src").url
    folder, scratch = tmp_path / "page", tmp_path / "shell"
    for path in (folder, scratch):
        path.mkdir()
    variables = _variables(lab, url, scratch)
    with (
        page_leftovers.noted(workspace, url) if is_shared else nullcontext(),
        PageShell(folder, scratch, variables, connection.folder.raise_if_down) as shell,
    ):
        try:
            run_steps(steps, name, shell, folder, settings.timeout)
        except PageFailed as failure:
            apps = workspace.kube.list(APPLICATION, connection.namespace)
            own = [app for app in apps if url in str(app["spec"])]
            for app in own:  # the report says how each stands
                lab._adopt(app)
            raise PageFailed(masker_for(workspace, *own).known(str(failure))) from None


def _variables(lab: "Lab", repo_url: str, scratch: Path) -> dict[str, str]:
    """Return those of `argocd-lab env`, and settings for git that are not the user's own."""
    from .._client.shell_exports import exports

    (git_settings := scratch / "gitconfig").write_text(_GIT_SETTINGS)
    own = exports(lab._connection, repo_url)
    folders = [own["PATH"], str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)]
    return {
        **lab._connection.environment(),
        **{key: value for key, value in os.environ.items() if key.startswith("ARGOCD_LAB_")},
        **own,
        "PATH": os.pathsep.join(folders),
        "TMPDIR": os.environ.get("TMPDIR", "/tmp"),
        "ARGOCD_LAB_CONTENT": str(content_root()),
        "GIT_CONFIG_GLOBAL": str(git_settings),
    }
