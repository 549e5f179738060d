"""Parts that need no cluster."""

import itertools

import pytest

from pytest_argocd_lab import LabError, consistently, eventually
from pytest_argocd_lab._client.set_controller import _has_answered
from pytest_argocd_lab._model.objects import merge_patch
from pytest_argocd_lab._model.version import Version
from pytest_argocd_lab._repo.repository import address
from pytest_argocd_lab._state.shared_options import release_name
from pytest_argocd_lab._tools import catalog
from pytest_argocd_lab._util import documents, helm_keys, progress
from pytest_argocd_lab._util.masking import MASK, Masker


def test_eventually_returns_the_truthy_result_and_takes_an_assertion_for_not_so():
    counter = itertools.count()

    def third():
        number = next(counter)
        assert number > 0
        return number > 1 and f"call {number}"

    assert eventually(third) == "call 2"


def test_a_failed_wait_shows_what_was_wanted_and_last_seen():
    with pytest.raises(AssertionError, match=r"(?s)wanted: .*lambda: \[\].*last seen: \[\]"):
        eventually(lambda: [], timeout=0)
    counter = itertools.count()
    with pytest.raises(AssertionError, match="No longer so"):
        consistently(lambda: next(counter) < 2, seconds=500)


def test_a_wait_passes_other_errors_on_and_refuses_a_value():
    with pytest.raises(KeyError):
        eventually(lambda: {}["a"], timeout=500)
    with pytest.raises(LabError, match="lambda"):
        eventually(True)


def test_versions_compare_by_number():
    assert Version("v3.10.0+abc") > Version("3.9.9") > "3.9" > "3"
    assert (3, 2) <= Version("3.2.0") == "3.2"
    assert Version("3.5.0-rc1") < "3.5"
    assert release_name(" v3.4.3 ") == "3.4.3"
    with pytest.raises(LabError, match="too old"):
        release_name("2.11.0")


def test_helm_is_the_nearest_to_the_one_that_upstream_bundles():
    offered = ["3.15.1", "3.18.5", "3.19.0", "4.2.0"]
    picks = [
        catalog.nearest(catalog.bundled_with(v)[0], offered)
        for v in ("2.12.3", "3.1.9", "3.4.3", "3.5.2")
    ]
    assert picks == offered


def test_a_merge_patch_replaces_lists_and_deletes_on_none():
    assert merge_patch({"a": {"b": [1], "c": 1}}, {"a": {"b": [2], "c": None}}) == {"a": {"b": [2]}}


@pytest.mark.parametrize(
    "text",
    [
        "password:  s3cr3t",
        "SECRET_KEY_BASE=s3cr3t",
        '{"name":"DB_PASSWORD","value":"s3cr3t"}',
        "- name: DB_PASSWORD\n  value: s3cr3t",
        "https://s3cr3t@git.test/a.git",
        "DB_PASSWORD=s3cr3t and more",
        '{"apiKey":"s3cr3t x"}',
        "--set auth.clientSecret=s3cr3t",
        "AWS_SECRET_ACCESS_KEY = s3cr3t",
        "postgres://user:s3cr3t@db/x",
        "Authorization: Bearer s3cr3t.aaaaaaaaaaaa",
        'Secret "a": {"stringData":{"any":"s3cr3t"}}',
    ],
)
def test_text_that_looks_secret_is_masked(text):
    assert "s3cr3t" not in Masker().text(text)


def test_ordinary_text_and_references_are_not():
    for text in ('secret "login" not found', "secretName: login", "1 passed: all", "bypass: true"):
        assert Masker().text(text) == text
    values = {
        "env": [{"name": "API_TOKEN", "value": "x"}],
        "tls": {"secretName": "a"},
        "secrets": {"db": 1, "password": 2},
    }
    assert Masker().value(values) == {
        "env": [{"name": "API_TOKEN", "value": MASK}],
        "tls": {"secretName": "a"},
        "secrets": {"db": 1, "password": MASK},
    }


@pytest.mark.parametrize("text", ["a", "a.b[0].c", r"a.b\.c/d[1][2]"])
def test_a_helm_key_survives_parsing(text):
    assert helm_keys.spell(helm_keys.parse(text)) == text


def test_all_spellings_of_a_repo_have_one_address():
    urls = [
        "https://Git.test/a/b",
        "git@git.test:a/b.git",
        "ssh://git@git.test:22/a/b.git/",
        "https://u:p@git.test/a/b.git",
    ]
    assert set(map(address, urls)) == {"git.test/a/b"}


def test_yaml_keeps_dates_and_times_as_text_and_refuses_a_bomb():
    assert documents.parse("a: 2030-01-01\nb: 12:30\nc: =", "x") == [
        {"a": "2030-01-01", "b": "12:30", "c": "="}
    ]
    bomb = "a0: &a0 [x]\n" + "".join(
        f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12)
    )
    for text in (bomb, "a: &a [*a]"):
        with pytest.raises(LabError, match="Check its anchors"):
            documents.parse(text, "x")
    with pytest.raises(LabError, match="Save it as UTF-8"):
        documents.parse("a: café".encode("latin-1"), "x")


def test_a_set_has_not_answered_with_a_conflict_or_with_no_condition():
    def with_error(message, status="True"):
        condition = {"type": "ErrorOccurred", "status": status, "message": message}
        return {"status": {"conditions": [condition]}}

    assert not _has_answered({"status": {"conditions": []}})
    assert not _has_answered(with_error("the object has been modified; please apply"))
    assert _has_answered(with_error("failed to execute go template"))
    assert _has_answered(with_error("Successfully generated", status="False"))


def test_in_a_pipe_progress_is_a_line_now_and_then(monkeypatch, capsys):
    with progress.progress_display() as show:
        show("syncing", 1, 200, "web")
        monkeypatch.setattr(progress, "SECONDS_BETWEEN_LINES", -1)
        show("syncing", 2, 200, "db")
    assert capsys.readouterr().err.splitlines() == [
        "argocd-lab: syncing",
        "argocd-lab:   2 of 200, waiting for db",
    ]
