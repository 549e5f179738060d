"""The tests that the benchmark times."""

CONFIG_MAP = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}}


def test_one(lab):
    lab.repo.commit({"settings.yaml": CONFIG_MAP})
    app = lab.app(".")
    app.wait_synced()
    assert app.get("ConfigMap", "settings")


def test_no_lab(request):
    assert "lab" not in request.fixturenames
