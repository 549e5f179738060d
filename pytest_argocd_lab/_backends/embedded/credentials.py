"""A fresh key, certificate and token for each lab."""

import base64
import secrets
from pathlib import Path

from ..._gateway.certificates import self_signed, write_key
from ..._util.files import write_json, write_text
from .supervisor import LOOPBACK


class Credentials:
    def __init__(self, folder: Path) -> None:
        self.certificate = folder / "tls.crt"  # the API server's and the node's, and its own CA
        self.key = folder / "tls.key"
        self.signing_key = folder / "service-accounts.key"
        self.tokens = folder / "tokens.csv"
        self.admin_token = secrets.token_urlsafe(32)

        key = write_key(self.key)
        write_key(self.signing_key)
        write_text(self.certificate, self_signed(key, [LOOPBACK, "kubernetes"]))
        write_text(self.tokens, f"{self.admin_token},lab-admin,lab-admin,system:masters\n")

    def write_kubeconfig(self, path: Path, server: str, token: str, namespace: str) -> None:
        authority = base64.b64encode(self.certificate.read_bytes()).decode()
        cluster = {"server": server, "certificate-authority-data": authority}
        context = {"cluster": "argocd-lab", "user": "argocd-lab", "namespace": namespace}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "argocd-lab",
            "clusters": [{"name": "argocd-lab", "cluster": cluster}],
            "users": [{"name": "argocd-lab", "user": {"token": token}}],
            "contexts": [{"name": "argocd-lab", "context": context}],
        }
        write_json(path, config)
