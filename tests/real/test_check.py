"""`argocd-lab check` against the real lab. One run covers many apps, to spare the starts."""

import hashlib
import json
import os

import pytest
from samples import (
    HOOK,
    URL,
    application,
    chart,
    chart_showing,
    config_map,
    deployment,
    job,
    obj,
    repository,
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
    "jsonnet/main.jsonnet": 'function(mode) {apiVersion: "v1", kind: "ConfigMap", metadata: {name: "j"}, data: {mode: mode}}',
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


def fingerprint(folder):
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return {path: hashlib.sha256(path.read_bytes()).hexdigest() for path in files}


def check(user, *args, expect=None):
    before = fingerprint(user.project)
    done = user.cli(
        "check", *args, "--json", expect=expect, KUBECONFIG=str(user.project / "pytest.ini")
    )
    assert done.stdout, done.stderr
    assert fingerprint(user.project) == before
    assert (user.labs(), user.processes()) == ([], [])
    return {app["name"]: app for app in json.loads(done.stdout)["apps"]}


def stages(app):
    return [(finding["stage"], finding["resource"]) for finding in app["findings"]]


@pytest.fixture(scope="module")
def apps(shared_user):
    repository(shared_user, FILES | {"apps/all.yaml": text(*APPS)})
    shared_user.git("add", "chart")
    return check(shared_user, "apps", "--apply=crds.yaml", expect=1)


@pytest.mark.parametrize(
    "name", ["plain", "helm", "kust", "jsonnet", "multi", "allowed", "a-uses-crd", "z-brings-crd"]
)
def test_a_healthy_app_has_no_finding(apps, name):
    app = apps[name]
    assert (app["findings"], app["not_judged"]) == ([], [])
    assert (app["ok"], app["sync"], app["health"], app["phase"]) == (
        True,
        "Synced",
        "Healthy",
        "Succeeded",
    )
    assert {
        "field": "spec.destination.server",
        "from": "https://prod.example.invalid",
        "to": "https://kubernetes.default.svc",
    } in app["rewrites"]


@pytest.mark.parametrize(
    ("name", "stage", "resource", "said"),
    [
        ("root-relative", "generation", None, "relative to the chart"),
        ("broken", "generation", None, "all.yaml"),
        ("no-path", "generation", None, "app path does not exist"),
        ("wrong-kind", "permission", "Deployment/web", "not permitted in project"),
        ("wrong-cluster", "permission", None, "server 'https://prod.example.invalid'"),
        ("wrong-repo", "permission", None, f"{URL} is not permitted"),
        ("number", "manifest", "ConfigMap/settings", "Put quotes"),
        ("no-crd", "manifest", "Thing/thing", "--apply"),
        ("unforeseen", "manifest", "Service/web", "must be between 1 and 65535"),
        ("twice", "manifest", None, "appeared 2 times"),
        ("number-parameter", "manifest", "Application/number-parameter", "must be of type string"),
        ("hook-fails", "hook", "Job/job", "denied for ********"),
        ("hook-vanishes", "hook", "Job/job", "last words"),
        ("hook-waits", "hook", "Job/job", 'secret "login" not found'),
        ("hook-account", "hook", "Job/job", 'serviceaccount "absent" not found'),
        ("no-image", "health", "Deployment/web", "ErrImagePull"),
        ("too-big", "health", "Deployment/web", "Insufficient cpu"),
        ("last-wave", "health", "Job/job", "smoke failed"),
        ("autoscaled", "drift", "Deployment/web", "HorizontalPodAutoscaler/web"),
        ("random", "drift", "ConfigMap/shown", "random"),
        ("empty", "prune", None, "render is empty"),
        ("both-values", "override", None, "discarded whole"),
        ("typo-key", "override", None, "Did you mean greeting?"),
        ("typo-field", "override", None, "spec.source.helm.valuesFiles"),
        ("overridden", "override", None, ".argocd-source.yaml replaces it"),
        ("no-group", "override", None, 'group: "apps"'),
        ("wrong-image", "override", None, "ngnix:2"),
        ("wrong-patch", "override", None, "patches[0]"),
        ("typo-option", "override", None, "Did you mean ServerSideApply=true?"),
    ],
)
def test_a_fault_lands_in_its_stage(apps, name, stage, resource, said):
    assert stages(apps[name]) == [(stage, resource)], apps[name]
    assert said in "{message} {fix}".format(**apps[name]["findings"][0])
    assert not apps[name]["ok"]


def test_a_missing_namespace_is_a_manifest_finding(apps):
    assert {stage for stage, _ in stages(apps["no-namespace"])} == {"manifest"}
    assert "CreateNamespace=true" in apps["no-namespace"]["findings"][0]["fix"]


def test_no_secret_is_shown(apps):
    assert "hunter2" not in json.dumps(apps)


@pytest.mark.parametrize(
    ("name", "is_ok", "resources", "said"),
    [
        (
            "cloud",
            True,
            {"Service/front", "Ingress/front", "PersistentVolumeClaim/data", "Job/job"},
            "flyway:10 was not executed",
        ),
        ("operator", True, {"Certificate/tls", None}, "never reached: ConfigMap/after"),
        ("unknown-project", True, {"AppProject/absent"}, "permits everything"),
        ("remote", False, {None}, "cannot read a remote source"),
        ("plugin", False, {None}, "no config management plugins"),
    ],
)
def test_what_the_lab_cannot_judge_is_listed(apps, name, is_ok, resources, said):
    assert (apps[name]["ok"], apps[name]["findings"]) == (is_ok, [])
    assert {item["resource"] for item in apps[name]["not_judged"]} == resources
    assert said in str(apps[name]["not_judged"])


def test_children_are_checked_on_each_cluster_and_a_cycle_ends(user):
    staging = {"name": "staging", "namespace": "leaf"}
    child_template = text(application("leaf", project="kids")).replace(URL, "{{ .Values.url }}")
    waits_for_children = (
        "return {status = obj.status and obj.status.health.status or 'Progressing'}"
    )
    files = {
        "root/a.yaml": text(
            application("root"),
            application("middle"),
            project("kids") | {"metadata": {"name": "kids", "namespace": "argocd"}},
        ),
        "root/b.yaml": text(
            application("twin", "twin", destination=staging), config_map("last", wave(1))
        ),
        **chart("middle", f"url: {URL}\n", child_template),
        "leaf/kustomization.yaml": "resources: [../outside/a.yaml]\n",
        "outside/a.yaml": text(config_map(mode="prod")),
        "twin/a.yaml": text(config_map(port=80)),
        "root.yaml": text(application("root")),
        "cm.yaml": text(
            config_map(
                "argocd-cm",
                **{
                    "url": "x",
                    "kustomize.buildOptions": "--load-restrictor LoadRestrictionsNone",
                    "resource.customizations.health.argoproj.io_Application": waits_for_children,
                },
            )
        ),
    }
    repository(user, files)
    apps = check(
        user, "root.yaml", "--argocd-cm=cm.yaml", "--ignore=manifest:ConfigMap/settings", expect=0
    )
    assert {name: app["phase"] for name, app in apps.items()} == {
        "root": "Succeeded",
        "middle": "Succeeded",
        "leaf": "Succeeded",
        "twin": "Failed",
    }
    assert apps["leaf"]["not_judged"] == []
    assert [each["stage"] for each in apps["twin"]["ignored"]] == ["manifest"]


def test_from_shows_what_a_change_would_prune_and_what_it_cannot_update(user):
    files = {
        "shop/web.yaml": text(deployment()),
        "shop/old.yaml": text(config_map("old")),
        "app.yaml": text(application("shop")),
    }
    repository(user, files)
    user.git("add", ".")
    user.git("commit", "-m", "first")
    (user.project / "shop/old.yaml").unlink()
    user.write({"shop/web.yaml": text(deployment()).replace("app: web", "app: renamed")})
    app = check(user, "app.yaml", "--from=HEAD", expect=1)["shop"]
    assert stages(app) == [("manifest", "Deployment/web"), ("prune", "ConfigMap/old")]
    assert "immutable" in app["findings"][0]["message"]


def test_files_as_people_save_them_give_the_same_result(user):
    def named(name):
        return text(application(name, "café shop"))

    anchored = (
        named("anchors")
        .replace("name: anchors", "name: &n anchors")
        .replace("namespace: anchors", "namespace: *n")
    )
    files = {
        "café shop/a.yaml": b"\xef\xbb\xbf" + text(config_map()).replace("\n", "\r\n").encode(),
        "my apps/bom.yaml": b"\xef\xbb\xbf" + named("bom").replace("\n", "\r\n").encode(),
        "my apps/wide.yaml": named("wide").encode("utf-16"),
        "my apps/noisé.YML": f"# a comment\n---\n---\n{text(config_map())}---\n{named('noise')}---\n",
        "my apps/anchors.yml": anchored,
        "my apps/tabs.json": b"\xef\xbb\xbf"
        + json.dumps(application("json", "café shop"), indent="\t").encode(),
        "my apps/list.yaml": text(
            {"apiVersion": "v1", "kind": "List", "items": [application("list", "café shop")]}
        ),
    }
    user.write(files)
    assert sorted(check(user, "my apps", "--repo=.", expect=0)) == [
        "anchors",
        "bom",
        "json",
        "list",
        "noise",
        "wide",
    ]


def test_a_link_does_not_lead_the_copy_outside(user, tmp_path):
    (tmp_path / "private.yaml").write_text(text(config_map(word="private-text")))
    repository(user, {"app.yaml": text(application("shop")), "shop/a.yaml": text(config_map("a"))})
    os.symlink(tmp_path / "private.yaml", user.project / "shop/b.yaml")
    app = check(user, "app.yaml", expect=1)["shop"]
    assert stages(app) == [("generation", None)]
    assert "symlink" in app["findings"][0]["message"]


@pytest.mark.parametrize(
    ("args", "said"),
    [
        (["check", "set.yaml"], "holds an ApplicationSet"),
        (["check", "other.yaml"], "holds no Application (it has: ConfigMap)"),
        (["check", "absent.yaml"], "Cannot read absent.yaml"),
        (["check", "broken.yaml"], "broken.yaml, line 2 is not valid YAML"),
        (["check", "many.json"], "the limit is 500"),
        (["check", "shape.yaml"], "spec.source must be a map"),
        (["check", "app.yaml", "--lab-backend=existing"], "refuses the existing backend"),
        (["explain", "app.yaml", "a", "--lab-backend=existing"], "refuses the existing backend"),
        (["check", "app.yaml", "--lab-backend=kind"], "--run-workloads"),
        (["check", "app.yaml", "--ignore=helth"], "there is no stage 'helth'"),
        (["check", "app.yaml", "--from=absent"], "has no commit 'absent'"),
        (["check", "app.yaml", "--argocd-cm=other.yaml"], "no ConfigMap named argocd-cm"),
        (["explain", "app.yaml", "a..b"], "is not a Helm key"),
        (["explain", "app.yaml", "a", "--app=other"], "Name one with --app: shop"),
    ],
)
def test_a_wrong_call_is_refused_before_any_lab_starts(user, args, said):
    files = {
        "app.yaml": text(application("shop")),
        "set.yaml": text(obj(ARGO, "ApplicationSet", "set")),
        "other.yaml": text(config_map()),
        "broken.yaml": "a: b\n c: d\n",
        "shape.yaml": text(application("shop") | {"spec": {"source": []}}),
        "many.json": json.dumps(
            {"kind": "List", "items": [application(f"a{n}") for n in range(501)]}
        ),
    }
    repository(user, files)
    done = user.cli(*args, "--json", expect=2)
    assert said in done.stderr
    assert (done.stdout, "starting" in done.stderr) == ("", False)


def test_a_repo_past_the_size_limit_is_refused(user):
    repository(user, {"app.yaml": text(application("shop"))})
    with (user.project / "dump.bin").open("wb") as sparse:
        sparse.truncate(2 << 30)
    assert "the limit is 1024" in user.cli("check", "app.yaml", expect=2).stderr
