"""From the calls of one test to the commands that do the same on `argocd-lab up`."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

from .._api.app import App
from .._api.app_set import AppSet
from .._api.lab import Lab
from .._client.repo import MAIN, Repo
from .._git.isolated import IsolatedGit
from .._model.objects import CRD, Object, qualified_kind
from .._util import yaml_writer
from .._util.call_log import Call
from .shell import Shell, as_printed, path

_STATUS = {
    "sync": "/status/sync/status",
    "sync_status": "/status/sync/status",
    "health": "/status/health/status",
    "phase": "/status/operationState/phase",
    "conditions": "/status/conditions/*/type",
}


class _NoCommand(Exception):
    """The test does something that only Python can."""


def commands(lab: Lab, calls: Sequence[Call], stem: str) -> str | None:
    """Return a script whose repo, apps and namespaces are named after `stem`, if there is one."""
    script = _Script(lab, calls, stem)
    try:
        lines = [line for line, _ in groupby(e for call in calls for e in script.lines(call))]
    except _NoCommand:
        return None
    text = "\n".join([f"begin {stem}", *lines])
    unused = (name for name in script.shell.variables.values() if f"${{{name}}}" not in text)
    for name in unused:
        text = re.sub(rf"\n{name}=.*", "", text)
    return text


class _Script:
    def __init__(self, lab: Lab, calls: Sequence[Call], stem: str) -> None:
        self._lab = lab
        apps = [call.result.name for call in calls if call.name == "app"]
        names = {
            name: stem + f"-{number}" * (number > 1)
            for own in (apps, lab._workspace.ledger.destinations)
            for number, name in enumerate(own, 1)
        }
        self.shell = Shell(names, {lab.repo.url: "ARGOCD_LAB_REPO"})

    def lines(self, call: Call) -> Iterator[str]:
        if isinstance(call.owner, App):
            yield from self._of_app(call.owner, call)
        elif call.is_awaited:
            raise _NoCommand
        elif isinstance(call.owner, Repo):
            yield from self._of_repo(call.owner, call)
        elif isinstance(call.owner, AppSet):
            yield from self._of_app_set(call.owner, call)
        elif isinstance(call.owner, Lab):
            yield from self._of_lab(call)
        else:
            yield f"sleep {call.arguments['seconds']:g}  # to see that nothing happens"

    def _of_lab(self, call: Call) -> Iterator[str]:
        match call.name, call.arguments:
            case "app", _:
                created = call.result._handle.created
                head = {key: created[key] for key in ("apiVersion", "kind")}
                metadata = {"name": call.result.name}
                yield from self._apply({**head, "metadata": metadata, "spec": created["spec"]})
            case "apply" | "apply_app_set", {"file_or_dict": dict(obj)}:
                yield from self._apply(obj)
            case "namespace", _:
                yield f"kubectl create namespace {self.shell.word(call.result)}"
            case "kubectl" | "helm" | "argocd", {"args": words} if "input" not in call.arguments:
                command = " ".join([call.name, *map(self._argument, words)])
                yield command + " || true" * bool(call.result.returncode)
            case _:
                raise _NoCommand

    def _of_repo(self, repo: Repo, call: Call) -> Iterator[str]:
        given, word = call.arguments, self.shell.word
        if repo is not self._lab.repo or given.get("branch", MAIN) != MAIN:
            raise _NoCommand
        match call.name:
            case "push":
                yield f"copy {' '.join(map(word, given['paths']))}"
            case "commit" | "replace":
                diff = IsolatedGit(repo.path).show("--format=", "-U1", "--no-renames", call.result)
                yield self.shell.here_document("git apply", re.sub(r"(?m)^index .*\n", "", diff))
            case "revert":
                yield f"git revert --no-commit {word(given['sha'])}"
            case "tag" if "revision" not in given:
                name = word(given["name"])
                yield f"git tag --force {name} && git push --quiet --force origin {name}"
                return
            case _:
                raise _NoCommand
        variable = self.shell.variables[call.result] = f"commit{len(self.shell.variables)}"
        yield from ("publish", f"{variable}=$(git rev-parse HEAD)")

    def _of_app_set(self, app_set: AppSet, call: Call) -> Iterator[str]:
        match call.name:
            case "update":
                yield self._patch(f"applicationset/{app_set.name}", call)
            case "wait_generated":
                for name in call.result:
                    yield f"kubectl wait --for=create application/{name}"
                yield "kubectl get applications"
            case _:
                raise _NoCommand

    def _of_app(self, app: App, call: Call) -> Iterator[str]:
        name, given = self.shell.word(app.name), call.arguments
        match call.name:
            case "wait_synced":
                yield f"settle {name}"
            case "wait_for":
                for key in (key for key in _STATUS if key in given):
                    yield f"await {name} {path(_STATUS[key])} {given[key]}"
            case "wait_failed":
                yield from self._await_failure(app, call.result)
            case "refresh":
                yield f"refresh {name}" + " --hard-refresh" * given.get("hard", False)
            case "sync":
                yield f"argocd app sync {name} --async" + " --prune" * given.get("prune", False)
            case "update":
                yield self._patch(f"application/{name}", call)
            case "delete":
                yield f"argocd app delete {name} --yes --cascade={given['cascade']}".lower()
                yield f"kubectl wait --for=delete application/{name}"
            case "child":
                yield f"kubectl wait --for=create application/{self.shell.word(given['name'])}"
            case "field" | "get" | "sync_status" | "health" | "phase" | "conditions":
                yield from self._read(app, call)
            case _ if call.is_awaited or call.name == "terminate":
                raise _NoCommand
            case _:
                yield from self._look(app, call)

    def _read(self, app: App, call: Call) -> Iterator[str]:
        namespace, resource = self._lab.argocd_namespace, f"application/{app.name}"
        value, word = call.result, self.shell.word
        match call.name, list(call.arguments.values()):
            case "field", [pointer]:
                pass
            case "field", [resource, pointer]:
                namespace = app.namespace
            case "get", [kind, name]:
                namespace, resource, pointer = app.namespace, f"{kind}/{name}", "/metadata/name"
                value = value and name
            case status, _:
                pointer = _STATUS[status]
                value = " ".join(value) if isinstance(value, list) else value
        wait = f"kubectl wait -n {word(namespace)} {word(resource)} --timeout=90s"
        if not call.is_awaited:
            yield self.shell.field(namespace, resource, pointer, value)
        elif call.name == "get":
            yield f"{wait} --for={'create' if value else 'delete'}"
        elif resource.startswith("application/"):
            yield f"await {word(app.name)} {word(path(pointer))} {word(as_printed(value))}"
        else:
            yield f"{wait} --for=create"
            yield f"{wait} --for={word(f'jsonpath={{{path(pointer)}}}={as_printed(value)}')}"

    def _look(self, app: App, call: Call) -> Iterator[str]:
        namespace, given = self.shell.word(app.namespace), call.arguments
        match call.name:
            case "names" if "prefix" in given:
                listing = f"kubectl get -n {namespace} {given['kind']} -o name"
                counted = f"{listing} | grep /{given['prefix']} | wc -l"
                yield self.shell.printing(counted, len(call.result))
            case "names":
                names = " ".join(call.result)
                yield self.shell.field(
                    app.namespace, given["kind"], "/items/*/metadata/name", names
                )
            case "list" | "changes":
                for kind in given.get("kinds") or [given["kind"]]:  # kubectl sorts only one kind
                    yield f"kubectl get -n {namespace} {kind} --sort-by=.metadata.creationTimestamp"
            case "logs":
                yield f"kubectl logs -n {namespace} --selector job-name --prefix"
            case "status" | "timeline":
                yield f"argocd app get {self.shell.word(app.name)} --show-operation"

    def _await_failure(self, app: App, message: str) -> Iterator[str]:
        pointer, value, text = _STATUS["phase"], "Failed", "/status/operationState/message"
        if "Retrying attempt" in message:
            pointer, value = "/status/operationState/retryCount", "'[1-9]'"
        elif message.startswith("Failed to load target state"):
            pointer, value, text = _STATUS["sync"], "Unknown", "/status/conditions/*/message"
        yield f"await {self.shell.word(app.name)} {path(pointer)} {value}"
        yield self.shell.field(self._lab.argocd_namespace, f"application/{app.name}", text, None)

    def _apply(self, obj: Object) -> Iterator[str]:
        yield self.shell.here_document("kubectl apply -f -", yaml_writer.dump(obj))
        if qualified_kind(obj) == CRD:
            yield f"kubectl wait --for=condition=Established crd/{obj['metadata']['name']}"

    def _patch(self, resource: str, call: Call) -> str:
        command = f"kubectl patch {resource} --type merge --patch-file /dev/stdin"
        return self.shell.here_document(
            command, yaml_writer.dump({"spec": call.arguments["spec_patch"]})
        )

    def _argument(self, word: object) -> str:
        if isinstance(word, Path):
            if not word.is_relative_to(self._lab.repo.path):
                raise _NoCommand
            word = word.relative_to(self._lab.repo.path)
        return self.shell.word(word)
