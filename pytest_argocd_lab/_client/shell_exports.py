"""The variables that aim a shell's kubectl, argocd, helm and git at a lab."""

import shlex

from .._state.kept import FOLDER_VARIABLE
from .._util.files import write_text
from .connection import Connection


def exports(lab: Connection, repo_url: str, first_git_setting: int = 0) -> dict[str, str]:
    """`PATH` is the one folder to put before the shell's own."""
    folder, record = lab.folder, lab.record
    programs = folder.path / "bin"
    programs.mkdir(exist_ok=True)
    for name, target in lab.commands.programs.items():
        # Each call tells the keeper that the lab is in use.
        used, program = shlex.quote(str(folder.last_used)), shlex.quote(target)
        write_text(programs / name, f'#!/bin/sh\n: >{used}\nexec {program} "$@"\n', mode=0o700)
    # Git settings for this shell alone, after any that the shell has already.
    config = {f"url.{record.git_push_url}.insteadOf": record.git_url}
    config |= {"protocol.ext.allow": "user"} if record.git_shell else {}
    variables = {
        **(lab.commands.argocd_variables if lab.has_cli else {}),
        **{key: lab.environment()[key] for key in ("ARGOCD_CONFIG_DIR", "KUBECACHEDIR")},
        "KUBECONFIG": str(folder.argocd_kubeconfig),
        "ARGOCD_LAB_REPO": repo_url,
        FOLDER_VARIABLE: str(folder.path),
        "GIT_CONFIG_COUNT": str(first_git_setting + len(config)),
        "PATH": str(programs),
    }
    for number, (key, value) in enumerate(config.items(), first_git_setting):
        variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return variables
