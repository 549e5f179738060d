"""A warm lab, --watch, and shards."""

import json
import os
import signal

import pytest
from samples import application, config_map, crd, deployment, obj, repository, secret, text

from pytest_argocd_lab import eventually

SHARED = {"destination": {"server": "https://prod.example.invalid", "namespace": "shared"}}
THING = obj("example.test/v1", "Thing", "one")
READER = deployment(envFrom=[{"secretRef": {"name": "login"}}])
RICH = {
    "apps.yaml": text(
        *(application(name) for name in ("crds", "things", "alone")),
        *(application(name, **SHARED) for name in ("login", "reader", "first", "second")),
    ),
    "crds/a.yaml": text(crd("Thing", "example.test")),
    "things/a.yaml": text(THING),
    "alone/a.yaml": text(config_map()),
    "login/a.yaml": text(secret(word="a-long-word")),
    "reader/a.yaml": text(READER),
    "first/a.yaml": text(config_map()),
    "second/a.yaml": text(config_map()),
}
# Each of these would be ok on what the other repo leaves behind.
POOR = text(
    application("things"),
    application("reader", **SHARED),
    application("alone", syncPolicy={}),
)


def verdicts(results):
    return {
        app["name"]: (app["ok"], [each["message"] for each in app["findings"]])
        for app in results["apps"]
    }


@pytest.fixture(scope="module")
def shards(shared_user):
    """The results of the three shards of one repo, which has a conflict."""
    repository(shared_user, RICH)
    for index in (1, 2, 3):
        done = shared_user.cli("check", "--warm", f"--shard={index}/3", "--json", expect=None)
        shared_user.write({f"../shards/{index}.json": done.stdout})
    return shared_user.project.parent / "shards"


@pytest.mark.thorough
def test_shards_keep_dependent_apps_together_and_merge_into_one_verdict(shared_user, shards):
    shares = [set(verdicts(json.loads(file.read_text()))) for file in shards.iterdir()]
    assert sum(map(len, shares)) == 7
    for pair in ({"crds", "things"}, {"login", "reader"}, {"first", "second"}):
        assert any(pair <= share for share in shares)
    whole = json.loads(shared_user.cli("report", shards, "--json", expect=1).stdout)
    failed = {name for name, (is_ok, _) in verdicts(whole).items() if not is_ok}
    assert failed in ({"first"}, {"second"}, {"first", "second"})
    assert "is part of applications" in shared_user.cli("report", shards, expect=1).stdout


@pytest.mark.thorough
def test_a_missing_or_a_foreign_shard_gives_no_verdict(shared_user, shards, tmp_path):
    two = [shards / "1.json", shards / "3.json"]
    assert "The shard 2/3 is missing" in shared_user.cli("report", *two, expect=2).stderr
    other = json.loads((shards / "2.json").read_text())
    other["shard"]["digest"] = "of another commit"
    (tmp_path / "2.json").write_text(json.dumps(other))
    assert "not split the same" in shared_user.cli("report", *two, tmp_path, expect=2).stderr
    other = json.loads((shards / "2.json").read_text())
    (tmp_path / "2.json").write_text(json.dumps(other | {"repo": {"commit": "f" * 40}}))
    assert "different commits" in shared_user.cli("report", *two, tmp_path, expect=2).stderr
    assert "like 2/4" in shared_user.cli("check", "--shard=4/3", expect=2).stderr


@pytest.mark.thorough
def test_a_warm_lab_answers_as_a_cold_one_whatever_it_has_had(shared_user, shards):
    shared_user.write({"../poor.yaml": POOR})
    cold, warm = (
        shared_user.cli("check", "../poor.yaml", "--repo=.", "--json", *flags, expect=1)
        for flags in ([], ["--warm"])
    )
    assert "starting" in cold.stderr
    assert "starting" not in warm.stderr
    assert verdicts(json.loads(warm.stdout)) == verdicts(json.loads(cold.stdout))
    assert not any(is_ok for is_ok, _ in verdicts(json.loads(warm.stdout)).values())
    (lab,) = json.loads(shared_user.cli("status", "--json").stdout)["labs"]
    assert lab["warm"]
    assert "No lab is kept" in shared_user.cli("env", expect=2).stderr


def test_a_warm_lab_keeps_no_copy_of_the_repo_after_a_diff(user):
    repository(user, {"app.yaml": text(application("a")), "a/ours.yaml": text(config_map())})
    user.git("add", "--all")
    user.git("commit", "-m", "Start")
    user.write({"a/ours.yaml": text(config_map(mode="red"))})
    assert "+  mode: red" in user.cli("diff", "--warm", expect=1).stdout
    (lab,) = json.loads(user.cli("status", "--json").stdout)["labs"]

    def copies():
        folders = (folder for top in (lab["folder"], user.tmp) for folder in os.walk(top))
        return [parent for parent, _, names in folders if "ours.yaml" in names]

    eventually(lambda: not copies())
    user.cli("down")


@pytest.mark.thorough
def test_watch_runs_again_on_each_save_outlasts_a_fault_and_leaves_nothing(user):
    repository(user, {"app.yaml": text(application("a")), "a/a.yaml": text(config_map())})
    user.git("add", "--all")
    user.git("commit", "-m", "Start")
    watch = user.start("argocd-lab", "diff", "app.yaml", "--watch", "--markdown", "comment.md")

    def said_in_a_run():
        return "".join(
            iter(lambda: watch.stderr.readline().partition("argocd-lab: waiting")[0], "")
        )

    try:
        said_in_a_run()
        user.write({"app.yaml": "a: [b"})
        assert "is not valid YAML" in said_in_a_run()
        user.write({"app.yaml": text(application("a")), "a/a.yaml": text(config_map(mode="red"))})
        assert "starting" not in said_in_a_run()
    finally:
        watch.send_signal(signal.SIGINT)
    output = user.finish(watch, 130).stdout
    assert output.count("1 app against") == 2
    assert "+  mode: red" in output
    assert (user.labs(), user.processes()) == ([], [])
