"""Where a Helm value is decided.

From weakest to strongest: the chart's values.yaml, valueFiles, values or valuesObject, and
parameters. A .argocd-source.yaml beside the chart overrides the Application itself.
"""

import pytest
from lesson_tools import conditions, edit, greeting, ready_images, replicas, synced

pytestmark = pytest.mark.precedence

PROD_FILE = {"valueFiles": ["values-prod.yaml"]}
OBJECT = {"valuesObject": {"replicaCount": 3, "greeting": "from-values-object"}}
PARAMETER = {"parameters": [{"name": "greeting", "value": "from-parameter"}]}


def outcome(app):
    return replicas(app, f"{app.name}-web"), greeting(app)


def test_the_chart_decides_until_a_values_file_does(lab):
    app = synced(lab, "charts/web")
    assert outcome(app) == (1, "chart-default"), "see charts/web/values.yaml"

    app.update({"source": {"helm": PROD_FILE}})
    app.wait_synced()
    assert outcome(app) == (2, "from-values-file"), "see charts/web/values-prod.yaml"


def test_values_object_beats_the_file_and_a_parameter_beats_both(lab):
    app = synced(lab, "charts/web", helm=PROD_FILE | OBJECT)
    assert outcome(app) == (3, "from-values-object")

    app.update({"source": {"helm": PARAMETER}})
    app.wait_synced()
    assert lab.observe("replicas and greeting", outcome(app)) == (3, "from-parameter")
    assert len(ready_images(app)) == 3
    assert app.explain("greeting")["winner"] == "parameters"


def test_editing_an_overridden_values_file_changes_nothing(lab):
    overridden = synced(lab, "charts/web", helm=PROD_FILE | OBJECT | PARAMETER)
    control = lab.app("charts/web", helm=PROD_FILE)

    lab.repo.commit(edit(lab.repo, "charts/web/values-prod.yaml", "from-values-file", "edited"))
    overridden.wait_synced()
    control.wait_synced()
    assert outcome(overridden) == (3, "from-parameter")
    assert greeting(control) == "edited"


def test_value_files_are_relative_to_the_chart_and_not_to_the_repo(lab):
    lab.repo.push("charts/web")
    app = lab.app("charts/web", helm={"valueFiles": ["charts/web/values-prod.yaml"]})
    assert "no such file" in app.wait_failed()
    assert lab.observe("conditions", conditions(app)) == ["ComparisonError"]

    app.update({"source": {"helm": PROD_FILE}})
    app.wait_synced()


def test_values_object_discards_values_whole(lab):
    app = synced(lab, "charts/web", helm={"values": "greeting: from-values"})
    assert greeting(app) == "from-values"

    app.update({"source": {"helm": {"valuesObject": {"replicaCount": 2}}}})
    app.wait_synced()
    assert lab.observe("replicas and greeting", outcome(app)) == (2, "chart-default")


def test_a_source_file_replaces_the_applications_whole_parameter_list(lab):
    two = [{"name": "greeting", "value": "from-parameter"}, {"name": "replicaCount", "value": "2"}]
    app = synced(lab, "charts/web", helm={"parameters": two})
    assert outcome(app) == (2, "from-parameter")

    one = [{"name": "greeting", "value": "from-source-file"}]
    lab.repo.commit({"charts/web/.argocd-source.yaml": {"helm": {"parameters": one}}})
    app.wait_synced()
    assert lab.observe("replicas and greeting", outcome(app)) == (1, "from-source-file")
