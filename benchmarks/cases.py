"""The tests that the benchmark times."""

import os

CONFIG_MAP = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}}


def test_one(lab):
    lab.repo.commit({"settings.yaml": CONFIG_MAP})
    app = lab.app(".")
    app.wait_synced()
    assert app.get("ConfigMap", "settings")


def test_many(lab):
    lab.repo.push("kust/base")
    apps = [lab.app("kust/base") for _ in range(int(os.environ["APPS"]))]
    for app in apps:
        app.wait_synced(timeout=500)
    assert all(app.get("Deployment", "api") for app in apps)


def test_no_lab(request):
    assert "lab" not in request.fixturenames
