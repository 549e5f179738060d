"""From statements to verdicts, and the statements that need no lab."""

import pytest
from samples import application, config_map

from pytest_argocd_lab._diagnose import annotations, rolling_sync, verdicts
from pytest_argocd_lab._model.findings import Finding, Note, NotJudged, Stage
from pytest_argocd_lab._model.ignore_rules import IgnoreRule
from pytest_argocd_lab._model.keys import AppKey, Instance
from pytest_argocd_lab._model.pipeline import AppSpec, Rendered
from pytest_argocd_lab._model.request import Request

SYNCED = {"status": {"sync": {"status": "Synced"}}}
DRIFT = Finding(Stage.DRIFT, None, "It drifts.", "")


@pytest.mark.parametrize(
    ("statements", "request_", "app", "is_ok"),
    [
        ([Note(None, "a"), NotJudged(None, "b")], Request(), SYNCED, True),
        ([NotJudged(None, "b")], Request(is_strict=True), SYNCED, False),
        ([NotJudged(None, "b", is_whole=True)], Request(), SYNCED, False),
        ([DRIFT], Request(), SYNCED, False),
        ([DRIFT], Request(ignored=(IgnoreRule.parse("drift"),)), SYNCED, True),
        ([], Request(), None, False),
    ],
)
def test_an_app_is_ok_only_if_it_was_compared_and_nothing_counts_against_it(
    statements, request_, app, is_ok
):
    rendered = Rendered(AppSpec(AppKey(Instance(), "argocd", "a"), application("a")), {}, None)
    assert verdicts.of_app(rendered, statements, request_, app).ok == is_ok


@pytest.mark.parametrize(
    "words",
    [{"argocd.argoproj.io/sync-options": "Rewind=true"}, {"argocd.argoproj.io/rewind": "1"}],
)
def test_an_unknown_word_is_not_judged_on_a_version_past_the_tables(words):
    def kinds(version):
        statements = annotations.of_object(config_map(annotations=words), None, version)
        return [type(statement) for statement in statements]

    assert (kinds("3.5.9"), kinds("3.6.0-rc1")) == ([Finding], [NotJudged])


@pytest.mark.parametrize(
    ("parameter", "steps", "kinds"),
    [
        (None, {}, [NotJudged]),
        ("false", {}, [Finding]),
        ("true", {"a": "1"}, [NotJudged]),
        ("true", {"a": "1", "b": "-1"}, [Finding, NotJudged]),
    ],
)
def test_a_rolling_sync_is_never_passed_over_in_silence(parameter, steps, kinds):
    spec = {"strategy": {"type": "RollingSync"}}
    assert list(map(type, rolling_sync.about_strategy(spec, parameter, steps))) == kinds
