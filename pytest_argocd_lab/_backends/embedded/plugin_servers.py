"""The config management plugins that the user has named, each in the real argocd-cmp-server.

A plugin runs code, so it gets the sandbox of a Job: no network, and none of the user's files. It
also sees the folders on the user's PATH, read-only, since its tools are there.
"""

import os
from pathlib import Path

from ..._model.objects import Object, dig
from ..._tools import sandbox
from ..._util import yaml_writer
from ..._util.files import write_text
from .programs import Programs
from .supervisor import Supervisor

SOCKETS = "plugins"  # in the work folder
_OWN = "/run/argocd-lab"


def start(supervisor: Supervisor, programs: Programs) -> None:
    sockets = supervisor.folder.work / SOCKETS
    sockets.mkdir(exist_ok=True)
    for number, plugin in enumerate(supervisor.folder.running_settings().plugins):
        name = "-".join(filter(None, [plugin["metadata"]["name"], dig(plugin, "spec", "version")]))
        _start(supervisor, programs, f"plugin {number}", plugin)
        supervisor.wait_until(f"plugin {number}", (sockets / f"{name}.sock").exists)


def stop(supervisor: Supervisor) -> None:
    count = len(supervisor.folder.running_settings().plugins)
    supervisor.stop(*(f"plugin {number}" for number in range(count)))
    supervisor.folder.remove(supervisor.folder.work / SOCKETS)


def _start(supervisor: Supervisor, programs: Programs, name: str, plugin: Object) -> None:
    home = supervisor.folder.work / name.replace(" ", "-")
    write_text(home / "plugin.yaml", yaml_writer.dump(plugin))
    tools = [programs.helm.prefix / "bin", programs.kustomize.prefix / "bin", *_users_path()]
    path = os.pathsep.join(map(str, tools))
    variables = {"ARGOCD_BINARY_NAME": "argocd-cmp-server", "PATH": path}
    if not programs.bwrap:
        variables["ARGOCD_PLUGINSOCKFILEPATH"] = supervisor.short_path(SOCKETS)
        supervisor.start(name, [programs.argocd, f"--config-dir-path={home}"], **variables)
        return
    options = sandbox.isolation()
    for folder in (
        folder
        for folder in tools
        if not folder.is_relative_to("/usr/bin") and folder.parent != Path("/")
    ):
        options += ["--ro-bind", str(folder), str(folder)]
    options += ["--ro-bind", programs.argocd, f"{_OWN}/argocd", "--bind", str(home), f"{_OWN}/home"]
    options += ["--bind", str(supervisor.folder.work / SOCKETS), f"{_OWN}/sockets"]
    variables |= {
        "ARGOCD_PLUGINSOCKFILEPATH": f"{_OWN}/sockets",
        "HOME": "/root",
        "TMPDIR": f"{_OWN}/home",
    }
    command = [f"{_OWN}/argocd", f"--config-dir-path={_OWN}/home"]
    supervisor.start(name, [programs.bwrap, *options, "--chdir", "/", "--", *command], **variables)


def _users_path() -> list[Path]:
    """Return the folders on PATH, but for one that would show the user's home."""
    folders = map(Path, os.environ.get("PATH", os.defpath).split(os.pathsep))
    usable = (folder for folder in folders if folder.is_absolute() and folder.is_dir())
    return [folder for folder in dict.fromkeys(usable) if not Path.home().is_relative_to(folder)]
