"""For each fix, files that earn it and the edit that follows it."""

import hashlib
import json
from pathlib import Path

from fix_case_shapes import (
    ANYWHERE,
    Case,
    annotated,
    app_file,
    in_app,
    in_change,
    in_files,
    in_manifests,
    in_project,
    in_set,
    manifests,
    with_generator,
    with_helm,
    with_kustomize,
    with_options,
    with_rule,
)
from samples import (
    CASCADES,
    HOOK,
    URL,
    app_set,
    autoscaler,
    chart,
    chart_showing,
    claim,
    config_map,
    crd,
    deployment,
    elements,
    in_git,
    job,
    kyverno_crd,
    kyverno_policy,
    late_binding_class,
    mounting,
    obj,
    project,
    pruning_app,
    quota,
    service,
    stateful_set,
    text,
    wave,
)

from pytest_argocd_lab._model.fixes import Fix

ARGO = "argocd.argoproj.io"
OPTIONS, RBAC = f"{ARGO}/sync-options", "rbac.authorization.k8s.io"
CREATES = ["CreateNamespace=true"]
SHARED = {
    **chart_showing("charts/shown", "mode: blue\n", ".Values.mode"),
    **chart_showing("charts/random", "", "randAlpha 12"),
    "plain/a.yaml": text(config_map()),
    "overlay/a.yaml": text(deployment()),
    "overlay/kustomization.yaml": "resources: [a.yaml]\n",
}


def patch_of(name):
    patch = '[{"op": "replace", "path": "/spec/replicas", "value": 2}]'
    return {"patches": [{"target": {"kind": "Deployment", "name": name}, "patch": patch}]}


def matrix(*generators):
    return {"matrix": {"generators": list(generators)}}


def with_metadata(manifest, **metadata):
    return manifest | {"metadata": manifest["metadata"] | metadata}


def without_replicas(workload):
    return workload | {"spec": {k: v for k, v in workload["spec"].items() if k != "replicas"}}


def two_sources(revision):
    values = {"repoURL": URL, "targetRevision": "main", "ref": "v"}
    own = {"repoURL": URL, "targetRevision": revision, "path": "charts/shown"}
    own["helm"] = {"valueFiles": ["$v/charts/shown/values.yaml"]}
    return {"sources": [own, values], "source": {"repoURL": ""}}


def set_in_a_chart(parameter):
    template = text(app_set("escape-for-helm", [elements("a", "b")], "escape-PARAMETER", "plain"))
    return chart("escape", "", template.replace("PARAMETER", parameter))


def with_dependency(repository):
    """Return a chart with a lock file. Without one, Helm adds the repository by itself."""
    listed = [{"name": "shown", "version": "0.1.0", "repository": repository}]
    digest = hashlib.sha256(json.dumps([listed, listed], separators=",:").encode()).hexdigest()
    metadata = {"apiVersion": "v2", "name": "top", "version": "1.0.0", "dependencies": listed}
    lock = {"dependencies": listed, "digest": f"sha256:{digest}"}
    return {"Chart.yaml": text(metadata), "Chart.lock": text(lock)}


def named(expression):
    return chart(".", "", f"apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a-{expression}\n")


def fleeting(**annotations):
    own = job("true", annotations=annotations)
    return [config_map(), own | {"spec": own["spec"] | {"ttlSecondsAfterFinished": 0}}]


READS = {"envFrom": [{"configMapRef": {"name": "settings"}}]}
BIG = [config_map(text="x" * 270_000)]
LATE = {"storageClassName": "late"}
THING = obj("added.test/v1", "Thing", "one")
OCI = {"repoURL": "oci://registry.example.invalid/shown", "path": "."}
OUTSIDE = {"namespace": "team"}

OF_ONE_TREE = [
    with_options(Fix.DID_YOU_MEAN, ["ServerSideAply=true"], ["ServerSideApply=true"]),
    in_app(
        Fix.CORRECT,
        "charts/port",
        *({"source": {"helm": {"valuesObject": {"port": port}}}} for port in (70000, 8080)),
        chart("charts/port", "port: 80\n", text(service()).replace("80", "{{ .Values.port }}")),
    ),
    in_app(
        Fix.FORCE_STRING,
        "charts/upper",
        *(
            {"source": {"helm": {"parameters": [{"name": "mode", "value": "12", **more}]}}}
            for more in ({}, {"forceString": True})
        ),
        chart_showing("charts/upper", "mode: a\n", "upper .Values.mode"),
    ),
    in_app(
        Fix.ESCAPE_DOTS,
        "charts/dots",
        *(
            {"source": {"helm": {"parameters": [{"name": name, "value": "b"}]}}}
            for name in ("flags.log.level", r"flags.log\.level")
        ),
        chart_showing("charts/dots", "flags: {log.level: a}\n", "toJson .Values.flags"),
    ),
    with_helm(
        Fix.OVERWRITTEN,
        *({"parameters": [{"name": "mode", "value": v} for v in values]} for values in ("ab", "b")),
    ),
    in_app(
        Fix.RECURSE,
        "nested",
        {},
        {"source": {"directory": {"recurse": True}}},
        {"nested/in/a.yaml": text(config_map())},
    ),
    in_set(
        Fix.REPEAT_ENTRIES,
        *(
            {"own": {"templatePatch": f"spec: {{syncPolicy: {{syncOptions: [{options}]}}}}"}}
            for options in ("PruneLast=true", "PruneLast=true, CreateNamespace=true")
        ),
    ),
    with_generator(
        Fix.TOP_LEVEL_KEY,
        *(
            {"merge": {"mergeKeys": [key], "generators": [elements("a", "b", at={"x": "y"})] * 2}}
            for key in ("at.x", "env")
        ),
    ),
    with_generator(Fix.TWO_GENERATORS, matrix(elements("a")), matrix(elements("a"), elements("a"))),
    with_generator(
        Fix.FLATTEN,
        matrix(elements("a"), matrix(elements("a"), matrix(elements("a"), elements("a")))),
        matrix(elements("a"), matrix(elements("a"), elements("a"))),
    ),
    with_generator(
        Fix.PATH_PREFIX,
        *(
            matrix(
                in_git("directories", "plain"),
                {"git": in_git("directories", "overlay")["git"] | more},
            )
            for more in ({}, {"pathParamPrefix": "second"})
        ),
        go=False,
    ),
    Case(
        Fix.NESTED_ELEMENT,
        "nested-element",
        *(
            {
                "apps/ne.yaml": text(
                    app_set("nested-element", [elements("a", at={"x": "y"})], "ne", "plain", go)
                )
            }
            for go in (False, True)
        ),
    ),
    in_manifests(
        Fix.ADD_NAMESPACE,
        [with_metadata(config_map(), namespace="further")],
        [with_metadata(config_map(), namespace="further"), obj("v1", "Namespace", "further")],
    ),
    in_manifests(
        Fix.HOOK_EXIT, *([config_map(), job(f"exit {code}", annotations=HOOK)] for code in (3, 0))
    ),
    in_manifests(
        Fix.COMMAND, *([config_map(), job(line, annotations=HOOK)] for line in ("exit 127", "true"))
    ),
    in_manifests(
        Fix.INTO_NAMESPACE,
        *(
            [with_metadata(obj("v1", "Namespace", "into-namespace"), labels=labels)]
            for labels in ({"c": "d"}, {"a": "b"})
        ),
        syncPolicy={"managedNamespaceMetadata": {"labels": {"a": "b"}}, "syncOptions": CREATES},
    ),
    in_app(
        Fix.OCI_TAG,
        None,
        {"source": OCI | {"targetRevision": "9.9.9"}},
        {"source": OCI | {"targetRevision": "0.1.0"}},
    ),
    in_files(
        Fix.HTTP_DEPENDENCY,
        with_dependency("http://charts.example.invalid"),
        with_dependency("https://charts.example.invalid"),
    ),
    in_app(
        Fix.REVISION,
        "plain",
        {"source": {"targetRevision": ">=2.0.0"}},
        {"source": {"targetRevision": "v1.0.0"}},
    ),
    in_app(Fix.ONE_REVISION, None, two_sources("v1.0.0"), two_sources("main")),
    in_files(
        Fix.MISSING_FILE,
        {"kustomization.yaml": "resources: [a.yaml]\n"},
        {"a.yaml": text(config_map())},
    ),
    in_files(Fix.YAML, {"a.yaml": text(config_map()) + "  a: [\n"}, {"a.yaml": text(config_map())}),
    Case(
        Fix.SAME_NAME,
        "same-name",
        app_file("same-name", "plain")
        | {"apps/twin.yaml": text(pruning_app("same-name", "overlay"))},
        {"apps/twin.yaml": text(pruning_app("twin", "overlay"))},
    ),
    in_set(Fix.DISTINCT_NAMES, {"app_name": "one-name"}, {}),
    in_set(Fix.VALID_NAMES, {"envs": ["A_b"]}, {"envs": ["a-b"]}),
    in_set(Fix.GO_TEMPLATE, {"go": False}, {}),
    in_set(
        Fix.NO_DOT,
        {"go": False, "app_name": "no-dot-{{env}}-{{.env}}"},
        {"go": False, "app_name": "no-dot-{{env}}-{{env}}"},
    ),
    in_set(
        Fix.PARAMETER_NAME,
        {"app_name": "parameter-{{.evn}}", "envs": ["a"]},
        {"app_name": "parameter-{{.env}}"},
    ),
    Case(
        Fix.ESCAPE_FOR_HELM,
        "escape-for-helm",
        app_file("escape", namespace="argocd") | set_in_a_chart("{{ .env }}"),
        set_in_a_chart("{{ `{{ .env }}` }}"),
    ),
    in_project(
        Fix.SOURCE_REPOS, {"sourceRepos": ["https://other.invalid/*"]}, {"sourceRepos": [URL]}
    ),
    in_project(Fix.PERMIT, {"destinations": [{"server": "*", "namespace": "other"}]}, {}),
    Case(
        Fix.ADD_PROJECT,
        "add-project",
        app_file("add-project", "plain", project="new"),
        {"apps/new.yaml": text(project("new", **ANYWHERE))},
    ),
    in_app(Fix.CREATE_NAMESPACE, "plain", {"syncPolicy": None}, {}),
    in_manifests(Fix.QUOTES, [config_map(port=80)], [config_map(port="80")]),
    in_app(
        Fix.SERVER_SIDE_APPLY,
        "big",
        {},
        {"options": ["ServerSideApply=true"]},
        manifests("big", BIG),
    ),
    in_manifests(Fix.ONE_DEFINITION, [config_map(mode="a"), config_map(mode="b")], [config_map()]),
    in_manifests(
        Fix.SERVED_VERSION,
        *(
            [obj(f"policy/{v}", "PodDisruptionBudget", "web", spec={"minAvailable": 0})]
            for v in ("v1beta1", "v1")
        ),
    ),
    in_manifests(
        Fix.QUOTA,
        [quota(pods="1"), deployment(replicas=2)],
        [quota(pods="2"), deployment(replicas=2)],
    ),
    in_manifests(
        Fix.RUN_AS_USER,
        *(
            [deployment(securityContext={"runAsNonRoot": True, **more})]
            for more in ({}, {"runAsUser": 7})
        ),
    ),
    in_manifests(
        Fix.FOREGROUND,
        *([deployment(command=["sh", "-c", script])] for script in ("true", "sleep 9999")),
    ),
    in_manifests(Fix.IMAGE, [deployment(image="registry.invalid/web")], [deployment()]),
    in_manifests(Fix.ADD_MISSING, [deployment(**READS)], [deployment(**READS), config_map()]),
    in_manifests(
        Fix.EARLIER, *([deployment(**READS), config_map(annotations=wave(n))] for n in (1, 0))
    ),
    in_manifests(
        Fix.REQUESTS,
        *([deployment(resources={"requests": {"cpu": cpu}})] for cpu in ("100000", "10m")),
    ),
    in_manifests(
        Fix.FIRST_CONSUMER,
        *([late_binding_class(), claim(annotations=wave(n), **LATE), mounting()] for n in (-1, 0)),
    ),
    Case(
        Fix.ONE_OWNER,
        "one-owner",
        app_file("one-owner", "plain") | app_file("one-rival", "plain", namespace="one-owner"),
        {"apps/one-rival.yaml": None},
    ),
    in_manifests(
        Fix.REPLICAS,
        *(
            [own, autoscaler(minReplicas=2, maxReplicas=3)]
            for own in (deployment(), without_replicas(deployment()))
        ),
    ),
    in_app(
        Fix.FIXED_VALUE,
        "charts/random",
        {},
        {
            "options": ["RespectIgnoreDifferences=true"],
            "ignoreDifferences": [{"kind": "ConfigMap", "jsonPointers": ["/data/shown"]}],
        },
    ),
    in_files(Fix.FIXED_NAME, named("{{ randNumeric 12 }}"), named("fixed")),
    in_manifests(Fix.JOB_AS_HOOK, fleeting(), [config_map(), job("true", annotations=HOOK)]),
    in_manifests(
        Fix.DROPPED_FROM_CHILD,
        *(
            [pruning_app("dropper", "plain", own)]
            for own in ({"directory": {"recurse": False}}, None)
        ),
    ),
    in_manifests(
        Fix.AS_STORED,
        [crd("Box", "stored.test", preserveUnknownFields=False)],
        [crd("Box", "stored.test")],
    ),
    in_files(Fix.ALLOW_EMPTY, {"a.txt": "No manifest.\n"}, {"a.yaml": text(config_map())}),
    in_manifests(Fix.NO_HOOK, [claim(annotations=HOOK), mounting()], [claim(), mounting()]),
    with_options(Fix.REMOVE, ["Quickly=please"], []),
    annotated(Fix.CHOOSE, {f"{ARGO}/hook": "Early"}, {f"{ARGO}/hook": "PreSync"}),
    in_app(
        Fix.INTO_SOURCES,
        "plain",
        {"sources": [{"repoURL": URL, "path": "overlay"}]},
        {
            "source": {"repoURL": ""},
            "sources": [{"repoURL": URL, "path": path} for path in ("overlay", "plain")],
        },
    ),
    in_app(
        Fix.ADD_SYNC_OPTION,
        "plain",
        *(
            {
                "namespace": namespace,
                "syncPolicy": {
                    "managedNamespaceMetadata": {"labels": {"a": "b"}},
                    "syncOptions": options,
                },
            }
            for namespace, options in (("kube-public", []), ("kube-public", CREATES))
        ),
    ),
    with_helm(
        Fix.INTO_VALUES_OBJECT,
        {"values": "mode: red", "valuesObject": {}},
        {"valuesObject": {"mode": "red"}},
    ),
    in_files(
        Fix.IN_SOURCE_FILE,
        chart_showing(".", "mode: a\n", ".Values.mode")
        | {".argocd-source.yaml": "helm: {releaseName: a}\n"},
        {".argocd-source.yaml": "helm: {}\n"},
        source={"helm": {"releaseName": "b"}},
    ),
    with_helm(Fix.VALUE_NAME, {"valuesObject": {"tint": "red"}}, {"valuesObject": {"mode": "red"}}),
    with_helm(
        Fix.DOUBLE_DOLLAR,
        *(
            {"parameters": [{"name": "mode", "value": value}]}
            for value in ("at-${TOWN}", "at-$${TOWN}")
        ),
    ),
    with_kustomize(
        Fix.IMAGE_OVERRIDE, {"images": ["web=nginx:1.28"]}, {"images": ["nginx=nginx:1.28"]}
    ),
    with_kustomize(Fix.PATCH_TARGET, patch_of("wbe"), patch_of("web")),
    with_rule(Fix.RULE_TARGET, {"kind": "{Job,StatefulSet}"}),
    with_rule(Fix.RULE_GROUP, {"group": ""}),
    in_app(
        Fix.JQ_PATH,
        "overlay",
        *(
            {"ignoreDifferences": [{"group": "apps", "kind": "Deployment", **paths}]}
            for paths in (
                {"jsonPointers": ["/spec/template/spec/containers/*/image"]},
                {"jqPathExpressions": [".spec.template.spec.containers[].image"]},
            )
        ),
    ),
    with_rule(Fix.JSON_POINTER, {"jsonPointers": ["spec.replicas"]}),
    with_helm(Fix.SPELLING, {"valuesFiles": ["values.yaml"]}, {"valueFiles": ["values.yaml"]}),
    annotated(
        Fix.COMMAS, {OPTIONS: "Prune=false Delete=false"}, {OPTIONS: "Prune=false,Delete=false"}
    ),
    with_options(
        Fix.OWN_ENTRY, ["Validate=false,PruneLast=true"], ["Validate=false", "PruneLast=true"]
    ),
    Case(
        Fix.OPTION_ON_RESOURCE,
        "forced",
        app_file("forced", options=["Force=true"]) | manifests("forced", [config_map()]),
        app_file("forced") | manifests("forced", [config_map(annotations={OPTIONS: "Force=true"})]),
    ),
    annotated(Fix.OPTION_ON_APP, {OPTIONS: CREATES[0]}, None),
    in_manifests(
        Fix.AS_ANNOTATION,
        [with_metadata(config_map(), labels=wave(1))],
        [config_map(annotations=wave(1))],
    ),
    annotated(Fix.WAVE_NUMBER, wave("first"), wave(1)),
]


def settings(name, **data):
    return {f"{name}.yaml": text(with_metadata(config_map(name, **data), namespace="argocd"))}


def rolling(*envs):
    step = {"matchExpressions": [{"key": "env", "operator": "In", "values": list(envs)}]}
    own = {"strategy": {"type": "RollingSync", "rollingSync": {"steps": [step]}}}
    manifest = app_set("rolling", [elements("a", "b")], "rolling-{{.env}}", "plain", own=own)
    manifest["spec"]["template"]["metadata"]["labels"] = {"env": "{{.env}}"}
    return {"apps/rolling.yaml": text(manifest)}


def role(*resources):
    rule = {"apiGroups": [""], "resources": list(resources), "verbs": ["*"]}
    binding = {
        "roleRef": {"apiGroup": RBAC, "kind": "Role", "name": "deployer"},
        "subjects": [{"kind": "ServiceAccount", "name": "deployer", "namespace": "default"}],
    }
    return {
        "applied.yaml": text(
            obj(f"{RBAC}/v1", "Role", "deployer", rules=[rule]),
            obj(f"{RBAC}/v1", "RoleBinding", "deployer", **binding),
        )
    }


def accounts(server):
    entry = {"server": server, "namespace": "*", "defaultServiceAccount": "default:deployer"}
    return {"destinationServiceAccounts": [entry]}


PARAMS = "argocd-cmd-params-cm"
PROGRESSIVE = {"applicationsetcontroller.enable.progressive.syncs": "true"}
IMPERSONATES = {"application.sync.impersonation.enabled": "true"}
EXCLUDES = {"resource.exclusions": "- {apiGroups: [''], kinds: [Service], clusters: ['*']}"}
STAGING = {"destination": {"name": "staging", "namespace": "a"}}
CLUSTERS = '[[clusters]]\nname = "{0}"\nserver = "https://{0}.example.invalid"\n'
IN_DEFAULT = {"namespace": "default", "syncPolicy": None}

# Each of these lists changes what all apps of its repo get.
OF_SETTINGS = [
    Case(
        Fix.BUILD_OPTIONS,
        "build-options",
        app_file("build-options", "reaches")
        | {"reaches/kustomization.yaml": "resources: [../plain/a.yaml]\n"}
        | settings("argocd-cm", **EXCLUDES),
        settings(
            "argocd-cm", **{"kustomize.buildOptions": "--load-restrictor LoadRestrictionsNone"}
        ),
    ),
    Case(
        Fix.EXCLUDED,
        "excluded",
        app_file("excluded") | manifests("excluded", [service(), config_map()]),
        {},
    ),
    Case(
        Fix.PROGRESSIVE_SYNCS,
        "rolling",
        rolling("a", "b")
        | settings(
            PARAMS, **dict.fromkeys(PROGRESSIVE, "false"), **{"application.namespaces": "other"}
        ),
        settings(PARAMS, **PROGRESSIVE, **{"application.namespaces": "other,team"}),
    ),
    Case(
        Fix.WATCH_NAMESPACE,
        "watched",
        app_file("watched", "plain", metadata=OUTSIDE, project="team")
        | {"apps/team.yaml": text(project("team", sourceNamespaces=["team"], **ANYWHERE))},
        {},
    ),
    Case(
        Fix.ADD_CLUSTER,
        "add-cluster",
        app_file("add-cluster", "plain", **STAGING) | {"argocd-lab.toml": CLUSTERS.format("prod")},
        {"argocd-lab.toml": CLUSTERS.format("prod") + CLUSTERS.format("staging")},
    ),
    Case(
        Fix.FETCH_REVISION,
        "fetch-revision",
        app_file("fetch-revision", "plain", {"targetRevision": "production"}),
        {},
    ),
]
OF_RIGHTS = [
    in_project(Fix.SERVICE_ACCOUNT, accounts("https://other.*"), accounts("*"), **IN_DEFAULT),
    Case(
        Fix.GRANT,
        "grant",
        app_file("grant", project="grant", **IN_DEFAULT)
        | manifests("grant", [service()])
        | role("configmaps")
        | settings("argocd-cm", **IMPERSONATES)
        | {"apps/grant-project.yaml": text(project("grant", **ANYWHERE, **accounts("*")))},
        role("configmaps", "services"),
    ),
]
OF_NAMESPACES = [
    Case(
        Fix.ROLLING_STEPS,
        "rolling",
        rolling("a") | settings(PARAMS, **PROGRESSIVE, **{"application.namespaces": "team"}),
        rolling("a", "b"),
    ),
    in_project(
        Fix.SOURCE_NAMESPACES,
        {"sourceNamespaces": ["other"]},
        {"sourceNamespaces": ["team"]},
        metadata=OUTSIDE,
    ),
    Case(
        Fix.ADD_CRD,
        "add-crd",
        app_file("add-crd") | manifests("add-crd", [THING]),
        app_file("crds") | manifests("crds", [crd("Thing", "added.test")]),
    ),
]
OF_BROKEN_SETTINGS = [
    Case(
        Fix.SETTINGS_VALUE,
        "any",
        app_file("any", "plain")
        | settings("argocd-cm", **{"resource.customizations": "*.a/*: {}"}),
        settings("argocd-cm", **{"resource.customizations": "'*.a/*': {}"}),
    )
]
OF_A_LINK = [Case(Fix.SYMLINK, "symlink", app_file("symlink", "plain"), {"plain/link": None})]

PROTECTED = {OPTIONS: "Prune=false"}
EXTRANEOUS = PROTECTED | {f"{ARGO}/compare-options": "IgnoreExtraneous"}
RESPECTS = {
    "ignoreDifferences": [
        {"group": "lists.test", "kind": "Kite", "jqPathExpressions": [".spec.lines[].colour"]}
    ]
}
BY_FOLDER = ("preserve", [in_git("directories", "envs/*")], "{{.path.basename}}", "{{.path.path}}")


def kite(metres):
    return [
        crd("Kite", "lists.test"),
        obj("lists.test/v1", "Kite", "a", spec={"lines": [{"colour": "red", "metres": metres}]}),
    ]


OF_A_CHANGE = [
    in_change(
        Fix.IMMUTABLE,
        [job("true")],
        [job(":")],
        [job(":", annotations={OPTIONS: "Force=true,Replace=true"})],
    ),
    in_change(Fix.KEEP_OLD_VALUE, [claim()], [claim(volumeMode="Block")], [claim()]),
    Case(
        Fix.LEAVE_OUT,
        "replacing",
        manifests("replacing", [claim(), mounting(replicas=2)]),
        app_file("replacing"),
        app_file("replacing", options=["Replace=true"])
        | manifests("replacing", [claim(), mounting()]),
    ),
    in_change(
        Fix.UNMOUNT, [claim("mounted"), mounting("mounted")], [mounting("mounted")], [deployment()]
    ),
    in_change(Fix.PUT_BACK, [config_map()], [], [config_map()]),
    in_change(
        Fix.IGNORE_EXTRANEOUS,
        [config_map(annotations=PROTECTED)],
        [],
        first=[config_map(annotations=EXTRANEOUS)],
    ),
    in_change(
        Fix.RETAIN_CLAIMS,
        [stateful_set(2, whenScaled="Delete")],
        [stateful_set(1, whenScaled="Delete")],
        [stateful_set(1)],
        [stateful_set(2)],
    ),
    Case(
        Fix.STOP_RESPECTING,
        "respects",
        manifests("respects", kite(20)),
        app_file("respects", **RESPECTS),
        app_file("respects", options=["RespectIgnoreDifferences=true"], **RESPECTS)
        | manifests("respects", kite(10)),
    ),
    Case(
        Fix.PROTECT_FIRST,
        "giver",
        manifests("giver", [config_map()]) | manifests("taker", [config_map("b"), claim()]),
        {},
        app_file("giver")
        | app_file("taker", namespace="giver")
        | manifests("giver", [config_map(), claim()])
        | manifests("taker", [config_map("b")]),
        manifests("giver", [config_map(), claim(annotations=PROTECTED)]),
    ),
    Case(
        Fix.REMOVE_FINALIZER,
        "leaves",
        {"apps/leaves.yaml": None},
        {},
        app_file("leaves", "plain", metadata=CASCADES),
        app_file("leaves", "plain"),
    ),
    Case(
        Fix.PRESERVE_RESOURCES,
        "old",
        {"envs/old/a.yaml": None},
        {},
        {"apps/set.yaml": text(app_set(*BY_FOLDER))}
        | manifests("envs/old", [config_map()])
        | manifests("envs/new", [config_map()]),
        {
            "apps/set.yaml": text(
                app_set(*BY_FOLDER, own={"syncPolicy": {"preserveResourcesOnDeletion": True}})
            )
        },
    ),
]
SNAPSHOT = Path(__file__).parents[1] / "stored/snapshot-1"
IN_PRODUCTION = {
    f"snapshot/{path.relative_to(SNAPSHOT)}": path.read_bytes() for path in SNAPSHOT.rglob("*.yaml")
}
OF_THE_SETTINGS_FILE = [
    Case(
        Fix.EXCLUDE,
        "TEAM",
        {"apps/new-team.yaml": text(pruning_app("TEAM", "plain"))},
        {"argocd-lab.toml": 'snapshot = "snapshot"\nexclude = ["apps/new-team.yaml"]\n'},
        {"argocd-lab.toml": 'snapshot = "snapshot"\n', **IN_PRODUCTION},
    ),
    in_manifests(Fix.CLASS, [claim(storageClassName="gp3")], [claim(storageClassName="standard")]),
]
OF_A_POLICY = [
    in_manifests(
        Fix.POLICY,
        [kyverno_crd(), kyverno_policy("pinned"), deployment(image="nginx:latest")],
        [kyverno_crd(), kyverno_policy("pinned"), deployment()],
    )
]
REPOS = {
    "policy": OF_A_POLICY,
    "toml": OF_THE_SETTINGS_FILE,
    "tree": OF_ONE_TREE,
    "settings": OF_SETTINGS,
    "rights": OF_RIGHTS,
    "namespaces": OF_NAMESPACES,
    "broken-settings": OF_BROKEN_SETTINGS,
    "link": OF_A_LINK,
    "change": OF_A_CHANGE,
}
