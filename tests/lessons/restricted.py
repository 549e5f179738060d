"""The lab's cluster, registered once more under a service account with few rights.

Argo CD tells clusters apart by their URL, so a query string makes this one the test's own, and
the shared controller keeps its rights.
"""

import base64
import json

from pytest_argocd_lab import eventually

RBAC = "rbac.authorization.k8s.io"


class RestrictedCluster:
    def __init__(self, lab):
        self.lab = lab
        self.namespace = lab.namespace()
        self.server = f"{lab.api_server}?as={self.namespace}"
        self.user = f"system:serviceaccount:{self.namespace}:deployer"
        self.kubectl("create", "serviceaccount", "deployer")
        self.grant("get,list,watch", "*", group="*")
        config = {
            "bearerToken": self.kubectl("create", "token", "deployer").stdout.strip(),
            "tlsClientConfig": {"caData": base64.b64encode(self._authority().encode()).decode()},
        }
        metadata = {
            "name": f"cluster-{self.namespace}",
            "namespace": lab.argocd_namespace,
            "labels": {"argocd.argoproj.io/secret-type": "cluster"},
        }
        fields = {"name": self.namespace, "server": self.server, "namespaces": self.namespace}
        data = {**fields, "config": json.dumps(config)}
        lab.apply({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data})

    def kubectl(self, *args, **options):
        return self.lab.kubectl("-n", self.namespace, *args, **options)

    def grant(self, verbs, resource, group=""):
        name = f"{verbs}-{resource}".replace(",", "-").replace("*", "all")
        head = {"apiVersion": f"{RBAC}/v1", "metadata": {"name": name, "namespace": self.namespace}}
        rule = {"apiGroups": [group], "resources": [resource], "verbs": verbs.split(",")}
        self.lab.apply({**head, "kind": "Role", "rules": [rule]})
        role = {"apiGroup": RBAC, "kind": "Role", "name": name}
        subject = {"kind": "ServiceAccount", "name": "deployer", "namespace": self.namespace}
        self.lab.apply({**head, "kind": "RoleBinding", "roleRef": role, "subjects": [subject]})
        eventually(lambda: self.can(verbs.split(",")[0], resource.replace("*", "pods")))

    def can(self, verb, resource):
        answer = self.kubectl("auth", "can-i", verb, resource, f"--as={self.user}", check=False)
        return {"yes": True, "no": False}[answer.stdout.strip()]

    def app(self, path):
        destination = {"server": self.server, "namespace": self.namespace}
        options = {"automated": False, "sync_options": ["CreateNamespace=false"]}
        app = self.lab.app(path, spec={"destination": destination}, **options)
        app.wait_for(sync="OutOfSync")  # Argo CD has connected
        return app

    def _authority(self):
        read = ["get", "configmap", "kube-root-ca.crt", "-o", r"jsonpath={.data.ca\.crt}"]
        return eventually(lambda: self.kubectl(*read, check=False).stdout)
