"""A repo with one app for each thing that `check` must find, pass or leave unjudged."""

from samples import (
    HOOK,
    URL,
    application,
    chart_showing,
    config_map,
    deployment,
    job,
    obj,
    secret,
    text,
    wave,
)

ARGO = "argoproj.io/v1alpha1"
GADGET = obj("toys.test/v1", "Gadget", "gadget")


def crd(group, kind):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    version = {"name": "v1", "served": True, "storage": True, "schema": schema}
    spec = {
        "group": group,
        "scope": "Namespaced",
        "names": {"kind": kind, "plural": f"{kind.lower()}s"},
        "versions": [version],
    }
    return obj(
        "apiextensions.k8s.io/v1", "CustomResourceDefinition", f"{kind.lower()}s.{group}", spec=spec
    )


def project(name, **spec):
    own = {
        "sourceRepos": ["https://git.example.invalid/team/*"],
        "destinations": [{"server": "https://prod.*", "namespace": "*"}],
    }
    own["clusterResourceWhitelist"] = [{"group": "", "kind": "Namespace"}]
    return obj(ARGO, "AppProject", name, spec=own | spec)


def helm(name, **options):
    return application(name, "chart", {"helm": options})


AUTOSCALER = obj(
    "autoscaling/v2",
    "HorizontalPodAutoscaler",
    "web",
    spec={
        "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"},
        "minReplicas": 3,
        "maxReplicas": 5,
    },
)
CLAIM = obj(
    "v1",
    "PersistentVolumeClaim",
    "data",
    spec={
        "accessModes": ["ReadWriteOnce"],
        "storageClassName": "gp3",
        "resources": {"requests": {"storage": "1Gi"}},
    },
)
BALANCER = obj("v1", "Service", "front", spec={"type": "LoadBalancer", "ports": [{"port": 80}]})
INGRESS = obj(
    "networking.k8s.io/v1",
    "Ingress",
    "front",
    spec={"defaultBackend": {"service": {"name": "front", "port": {"number": 80}}}},
)
CERTIFICATE = obj("cert-manager.io/v1", "Certificate", "tls")
LOGIN = secret(PASSWORD="hunter2-abc") | {
    "metadata": {"name": "login", "annotations": HOOK | wave(-1)}
}
FROM_LOGIN = [{"secretRef": {"name": "login"}}]

PLAIN = {
    "plain": [
        config_map(),
        deployment(readinessProbe={"tcpSocket": {"port": 80}, "initialDelaySeconds": 600}),
    ],
    "only-hooks": [config_map(annotations=HOOK)],
    "number": [config_map(port=80)],
    "no-crd": [obj("absent.test/v1", "Thing", "thing")],
    "unforeseen": [obj("v1", "Service", "web", spec={"ports": [{"port": 99999}]})],
    "twice": [config_map(mode="a"), config_map(mode="b")],
    "hook-fails": [
        config_map(),
        LOGIN,
        job("echo denied for $PASSWORD; exit 1", annotations=HOOK, envFrom=FROM_LOGIN, retries=6),
    ],
    "hook-vanishes": [
        config_map(),
        job(
            "echo last words; exit 1",
            annotations=HOOK | {"argocd.argoproj.io/hook-delete-policy": "HookFailed"},
        ),
    ],
    "hook-waits": [secret(PASSWORD="x"), job("true", annotations=HOOK, envFrom=FROM_LOGIN)],
    "hook-account": [
        config_map(),
        job("true", annotations=HOOK, pod={"serviceAccountName": "absent"}),
    ],
    "no-image": [deployment(image="registry.invalid/web")],
    "too-big": [deployment(resources={"requests": {"cpu": "100000"}})],
    "last-wave": [job("echo smoke failed; exit 1")],
    "autoscaled": [deployment(), AUTOSCALER],
    "cloud": [
        BALANCER,
        INGRESS,
        CLAIM,
        deployment(
            pod={"volumes": [{"name": "d", "persistentVolumeClaim": {"claimName": "data"}}]}
        ),
        job("migrate", image="flyway:10", annotations=wave(1)),
    ],
    "operator": [CERTIFICATE, config_map("after", wave(1))],
    "a-uses-crd": [GADGET],
    "z-brings-crd": [
        config_map("first", HOOK),
        crd("toys.test", "Gadget")
        | {"metadata": {"name": "gadgets.toys.test", "annotations": wave(1)}},
        job("sleep 2"),
    ],
}
FILES = {
    **{f"{name}/all.yaml": text(*objects) for name, objects in PLAIN.items()},
    **chart_showing(
        "chart", "greeting: default\nimage: {tag: v1}\n", "print .Values.greeting .Values.image.tag"
    ),
    **chart_showing("random", "", "randAlphaNum 9"),
    **chart_showing("overridden", "greeting: default\n", ".Values.greeting"),
    "overridden/.argocd-source.yaml": "helm: {parameters: [{name: greeting, value: file}]}\n",
    "chart/prod.yaml": "greeting: prod\n",
    "env/prod.yaml": "greeting: from-ref\n",
    "kust/kustomization.yaml": "resources: [web.yaml]\n",
    "kust/web.yaml": text(deployment()),
    "jsonnet/main.jsonnet": 'function(mode) {apiVersion: "v1", kind: "ConfigMap", '
    'metadata: {name: "j"}, data: {mode: mode}}',
    "broken/all.yaml": text(config_map()) + "  other: [unclosed\n",
    "empty/README.md": "nothing\n",
    "plain/local.yaml": text(config_map(port=80)),
    ".gitignore": "local.yaml\n",
    "crds.yaml": text(crd("cert-manager.io", "Certificate")),
}
APPS = [
    *(application(name) for name in PLAIN),
    *(application(name) for name in ("random", "broken", "empty", "no-path")),
    helm("helm", valueFiles=["prod.yaml"], parameters=[{"name": "image.tag", "value": "v2"}]),
    application(
        "kust",
        source={"kustomize": {"images": ["nginx=nginx:1.28-alpine"]}},
        syncPolicy={"syncOptions": ["CreateNamespace=true"]},
    ),
    application(
        "jsonnet", source={"directory": {"jsonnet": {"tlas": [{"name": "mode", "value": "x"}]}}}
    ),
    application("multi")
    | {
        "spec": {k: v for k, v in application("multi")["spec"].items() if k != "source"}
        | {
            "sources": [
                {
                    "repoURL": URL,
                    "path": "chart",
                    "helm": {"valueFiles": ["$values/env/prod.yaml"]},
                },
                {"repoURL": URL.removesuffix(".git"), "ref": "values"},
            ]
        }
    },
    application("allowed", "plain", project="team"),
    application("unknown-project", "plain", project="absent"),
    helm("root-relative", valueFiles=["chart/prod.yaml"]),
    application("wrong-kind", "plain", project="no-deployments"),
    application("wrong-cluster", "plain", project="staging-only"),
    application("wrong-repo", "plain", project="other-repos"),
    application("no-namespace", "plain", syncPolicy=None),
    helm("number-parameter", parameters=[{"name": "a", "value": 1}]),
    helm("both-values", values="greeting: a", valuesObject={"image": {"tag": "v3"}}),
    helm("typo-key", parameters=[{"name": "greting", "value": "a"}]),
    helm("typo-field", valuesFiles=["prod.yaml"]),
    application(
        "overridden", source={"helm": {"parameters": [{"name": "greeting", "value": "app"}]}}
    ),
    application(
        "no-group",
        "plain",
        ignoreDifferences=[{"kind": "Deployment", "jsonPointers": ["/spec/replicas"]}],
    ),
    application("wrong-image", "kust", {"kustomize": {"images": ["ngnix=ngnix:2"]}}),
    application(
        "wrong-patch",
        "kust",
        {
            "kustomize": {
                "patches": [
                    {"target": {"name": "absent"}, "patch": "- {op: add, path: /a, value: b}"}
                ]
            }
        },
    ),
    application(
        "typo-option",
        "plain",
        syncPolicy={"syncOptions": ["CreateNamespace=true", "ServerSideApply=True"]},
    ),
    application("remote", source={"repoURL": "http://127.0.0.1:9/other.git"}),
    application("plugin", "plain", {"plugin": {"name": "vault"}}),
    project("team"),
    project("no-deployments", namespaceResourceBlacklist=[{"group": "apps", "kind": "Deployment"}]),
    project(
        "staging-only",
        destinations=[{"server": "https://kubernetes.default.svc", "namespace": "*"}],
    ),
    project("other-repos", sourceRepos=["https://git.example.invalid/*"]),
]
