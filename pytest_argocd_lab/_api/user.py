"""A person who is logged in to Argo CD."""

import os
from subprocess import CompletedProcess

from .._client.exclusive_tests import change_settings
from .._client.workspace import Workspace
from .._model import lab_needs
from .._model.errors import LabError
from .._model.objects import dig
from .._util.kube import ApiError
from .._util.waiting import DEFAULT_TIMEOUT, attempts


class User:
    """Made by `lab.user`."""

    def __init__(self, workspace: Workspace, name: str, policy: list[str]) -> None:
        self._workspace, self.name, lab = workspace, name, workspace.connection
        if reason := lab.record.unmet_needs.get(lab_needs.ARGOCD_SERVER):
            import pytest

            pytest.skip(f"needs {lab_needs.ARGOCD_SERVER}: {reason}")
        argocd_cm = lab.kube.get("ConfigMap", "argocd-cm", lab.namespace)
        if "login" not in dig(argocd_cm, "data", f"accounts.{name}", default=""):
            raise LabError(
                f"Argo CD has no account {name}. Give the test the marker "
                f'argocd_cm({{"accounts.{name}": "login"}}).'
            )
        self._token = lab.api.token_of(name)
        # Once Argo CD grants the last line, it has read the others.
        mark = workspace.unique("mark")
        lines = [*policy, f"p, {name}, certificates, get, {mark}, allow"]
        change_settings(workspace, "argocd-rbac-cm", {f"policy.{name}.csv": "\n".join(lines)})
        if not any(self._may(f"certificates/get/{mark}") for _ in attempts(DEFAULT_TIMEOUT / 2)):
            raise LabError(
                f"Argo CD does not accept the policy of {name}. Check each of its lines."
            )

    def __repr__(self) -> str:
        return f"<User {self.name}>"

    def argocd(
        self, *args: str | os.PathLike[str], check: bool = True, input: str = ""
    ) -> CompletedProcess[str]:
        """Runs the `argocd` command with this user's login."""
        __tracebackhide__ = True
        options = {"check": check, "input": input, "cwd": self._workspace.root}
        login = {"ARGOCD_AUTH_TOKEN": self._token}
        return self._workspace.connection.commands.argocd(args, login, **options)

    def _may(self, right: str) -> bool:
        try:
            answer = self._workspace.connection.api.call(
                "GET", f"account/can-i/{right}", token=self._token
            )
        except ApiError:  # the server has yet to learn of the account
            return False
        return answer.get("value") == "yes"
