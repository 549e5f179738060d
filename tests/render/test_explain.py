"""Which layer decides a value, by real renders."""

import json

import pytest
from samples import application, chart_showing, repository, text

from pytest_argocd_lab import LabError

VALUES = (
    "env: [{name: DB_PASSWORD, value: hunter2}, {name: 🚀}]\n"
    "a: {b: chart, keep: 1}\nlist: [{name: x, value: chart}]\ndots: {a.b/c: chart}\nswitch: on\n"
    "db: {password: hunter2-abc}\n"
)


def parameter(name, value):
    return {"name": name, "value": value}


@pytest.fixture
def app_with(lab):
    def make(files=(), **helm):
        schema = json.dumps(
            {
                "type": "object",
                "additionalProperties": True,
                "properties": {"switch": {"type": "boolean"}},
            }
        )
        own = {
            "c/values.schema.json": schema,
            "c/one.yaml": "a: {b: one}",
            "c/two.yaml": b"\xef\xbb\xbfa:\r\n  b: two\r\n",
            "c/text": "from-file",
        }
        lab.repo.commit(chart_showing("c", VALUES, ".Values.a.b") | own | dict(files))
        return lab.app("c", helm=helm)

    return make


def ladder(answer):
    return [(layer["source"], layer["value"]) for layer in answer["layers"]]


def test_every_layer_is_listed_in_order_and_the_value_is_the_one_that_goes_live(app_with):
    app = app_with(
        valueFiles=["one.yaml", "/c/two.yaml"],
        values="a: {b: values}",
        valuesObject={"a": {"b": "object"}},
        parameters=[parameter("a.b", "parameter")],
        fileParameters=[{"name": "a.b", "path": "text"}],
    )
    answer = app.explain("a.b")
    assert answer["layers"] == [
        {"source": "chart", "value": "chart", "file": "c/values.yaml"},
        {"source": "valueFiles", "value": "one", "file": "c/one.yaml"},
        {"source": "valueFiles", "value": "two", "file": "c/two.yaml"},
        {"source": "values", "value": "values", "file": None},
        {"source": "valuesObject", "value": "object", "file": None},
        {"source": "parameters", "value": "parameter", "file": None},
        {"source": "fileParameters", "value": "from-file", "file": "c/text"},
    ]
    app.wait_synced()
    assert (answer["winner"], answer["value"]) == (
        "fileParameters",
        app.get("ConfigMap", "shown")["data"]["shown"],
    )


def test_a_layer_that_is_discarded_does_not_win(app_with):
    answer = app_with(values="a: {b: values}", valuesObject={"other": 1}).explain("a.b")
    assert (answer["winner"], answer["value"]) == ("chart", "chart")
    assert "discards it whole" in answer["notes"][0]


def test_equal_values_do_not_confuse_the_winner(app_with):
    answer = app_with({"c/two.yaml": "a: {b: one}"}, valueFiles=["two.yaml", "one.yaml"]).explain(
        "a.b"
    )
    assert answer["layers"][answer["winner_index"]]["file"] == "c/one.yaml"


def test_the_apps_own_source_file_beats_its_parameters(lab, app_with):
    app = app_with(parameters=[parameter("a.b", "parameter"), parameter("a.keep", "2")])
    lab.repo.commit(
        {f"c/.argocd-source-{app.name}.yaml": {"helm": {"parameters": [parameter("a.b", "file")]}}}
    )
    answer = app.explain("a.b")
    assert (answer["winner"], answer["value"]) == ("sourceFile", "file")
    assert answer["layers"][-1]["file"] == f"c/.argocd-source-{app.name}.yaml"
    assert (app.explain("a.keep")["winner"], app.explain("a.keep")["value"]) == ("chart", 1)


def test_indexed_dotted_null_secret_and_unset_keys(app_with):
    parameters = [parameter("list[0].value", "parameter"), parameter(r"dots.a\.b/c", "parameter")]
    app = app_with(
        {"c/one.yaml": "a: {keep: null}"}, valueFiles=["one.yaml"], parameters=parameters
    )

    def outcome(key):
        answer = app.explain(key)
        return answer["winner"], answer["value"]

    assert outcome("list[0].value") == ("parameters", "parameter")
    assert outcome("list[0].name") == ("parameters", None)
    assert outcome(r"dots.a\.b/c") == ("parameters", "parameter")
    assert outcome("a.keep") == ("valueFiles", None)
    assert outcome("switch") == ("chart", True)
    assert outcome("env[0].value") == ("chart", "********")
    assert outcome("absent") == (None, None)
    assert "hunter2" not in json.dumps([app.explain("db.password"), app.explain("db")])


def test_a_subcharts_default_and_a_remote_chart_with_a_values_ref(lab, app_with, tmp_path):
    app = app_with(
        chart_showing("c/charts/sub", "x: sub\nz: sub\n", ".Values.x"),
        valuesObject={"sub": {"x": "object"}},
    )
    assert ladder(app.explain("sub.x")) == [("chart", "sub"), ("valuesObject", "object")]
    assert app.explain("sub.z")["winner"] == "chart"
    if lab.api_server.startswith("https://127."):  # only then can this machine reach the repository
        lab.helm("package", lab.repo.path / "c", "-d", tmp_path)
        lab.helm("repo", "index", tmp_path)
        remote = {
            "repoURL": lab.serve(tmp_path),
            "chart": "c",
            "targetRevision": "0.1.0",
            "helm": {"valueFiles": ["$v/c/one.yaml"]},
        }
        multi = lab.app(
            ".", automated=False, spec={"sources": [remote, {"repoURL": lab.repo.url, "ref": "v"}]}
        )
        assert ladder(multi.explain("a.b")) == [("chart", "chart"), ("valueFiles", "one")]


def test_a_live_field_comes_from_git_the_application_or_the_cluster(lab):
    lab.repo.push("kust")
    app = lab.app("kust/overlays/prod", kustomize={"images": ["nginx=nginx:1.28-alpine"]})
    app.wait_synced()

    def outcome(pointer):
        answer = app.explain("Deployment/prod-api", pointer)
        return answer["winner"], answer["value"], answer["manager"]

    assert outcome("/spec/replicas") == ("git", 2, "argocd-controller")
    assert outcome("/spec/template/spec/containers/0/image") == (
        "application",
        "nginx:1.28-alpine",
        "argocd-controller",
    )
    lab.kubectl("scale", "-n", app.namespace, "deployment/prod-api", "--replicas=3")
    assert outcome("/spec/replicas") == ("cluster", 3, "kubectl")
    with pytest.raises(LabError, match="Its resources: Deployment/prod-api"):
        app.explain("Deployment/api", "/spec/replicas")
    with pytest.raises(LabError, match="has no Helm chart"):
        app.explain("replicas")


def test_the_command_reads_uncommitted_changes_and_changes_nothing(user):
    app = application("shop", "c", {"helm": {"valuesObject": {"a": {"b": "object"}}}})
    repository(
        user,
        chart_showing("c", VALUES, ".Values.a.b") | {"apps.yaml": text(app, application("other"))},
    )
    before = user.git("status", "--porcelain", "--untracked-files=all")
    answer = json.loads(user.cli("explain", "apps.yaml", "a.b", "--app=shop", "--json").stdout)
    assert (answer["key"], answer["value"], answer["winner"]) == ("a.b", "object", "valuesObject")
    assert [layer["file"] for layer in answer["layers"]] == ["c/values.yaml", "apps.yaml"]
    assert (user.git("status", "--porcelain", "--untracked-files=all"), user.labs()) == (before, [])
    assert (user.project / "c/values.yaml").read_text() == VALUES


BY_NAME = {"helm": {"valueFiles": ["$ARGOCD_APP_NAME.yaml"]}}


@pytest.mark.parametrize(
    ("source", "source_file"),
    [(BY_NAME, {"helm": {"parameters": [parameter("other", "1")]}}), ({}, BY_NAME)],
    ids=["in the app", "in .argocd-source.yaml"],
)
def test_the_command_finds_a_values_file_whose_name_has_a_variable(user, source, source_file):
    files = {
        "app.yaml": text(application("shop", "c", source)),
        "c/.argocd-source.yaml": text(source_file),
        **{f"c/{name}.yaml": f"a: {{b: {name}}}" for name in ("shop", "blog")},
    }
    repository(user, chart_showing("c", VALUES, ".Values.a.b") | files)
    answer = json.loads(user.cli("explain", "app.yaml", "a.b", "--json").stdout)
    assert (answer["value"], answer["winner"]) == ("shop", "valueFiles")
    assert [layer["file"] for layer in answer["layers"]] == ["c/values.yaml", "c/shop.yaml"]


@pytest.mark.parametrize(
    "helm",
    [
        {"valuesObject": {"a": {"b": "$ARGOCD_APP_NAME"}}},
        {"parameters": [parameter("a.b", "$$ARGOCD_APP_NAME ${ARGOCD_APP_NAME}")]},
        {"valueFiles": ["${ARGOCD_APP_SOURCE_PATH}.yaml"]},
    ],
    ids=["a place with no variables", "an escape", "the start of a name"],
)
def test_a_variable_is_explained_as_it_goes_live(app_with, helm):
    app = app_with({"c/c.yaml": "a: {b: by-path}"}, **helm)
    app.wait_synced()
    assert app.explain("a.b")["value"] == app.get("ConfigMap", "shown")["data"]["shown"]
