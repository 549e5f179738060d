"""What upstream's image holds beside the argocd binary, laid out in the lab's work folder."""

import os
import shlex
import shutil
from pathlib import Path

from ..._tools.cache import Tool
from ..._util.files import write_text
from .programs import Programs
from .supervisor import Supervisor

# The repo-server reads a signature's verdict from this output, in which nothing means unsigned.
# Only a failure of git itself may end it with another status than 0.
_GIT_VERIFY = """\
[ -n "$1" ] || { echo "name the revision to verify" >&2; exit 1; }
object=commit
if git describe --exact-match "$1" >/dev/null 2>&1; then object=tag; fi
verdict=$(git "verify-$object" "$1" 2>&1)
status=$?
if [ "$status" -gt 1 ]; then
  printf '%s\\n' "$verdict" >&2
  exit "$status"
fi
case "$object $status $verdict" in "tag 1 error:"*) verdict= ;; esac
printf '%s\\n' "$verdict"
"""
# Asked for the secret half of a public key, gpg fails. The repo-server wants that as an answer.
_GPG = 'gpg "$@" 2>&1\nexit 0\n'
# Programs that only some repos need, each with the feature that does.
_OPTIONAL = {
    "git-lfs": "a repo with LFS enabled",
    "ssh": "a repo with an SSH address",
    "connect-proxy": "an SSH repo behind a proxy",
    "tar": "a chart with no size limit",
}


class Image:
    def __init__(self, supervisor: Supervisor) -> None:
        work = supervisor.folder.work
        self._supervisor = supervisor
        self._bin, self._config = work / "bin", work / "config"
        self.gpg_keys = self._config / "gpg-source"
        for folder in (self._bin, self.gpg_keys, self._config / "tls", work / "gnupg"):
            folder.mkdir(0o700, parents=True)
        write_text(self._config / "ssh" / "ssh_known_hosts", "")
        self.argocd = str(self._bin / "argocd")  # git asks for passwords through this name
        self._add_script("git-verify-wrapper.sh", _GIT_VERIFY)
        self._add_script("gpg-wrapper.sh", _GPG)
        for name, feature in _OPTIONAL.items():
            if found := shutil.which(name):
                (self._bin / name).symlink_to(Path(found).absolute())
            else:
                refusal = f"argocd-lab: {feature} needs {name}. Install it, and start a new lab."
                self._add_script(name, f"echo {shlex.quote(refusal)} >&2\nexit 127\n")

    def use(self, programs: Programs) -> None:
        self._programs = programs
        self._supervisor.folder.remove(Path(self.argocd))
        Path(self.argocd).symlink_to(programs.argocd)

    def variables(self) -> dict[str, str]:
        programs = self._programs
        tools = [programs.helm.prefix / "bin", programs.kustomize.prefix / "bin"]
        path: list[Path | str] = [
            self._bin,
            *tools,
            Path(programs.git).parent,
            programs.gpg.prefix / "bin",
        ]
        path.append(os.defpath)
        return {
            "PATH": os.pathsep.join(map(str, path)),
            "ARGOCD_GNUPGHOME": str(self._supervisor.folder.work / "gnupg"),
            # A check's copy of the repo is unsigned, and a keyring is slow to make.
            "ARGOCD_GPG_ENABLED": str(not self._supervisor.folder.settings().for_check).lower(),
            "ARGOCD_GPG_DATA_PATH": str(self.gpg_keys),
            "ARGOCD_SSH_DATA_PATH": str(self._config / "ssh"),
            "ARGOCD_TLS_DATA_PATH": str(self._config / "tls"),
            "GIT_CONFIG_NOSYSTEM": "1",
            "GRPC_ENABLE_TXT_SERVICE_CONFIG": "false",
            "TZ": "UTC",  # before 3.5, a signature's date is not understood in every zone
        }

    def files(self) -> list[Path]:
        """Return what the repo-server's sandbox must show for these programs to run."""
        programs = self._programs
        git = Tool(Path(programs.git).resolve().parent.parent, "of the system")
        tools = (programs.helm, programs.kustomize, programs.gpg, git)
        links = [path for path in self._bin.iterdir() if path.is_symlink()]
        return [
            self._bin,
            self._config,
            Path(programs.git),
            *(link.readlink() for link in links),
            *(folder for tool in tools for folder in tool.files()),
        ]

    def mount_gpg_keys(self, keys: dict[str, str]) -> None:
        """Does for argocd-gpg-keys-cm what its volume does in the repo-server's pod."""
        for path in self.gpg_keys.iterdir():
            if path.name not in keys:
                self._supervisor.folder.remove(path)
        for name, key in keys.items():
            write_text(self.gpg_keys / name, key)

    def _add_script(self, name: str, body: str) -> None:
        write_text(self._bin / name, f"#!/bin/sh\n{body}", mode=0o700)
