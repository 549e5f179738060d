"""The fix that goes with a message. An unknown message still gets its stage's general one."""

import re
from collections.abc import Iterator
from dataclasses import replace

from .._model.findings import FieldPath, Finding, Stage
from .._model.keys import ResourceKey
from .._model.objects import Object

_NO_TEXT = (
    r"cannot unmarshal (number|bool)\b.*string|expected string|unrecognized type: string"
    r"|must be of type string"
)
_HOLD_TEXTS = "labels annotations data stringData matchLabels nodeSelector selector args command"
_KNOWN = [
    (
        "generation",
        r"Error: open \S+\.ya?ml: no such file|value file",
        "valueFiles are relative to the chart's folder. Start with / for the repo's root.",
    ),
    (
        "generation",
        r"app path does not exist",
        "Correct the path; it is relative to the repo's root.",
    ),
    (
        "generation",
        r"cannot get digest for revision .* not found",
        "Name a tag that the registry has. An oci:// URL must end with the chart's name, since "
        "Argo CD ignores `chart` beside it.",
    ),
    (
        "generation",
        r"no repository definition for http:",
        "Argo CD adds only a dependency's https:// and oci:// repositories. Use such a URL, or "
        "commit the dependency to the chart's charts folder.",
    ),
    ("generation", r"[Uu]nable to resolve", "Name a branch, tag or commit that the repo has."),
    (
        "generation",
        r"different revision of the same repo",
        "Give the chart and its values one revision, or keep them in two repos.",
    ),
    (
        "generation",
        r"must specify --enable-helm|security; file .* is not in or below|is not registered",
        "That takes a setting in argocd-cm. If production has it, give yours with "
        "--argocd-cm FILE.",
    ),
    ("generation", r"out-of-bounds symlink", "Remove the link, or make it point into the repo."),
    ("generation", r"no such file|evalsymlink", "Add the file, or correct its path."),
    (
        "generation",
        r"ya?ml: (line|unknown|did|found|mapping)|YAML|unmarshal",
        "Fix the YAML in the file that the message names.",
    ),
    (
        "permission",
        r"signature|GIT/GPG",
        "Sign the commit with a key that the project lists and that argocd-gpg-keys-cm holds.",
    ),
    (
        "permission",
        r"no matching service account",
        "Add the destination to the AppProject's destinationServiceAccounts.",
    ),
    (
        "permission",
        r"is forbidden: [Uu]ser",
        "Grant the verb to that service account in a Role. If production has the Role already, "
        "give it to `check` with --apply FILE.",
    ),
    (
        "permission",
        r"in namespace .* is not permitted to use project",
        "Add the app's namespace to the project's sourceNamespaces, or move the app to Argo CD's.",
    ),
    (
        "permission",
        r"application repo .* is not permitted",
        "Add the repo to the project's sourceRepos, or use another project. The URL must have the "
        "same form, HTTPS or SSH, and Argo CD does not expand {a,b} there.",
    ),
    (
        "permission",
        r"project",
        "Allow it in the AppProject (sourceRepos, destinations, resource lists), or use another.",
    ),
    (
        "manifest",
        r'namespaces? "[^"]*" not found',
        "Add the sync option CreateNamespace=true. If the cluster has the namespace already, "
        "give it to `check` with --apply FILE.",
    ),
    (
        "manifest",
        r"immutable|updates to \w+ spec|may not change",
        "Keep the old value, rename the resource, or have it recreated with the annotation "
        "argocd.argoproj.io/sync-options: Force=true,Replace=true.",
    ),
    (
        "manifest",
        _NO_TEXT,
        "Put quotes around the value: this field takes text.",
    ),
    ("manifest", r"Too long", "Add the sync option ServerSideApply=true."),
    ("manifest", r"appeared \d+ times", "Keep one definition: only the last is applied."),
    (
        "manifest",
        r"excluded in the settings",
        "Remove it, or change resource.exclusions in argocd-cm.",
    ),
    (
        "hook|health",
        r"runAsNonRoot",
        "Set securityContext.runAsUser to a number above 0, or use an image that has such a user.",
    ),
    (
        "health",
        r"exited with 0",
        "Its command ends, and a server's must not. Keep it in the foreground, or make it a Job.",
    ),
    ("hook|health", r"ImagePull|InvalidImageName", "Correct the image's name, tag or pull secret."),
    (
        "hook",
        r"(CreateContainerConfigError|FailedMount|FailedCreate).*(not found|couldn't find)",
        "A PreSync hook runs before the app's own resources exist. Make what it needs a hook in "
        "an earlier wave, or give it to `check` with --apply FILE if the cluster has it already.",
    ),
    (
        "health",
        r"(CreateContainerConfigError|FailedMount|FailedCreate).*(not found|couldn't find)",
        "Add what is missing. If the cluster has it already, give it to `check` with --apply FILE.",
    ),
    (
        "hook|health",
        r"Unschedulable",
        "Lower the pod's requests, or correct what it asks of a node.",
    ),
    (
        "hook",
        r"exited with 127",
        "Correct the command's name. The simulated node has this machine's tools and not the "
        "image's; --lab-backend kind runs the image itself.",
    ),
]

_GENERAL = {
    Stage.GENERATION: "Fix what the message names; the tool fails alike when you run it yourself.",
    Stage.PERMISSION: (
        "Grant the verb to Argo CD's service account in a Role, or drop the resource."
    ),
    Stage.MANIFEST: "Fix the manifest; `kubectl apply --dry-run=server` gives the same answer.",
    Stage.HOOK: "Fix the hook. Nothing after it is applied until it succeeds.",
    Stage.HEALTH: "Fix what the message names; `kubectl describe` on the resource tells more.",
}


def with_fix(stage: Stage, resource: ResourceKey | None, message: str) -> Finding:
    fixes = (
        fix
        for stages, pattern, fix in _KNOWN
        if stage in stages.split("|") and re.search(pattern, message)
    )
    return Finding(stage, resource, message, next(fixes, _GENERAL.get(stage, "")))


def with_unquoted_fields(finding: Finding, manifest: Object | None) -> Finding:
    """Adds to an error about a value that is no text which fields those are. The API omits that."""
    paths = list(_unquoted(manifest, ())) if re.search(_NO_TEXT, finding.message) else []
    if not paths:
        return finding
    names = ", ".join(".".join(map(str, path)) for path in paths[:5])
    return replace(finding, message=f"{names} must be text: {finding.message}", field=paths[0])


def _unquoted(value: object, path: FieldPath) -> Iterator[FieldPath]:
    if isinstance(value, dict | list):
        for step, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _unquoted(inner, (*path, step))
    elif isinstance(value, int | float) and len(path) > 1:
        is_a_variable = path[-1] == "value" and path[-3:-2] in (("env",), ("parameters",))
        if is_a_variable or path[-2] in _HOLD_TEXTS.split():
            yield path
