"""Which faults show when, and how to catch them before the commit.

Argo CD's render only parses. What the API rejects shows in the sync, and a server-side dry run of
the same render finds it first. A misspelt field fails only that dry run: the sync succeeds, and
the API server drops the field.
"""

import shutil

import pytest
from lesson_tools import NO_RETRY, await_noticed, gadget_of_a_new_kind

PLAIN = "scenarios/manifests/plain"
NUMBER_IN_DATA = {
    PLAIN: ("limits.yaml", '"8080"', "8080"),
    "scenarios/manifests/chart": ("templates/limits.yaml", " | quote", ""),
    "scenarios/manifests/overlay": ("limits.yaml", '"8080"', "8080"),
}


def dry_run_error(lab, path, namespace):
    """What a person would run before the commit."""
    folder = lab.repo.path / path
    dry_run = ["apply", "--dry-run=server", "-n", namespace]
    if (folder / "Chart.yaml").exists():
        render = lab.helm("template", folder).stdout
        done = lab.kubectl(*dry_run, "-f", "-", input=render, check=False)
    else:
        flag = "-k" if (folder / "kustomization.yaml").exists() else "-f"
        done = lab.kubectl(*dry_run, flag, folder, check=False)
    return done.stderr if done.returncode else ""


@pytest.mark.parametrize("path", NUMBER_IN_DATA, ids=["plain", "helm", "kustomize"])
def test_a_number_in_a_config_maps_data_fails_the_sync(lab, path):
    lab.repo.push(path)
    namespace = lab.namespace()
    assert dry_run_error(lab, path, namespace) == ""
    file, old, new = NUMBER_IN_DATA[path]
    mistake = lab.repo.replace({f"{path}/{file}": (old, new)})
    assert "cannot unmarshal number" in dry_run_error(lab, path, namespace)

    app = lab.app(path, namespace=namespace, spec=NO_RETRY)
    assert "cannot unmarshal number" in app.wait_failed()
    assert lab.observe("phase", app.phase) == "Failed"
    lab.repo.revert(mistake)
    app.wait_synced()


def test_a_misspelt_field_syncs_is_dropped_and_leaves_the_app_out_of_sync(lab):
    lab.repo.push(PLAIN)
    mistake = lab.repo.replace({f"{PLAIN}/limits.yaml": ("\ndata:", "\ndate:")})
    app = lab.app(PLAIN)
    app.wait_for(phase="Succeeded")
    await_noticed(lab, app, "configmap/limits")
    assert lab.observe("after the sync", (app.sync_status, app.conditions)) == ("OutOfSync", [])
    assert app.get("ConfigMap", "limits").keys() == {"apiVersion", "kind", "metadata"}
    assert 'unknown field "date"' in dry_run_error(lab, PLAIN, app.namespace)

    lab.repo.revert(mistake)
    app.wait_synced()
    assert app.field("ConfigMap/limits", "/data/port") == "8080"


def test_broken_yaml_fails_generation(lab):
    lab.repo.push(PLAIN)
    app = lab.app(PLAIN)
    app.wait_synced()
    assert dry_run_error(lab, PLAIN, app.namespace) == ""

    lab.repo.replace({f"{PLAIN}/limits.yaml": ('"8080"', '"8080')})
    assert "error parsing" in dry_run_error(lab, PLAIN, app.namespace)
    app.wait_failed()
    assert (app.conditions, app.sync_status) == (["ComparisonError"], "Unknown")


def test_a_missing_namespace_fails_the_sync(lab):
    lab.repo.push(PLAIN)
    app = lab.app(PLAIN, automated=False, sync_options=["CreateNamespace=false"])
    assert "not found" in dry_run_error(lab, PLAIN, app.namespace)
    app.sync()
    assert f'namespaces "{app.namespace}" not found' in app.wait_failed()

    lab.namespace(app.namespace)
    assert dry_run_error(lab, PLAIN, app.namespace) == ""
    app.sync()
    app.wait_synced()


def test_a_missing_crd_fails_the_sync(lab):
    gadget, crd = gadget_of_a_new_kind()
    lab.repo.commit({"gadget/gadget.yaml": gadget})
    app = lab.app("gadget", namespace=lab.namespace(), automated=False)
    assert "no matches for kind" in dry_run_error(lab, "gadget", app.namespace)
    app.sync()
    app.wait_for(phase="Failed")
    assert "CRD is installed" in app.field("/status/operationState/syncResult/resources/0/message")

    lab.apply(crd)
    assert dry_run_error(lab, "gadget", app.namespace) == ""
    app.sync()
    app.wait_for(phase="Succeeded")


@pytest.mark.lab_needs("argocd-cli")
def test_a_local_diff_shows_a_change_before_it_is_committed(lab, tmp_path):
    lab.repo.push(PLAIN)
    app = lab.app(PLAIN)
    app.wait_synced()
    local = shutil.copytree(lab.repo.path / PLAIN, tmp_path / "plain")
    command = ["app", "diff", app.name, "--local", local, "--local-repo-root", local]
    assert lab.argocd(*command).stdout == ""

    (local / "limits.yaml").write_text((local / "limits.yaml").read_text().replace("8080", "9090"))
    assert '>   port: "9090"' in lab.argocd(*command, check=False).stdout
    app.refresh()
    assert app.sync_status == "Synced"
