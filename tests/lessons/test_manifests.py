"""Which faults show when, and how to catch them before the commit.

Argo CD's render only parses. What the API rejects shows in the sync, and a server-side dry run of
the same render finds it first.
"""

import shutil

import pytest
from lesson_tools import (
    NO_RETRY,
    conditions,
    edit,
    finish_sync,
    gadget_of_a_new_kind,
    operation,
    phase,
    sync_status,
    synced,
)

pytestmark = pytest.mark.manifests

PLAIN = "scenarios/manifests/plain"
NUMBER_IN_DATA = {
    PLAIN: ("limits.yaml", '"8080"', "8080"),
    "scenarios/manifests/chart": ("templates/limits.yaml", " | quote", ""),
    "scenarios/manifests/overlay": ("limits.yaml", '"8080"', "8080"),
}


def dry_run(lab, path, namespace):
    """What a person would run before the commit. Returns kubectl's complaint, if it has one."""
    folder = lab.repo.path / path
    if (folder / "Chart.yaml").exists():
        text = lab.helm("template", folder).stdout
    elif (folder / "kustomization.yaml").exists():
        text = lab.kubectl("kustomize", folder).stdout
    else:
        text = "---\n".join(file.read_text() for file in sorted(folder.iterdir()))
    done = lab.kubectl(
        "apply", "--dry-run=server", "-n", namespace, "-f", "-", input=text, check=False
    )
    return done.stderr if done.returncode else ""


def test_broken_yaml_fails_generation(lab):
    app = synced(lab, PLAIN)
    assert dry_run(lab, PLAIN, app.namespace) == ""

    lab.repo.commit(edit(lab.repo, f"{PLAIN}/limits.yaml", '"8080"', '"8080'))
    assert "error parsing" in dry_run(lab, PLAIN, app.namespace)
    app.wait_failed()
    assert (conditions(app), sync_status(app)) == (["ComparisonError"], "Unknown")


@pytest.mark.parametrize("path", NUMBER_IN_DATA, ids=["plain", "helm", "kustomize"])
def test_a_number_in_a_config_maps_data_fails_the_sync(lab, path):
    lab.repo.push(path)
    namespace = lab.namespace()
    assert dry_run(lab, path, namespace) == ""
    file, old, new = NUMBER_IN_DATA[path]
    mistake = lab.repo.commit(edit(lab.repo, f"{path}/{file}", old, new))
    assert "cannot unmarshal number" in dry_run(lab, path, namespace)

    app = lab.app(path, namespace=namespace, spec=NO_RETRY)
    assert "cannot unmarshal number" in app.wait_failed()
    assert lab.observe("phase", phase(app)) == "Failed"
    lab.repo.revert(mistake)
    app.wait_synced()


def test_a_missing_namespace_fails_the_sync(lab):
    lab.repo.push(PLAIN)
    app = lab.app(PLAIN, automated=False, sync_options=["CreateNamespace=false"])
    assert "not found" in dry_run(lab, PLAIN, app.namespace)
    assert finish_sync(app) == "Failed"
    assert f'namespaces "{app.namespace}" not found' in operation(app)["message"]

    lab.namespace(app.namespace)
    assert dry_run(lab, PLAIN, app.namespace) == ""
    assert finish_sync(app) == "Succeeded"


def test_a_missing_crd_fails_the_sync(lab):
    gadget, crd = gadget_of_a_new_kind()
    lab.repo.commit({"gadget/gadget.yaml": gadget})
    app = lab.app("gadget", namespace=lab.namespace(), automated=False)
    assert "no matches for kind" in dry_run(lab, "gadget", app.namespace)
    assert finish_sync(app) == "Failed"
    assert "CRD is installed" in operation(app)["syncResult"]["resources"][0]["message"]

    lab.apply(crd)
    assert dry_run(lab, "gadget", app.namespace) == ""
    assert finish_sync(app) == "Succeeded"


@pytest.mark.lab_needs("argocd-cli")
def test_a_local_diff_shows_a_change_before_it_is_committed(lab, tmp_path):
    app = synced(lab, PLAIN)
    local = shutil.copytree(lab.repo.path / PLAIN, tmp_path / "plain")
    command = ["app", "diff", app.name, "--local", local, "--local-repo-root", local]
    assert lab.argocd(*command).stdout == ""

    (local / "limits.yaml").write_text((local / "limits.yaml").read_text().replace("8080", "9090"))
    assert '>   port: "9090"' in lab.argocd(*command, check=False).stdout
    app.refresh()
    assert sync_status(app) == "Synced"
