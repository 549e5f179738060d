"""Where a Helm value is decided.

From weakest to strongest: the chart's values.yaml, valueFiles, values or valuesObject, and
parameters. A .argocd-source.yaml beside the chart is no further layer. It replaces those fields of
the Application's source that it sets, and leaves the others.
"""

import pytest
from lesson_tools import images_of_ready_pods

PROD_FILE = {"valueFiles": ["values-prod.yaml"]}
OBJECT = {"valuesObject": {"replicaCount": 3, "greeting": "from-values-object"}}
PARAMETER = {"parameters": [{"name": "greeting", "value": "from-parameter"}]}


def replicas_and_greeting(app):
    replicas = app.field(f"Deployment/{app.name}-web", "/spec/replicas")
    return replicas, app.field(f"ConfigMap/{app.name}-greeting", "/data/greeting")


def test_values_object_beats_the_file_and_a_parameter_beats_both(lab):
    lab.repo.push("charts/web")
    app = lab.app("charts/web", helm=PROD_FILE | OBJECT)
    app.wait_synced()
    assert replicas_and_greeting(app) == (3, "from-values-object")

    app.update({"source": {"helm": PARAMETER}})
    app.wait_synced()
    assert lab.observe("replicas and greeting", replicas_and_greeting(app)) == (3, "from-parameter")
    assert images_of_ready_pods(app) == ["nginx:1.27-alpine"] * 3
    assert app.explain("greeting")["winner"] == "parameters"


def test_the_chart_decides_until_a_values_file_does(lab):
    lab.repo.push("charts/web")
    app = lab.app("charts/web")
    app.wait_synced()
    assert replicas_and_greeting(app) == (1, "chart-default"), "see charts/web/values.yaml"

    app.update({"source": {"helm": PROD_FILE}})
    app.wait_synced()
    assert replicas_and_greeting(app) == (2, "from-values-file"), "see charts/web/values-prod.yaml"


def test_editing_an_overridden_values_file_changes_nothing(lab):
    lab.repo.push("charts/web")
    app = lab.app("charts/web", helm=PROD_FILE | OBJECT | PARAMETER)
    control = lab.app("charts/web", helm=PROD_FILE)
    app.wait_synced()

    lab.repo.replace({"charts/web/values-prod.yaml": ("from-values-file", "edited")})
    app.wait_synced()
    control.wait_synced()
    assert replicas_and_greeting(app) == (3, "from-parameter")
    assert replicas_and_greeting(control) == (2, "edited")


def test_value_files_are_relative_to_the_chart_and_not_to_the_repo(lab):
    lab.repo.push("charts/web")
    app = lab.app("charts/web", helm={"valueFiles": ["charts/web/values-prod.yaml"]})
    assert "no such file" in app.wait_failed()
    assert lab.observe("conditions", app.conditions) == ["ComparisonError"]

    app.update({"source": {"helm": PROD_FILE}})
    app.wait_synced()


def test_values_object_discards_values_whole(lab):
    lab.repo.push("charts/web")
    app = lab.app("charts/web", helm={"values": "greeting: from-values"})
    app.wait_synced()
    assert replicas_and_greeting(app) == (1, "from-values")

    app.update({"source": {"helm": {"valuesObject": {"replicaCount": 2}}}})
    app.wait_synced()
    assert lab.observe("replicas and greeting", replicas_and_greeting(app)) == (2, "chart-default")


def test_a_source_file_replaces_the_applications_whole_parameter_list(lab):
    two = [{"name": "greeting", "value": "from-parameter"}, {"name": "replicaCount", "value": "2"}]
    lab.repo.push("charts/web")
    app = lab.app("charts/web", helm={"parameters": two})
    app.wait_synced()
    assert replicas_and_greeting(app) == (2, "from-parameter")

    one = [{"name": "greeting", "value": "from-source-file"}]
    lab.repo.commit({"charts/web/.argocd-source.yaml": {"helm": {"parameters": one}}})
    app.wait_synced()
    seen = lab.observe("replicas and greeting", replicas_and_greeting(app))
    assert seen == (1, "from-source-file")


@pytest.mark.myth("A .argocd-source.yaml beats everything in the Application.")
def test_a_parameter_of_the_application_beats_the_values_of_a_source_file(lab):
    values = {"valuesObject": {"replicaCount": 2, "greeting": "from-source-file"}}
    lab.repo.push("charts/web")
    lab.repo.commit({"charts/web/.argocd-source.yaml": {"helm": values}})
    app = lab.app("charts/web", helm=PARAMETER)
    app.wait_synced()
    assert lab.observe("replicas and greeting", replicas_and_greeting(app)) == (2, "from-parameter")

    app.update({"source": {"helm": None}})
    app.wait_synced()
    assert replicas_and_greeting(app) == (2, "from-source-file")
