"""Files as people save them: each Application is found, or its file is named."""

import json

import pytest
from samples import application, config_map, obj, text

from pytest_argocd_lab._model.keys import AppKey, Instance
from pytest_argocd_lab._model.pipeline import AppSpec, Declared, Rendered, Tree
from pytest_argocd_lab._repo.discovery import discover
from pytest_argocd_lab._sync.projects import about_namesakes, projects_of
from pytest_argocd_lab._util import documents

pytestmark = pytest.mark.quick

APP = text(application("shop"))


def found_in(folder, content, name="a.yaml"):
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_text(content)
    return discover(Tree(folder, (name,)), [folder])


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (APP.replace("kind:", "kind :"), "a.yaml"),
        (APP, ".argocd/a.yml"),
        (f"# apps\n---\n\ufeff{APP}", "a.yaml"),
        (APP.replace("project: default", "project:\tdefault\t# ours"), "a.yaml"),
        (APP.replace(": shop", ": &name shop"), "a.yaml"),
        (json.dumps(config_map()) + json.dumps(application("shop")), "a.json"),
    ],
)
def test_an_application_is_found_however_it_is_written(tmp_path, content, name):
    tree = found_in(tmp_path, content, name)
    assert (tree.objects[-1].manifest, tree.skipped) == (application("shop"), ())


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (APP.replace("argoproj.io", "argoproj.oi"), "has to be argoproj.io/v1alpha1"),
        (APP.replace("kind:", "Kind:"), "Write kind, not Kind"),
        (APP.replace("kind: Application", "kind: Aplication"), "Did you mean Application?"),
        (APP.partition("\n")[2], "lacks its apiVersion"),
        (json.dumps([application("shop")]), "does not read a bare list"),
        (f"{APP} broken: [", "is not valid YAML"),
        (f'{APP} summary: "{{{{ $labels.instance }}}}"', "is not valid YAML"),
        (APP.replace("  name", "\tname"), "indented with a tab"),
        (APP.replace("kind: ", "kind:\xa0"), "no-break space"),
        (APP.replace("kind: Application", "kind: APPLICATION"), "Did you mean Application?"),
        (APP + "#" * documents.MAX_BYTES, "larger than the limit"),
    ],
    ids=range(11),
)
def test_what_is_nearly_an_application_is_named(tmp_path, content, said):
    (skipped,) = found_in(tmp_path, content).skipped
    assert (skipped.location.file, skipped.may_hide_an_app) == ("a.yaml", True)
    assert said in skipped.reason


@pytest.mark.parametrize(
    "content",
    [
        text(obj("app.k8s.io/v1beta1", "Application", "a")),
        text(obj("argoproj.io/v1alpha1", "Rollout", "a")),
        "a: [",
        '// see github.com/argoproj/argo-cd\n{"a": [1,]}: [',
    ],
)
def test_other_things_raise_no_alarm(tmp_path, content):
    assert found_in(tmp_path, content).skipped == ()


def test_scalars_are_read_as_kubernetes_reads_them():
    content = "a: 1.10\nb: y\nc: n\nd: 1e3\ne: 0x_\nf: 010\non: ~"
    assert documents.parse(content, "x") == [
        {"a": 1.1, "b": True, "c": False, "d": 1000, "e": "0x_", "f": 8, "true": None}
    ]


def test_of_two_projects_of_one_name_an_app_gets_the_nearer_and_hears_of_the_other():
    def project(file, repos):
        spec = {"sourceRepos": repos}
        return Declared(obj("argoproj.io/v1alpha1", "AppProject", "team", spec=spec), file)

    near, far = project("project.yaml", ["*"]), project("old/project.yaml", [])
    manifest = application("shop", project="team")
    app = AppSpec(AppKey(Instance(), "argocd", "shop"), manifest, Declared(manifest, "apps/a.yaml"))
    tree = Tree(None, (), objects=(near, far))
    projects = projects_of(Instance(), [Rendered(app, {}, None)], tree, [], [])
    assert projects == {"team": near.manifest}
    assert "old/project.yaml has another" in next(about_namesakes(app, projects, tree)).reason


def test_a_folder_is_read_in_order_without_templates_or_links_that_leave_the_repo(tmp_path):
    root = tmp_path / "repo"
    for name in ("z.yaml", "apps/a.yaml", "chart/templates/a.yaml", "../beside/a.yaml"):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(APP)
    (root / "chart/Chart.yaml").write_text("name: chart")
    links = {"in.yaml": "z.yaml", "out.yaml": "../beside/a.yaml", "loop.yaml": "loop.yaml"}
    for name, target in {**links, "folder": "apps"}.items():
        (root / name).symlink_to(target)
    tree = Tree(root, ("z.yaml", "apps/a.yaml", "chart/templates/a.yaml", *links))

    def files_with_apps(folder):
        return [declared.file for declared in discover(tree, [folder]).objects]

    assert files_with_apps(root) == ["in.yaml", "z.yaml", "apps/a.yaml"]
    assert files_with_apps(root / "apps") == ["apps/a.yaml"]
    assert files_with_apps(tmp_path) == [f"{tmp_path}/beside/a.yaml", *files_with_apps(root)]
