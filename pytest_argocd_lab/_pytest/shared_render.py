"""The fixture `rendered_apps`: one render for the whole run, whichever worker asks first."""

from argparse import Namespace
from dataclasses import asdict
from pathlib import Path

import pytest
from filelock import FileLock

from .._commands import parser, render
from .._model.errors import LabError
from .._model.rendered_app import RenderedApp
from .._util.files import read_json, write_json
from . import options

_PASSED_ON = ("kubernetes_version", "lab_allow_host")


def rendered_apps(config: pytest.Config, folder: Path) -> list[RenderedApp]:
    """`folder` is one that all workers of this run share."""
    file = folder / "argocd-lab-rendered-apps.json"
    with FileLock(file.with_suffix(".lock")):
        if not file.exists():
            write_json(file, _render(config))
    result = read_json(file)
    if result["error"]:
        pytest.fail(f"The repo's apps did not all render.\n{result['error']}", pytrace=False)
    return [RenderedApp(**app) for app in result["apps"]]


def _render(config: pytest.Config) -> dict[str, object]:
    try:
        result = render.rendered(_arguments(config), lambda *_, **__: None)
    except LabError as error:
        return {"error": str(error)}
    return {"error": render.failures_text(result), "apps": list(map(asdict, result.apps.values()))}


def _arguments(config: pytest.Config) -> Namespace:
    """A render runs no pod, so it takes the embedded backend whichever the tests have."""
    root = options.repo_root(config)
    arguments = parser.parse(["render", "--out=.", f"--repo={root}", "--lab-backend=embedded"])
    arguments.argocd_version, arguments.argocd_binary = options.argocd_choice(config)
    arguments.lab_no_sandbox = bool(options.value(config, "lab_no_sandbox"))
    vars(arguments).update({key: options.value(config, key) for key in _PASSED_ON})
    return arguments
