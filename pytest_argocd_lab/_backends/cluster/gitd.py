"""The git daemon inside a cluster, with a web server beside it for Helm repositories."""

from ..._model.objects import Object, labelled, manifest
from ..._state.folder import WEB_FOLDER, LabFolder
from .cluster_access import kubectl_words

NAMESPACE = "gitsrv"
ROOT = "/srv/git"
GIT_URL = f"git://gitd.{NAMESPACE}.svc.cluster.local:9418/"
WEB_URL = f"http://gitd.{NAMESPACE}.svc.cluster.local:8080/"
_WEB_IMAGE = "busybox:1.36"  # the lessons pull it anyway


def objects(image: str, labels: dict[str, str]) -> list[Object]:
    """`image` is Argo CD's own, which holds git and which the cluster needs in any case."""
    common = {
        "volumeMounts": [{"name": "repos", "mountPath": ROOT}],
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
    }
    daemon = ["git", "daemon", "--export-all", "--reuseaddr", "--verbose", f"--base-path={ROOT}"]
    web = f"mkdir -p {ROOT}/{WEB_FOLDER}; exec httpd -f -p 8080 -h {ROOT}/{WEB_FOLDER}"
    pod = {
        "automountServiceAccountToken": False,
        "terminationGracePeriodSeconds": 0,
        "securityContext": {
            "runAsUser": 999,
            "runAsNonRoot": True,
            "fsGroup": 999,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "volumes": [{"name": "repos", "emptyDir": {}}],
        "containers": [
            {"name": "gitd", "image": image, "args": daemon, **common},
            {"name": "web", "image": _WEB_IMAGE, "command": ["sh", "-c", web], **common},
        ],
    }
    selector = {"app": "gitd"}
    deployment = {
        "selector": {"matchLabels": selector},
        "template": {"metadata": {"labels": {**selector, **labels}}, "spec": pod},
    }
    ports = [{"name": "git", "port": 9418}, {"name": "web", "port": 8080}]
    made = [
        manifest("v1", "Namespace", NAMESPACE),
        manifest("v1", "Service", "gitd", NAMESPACE, spec={"selector": selector, "ports": ports}),
        manifest("apps/v1", "Deployment", "gitd", NAMESPACE, spec=deployment),
    ]
    return [labelled(obj, labels) for obj in made]


def shell(folder: LabFolder, kubectl: str) -> list[str]:
    """Runs a command in the daemon's container. That needs no host mount and no open port."""
    target = ["-n", NAMESPACE, "deploy/gitd", "-c", "gitd"]
    return [*kubectl_words(folder, kubectl), "exec", "-i", *target, "--"]


def push_url(shell_words: list[str]) -> str:
    escaped = [word.replace("%", "%%").replace(" ", "% ") for word in shell_words]
    return f"ext::{' '.join(escaped)} git %s {ROOT}/"
