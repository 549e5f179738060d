"""`argocd-lab up`, `env`, `status`, `down` and `fetch`."""

import math
import os
import shlex
import sys
from argparse import Namespace

from .._backends import backend
from .._model import names
from .._model.errors import LabError
from .._model.objects import Object
from .._model.record import headline
from .._output.terminal import print_json
from .._state import idle, kept, lifetime, locations, removal
from .._state.folder import LEARNERS_REPO, STATE_FORMAT, LabFolder
from .._util.files import write_text
from .._util.progress import progress_display
from . import parser
from .lessons import content_root


def up(arguments: Namespace) -> int:
    settings = parser.settings(arguments)
    idle_seconds = idle.parse(arguments.idle_timeout) if arguments.idle_timeout else None
    folder = kept.matching(settings) or lifetime.start(settings, is_kept=True)
    folder.last_used.touch()
    if idle_seconds:
        idle.set_timeout(folder, idle_seconds)
    if arguments.json:
        print_json({"format": STATE_FORMAT, **_describe(folder)})
    else:
        print(_as_text(_describe(folder)))
        print(f'To work by hand:  eval "$(argocd-lab env {folder.id})"')
        print(f"To end it:        argocd-lab down {folder.id}")
        if (seconds := idle.timeout(folder)) < math.inf:
            print(f"It ends by itself once nobody has used it for {idle.spell(seconds)}.")
    return 0


def status(arguments: Namespace) -> int:
    labs = [_describe(folder) for folder in locations.folders(is_kept=True)]
    if arguments.json:
        print_json({"format": STATE_FORMAT, "labs": labs})
    else:
        print("\n".join(map(_as_text, labs)) or "No lab is kept. Start one with `argocd-lab up`.")
    return int(not all(lab["running"] for lab in labs))


def down(arguments: Namespace) -> int:
    abandoned = [
        lab_folder for lab_folder in removal.abandoned() if arguments.id in (None, lab_folder.id)
    ]
    gone = {lab_folder.id for lab_folder in abandoned}
    chosen = [
        lab_folder for lab_folder in locations.folders(is_kept=True) if lab_folder.id not in gone
    ]
    if arguments.id and abandoned:
        chosen = []
    elif arguments.id or (
        sum(not kept.is_warm(lab_folder) for lab_folder in chosen) > 1 and not arguments.all
    ):
        chosen = [kept.choose(arguments.id)]
    for folder in chosen + abandoned:
        removal.remove(folder)
        print(f"The lab {folder.id} is gone.")
    if not chosen + abandoned:
        print("No lab is kept.")
    return 0


def env(arguments: Namespace) -> int:
    from .._client.connection import Connection
    from .._state.access import INIT_REPO

    folder = kept.choose_running(arguments.id)
    connection = Connection(folder)
    commands, record = connection.commands, connection.record
    repo = (arguments.repo or LEARNERS_REPO).removesuffix(".git")
    names.check_repo_name(repo)
    connection.beside_git(f'[ -d "$1.git" ] || {{ {INIT_REPO}; }}', repo)
    programs = folder.path / "bin"
    programs.mkdir(exist_ok=True)
    for name, target in commands.programs.items():
        # Each call tells the keeper that the lab is in use.
        used, program = shlex.quote(str(folder.last_used)), shlex.quote(target)
        write_text(programs / name, f'#!/bin/sh\n: >{used}\nexec {program} "$@"\n', mode=0o700)
    # Git settings for this shell alone, after any that the shell has already.
    config = {f"url.{record.git_push_url}.insteadOf": record.git_url}
    config |= {"protocol.ext.allow": "user"} if record.git_shell else {}
    first = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
    variables = {
        **({} if "argocd-cli" in record.unmet_needs else commands.argocd_variables),
        **{key: connection.environment()[key] for key in ("ARGOCD_CONFIG_DIR", "KUBECACHEDIR")},
        "KUBECONFIG": str(folder.argocd_kubeconfig),
        "ARGOCD_LAB_REPO": f"{record.git_url}{repo}.git",
        "GIT_CONFIG_COUNT": str(first + len(config)),
    }
    for number, (key, value) in enumerate(config.items(), first):
        variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    variables.pop("PATH", None)
    for name, value in variables.items():
        print(f"export {name}={shlex.quote(value)}")
    print(f'export PATH={shlex.quote(str(programs))}:"$PATH"')
    print(f"export ARGOCD_LAB_CONTENT={shlex.quote(str(content_root()))}")
    return 0


def fetch(arguments: Namespace) -> int:
    from .._tools.cache import cache_root
    from .versions import settings_of_each

    if arguments.lab_backend == "existing":
        arguments.lab_context = arguments.lab_context or "any"  # no cluster is asked
    with progress_display() as progress:
        wanted, notices = settings_of_each(arguments, progress)
        for settings in wanted or [parser.settings(arguments)]:
            backend(settings.backend).fetch(settings, progress)
    for notice in notices:
        print(f"argocd-lab: {notice}", file=sys.stderr)
    print(f"All that is needed is in {cache_root()}.")
    return 0


def _describe(folder: LabFolder) -> Object:
    lab: Object = {"id": folder.id, "folder": str(folder.path), "logs": str(folder.logs)}
    try:
        problem = kept.why_unusable(folder)
        if folder.record.exists():
            record = folder.read_record()
            lab |= {
                key: vars(record)[key]
                for key in ("backend", "argocd_version", "timing", "tools", "notices")
            }
            lab |= {
                "kubeconfig": str(folder.argocd_kubeconfig),
                "repo": f"{record.git_url}{LEARNERS_REPO}.git",
            }
    except LabError as error:
        problem = str(error)
    return {**lab, "warm": kept.is_warm(folder), "running": not problem, "problem": problem}


def _as_text(lab: Object) -> str:
    state = "is running" if lab["running"] else f"is not running: {lab['problem']}"
    lines = [f"The {'warm ' * lab['warm']}lab {lab['id']} {state}"]
    if "backend" in lab:
        lines += [
            f"  {headline(lab)}",
            *(f"  {notice}" for notice in lab["notices"]),
            f"  repo: {lab['repo']}",
        ]
    return "\n".join([*lines, f"  logs: {lab['logs']}"])
