"""The grader, on the walkthrough's own evidence and on that of the page for learners."""

import json
import re
import shutil

import pytest

pytestmark = [pytest.mark.slow, pytest.mark.nightly]


def failed_steps(user, folder):
    done = user.cli("grade", folder, "--json", expect=None)
    result = json.loads(done.stdout)
    assert done.returncode == int(not result["passed"])
    return {step["step"]: step["problem"] for step in result["steps"] if not step["passed"]}


def state_of(user):
    listing = (
        "kubectl get -A applications,configmaps,secrets,deployments,jobs -o jsonpath='{..uid} "
        "{..spec} {..data}'"
    )
    return user.run(
        "sh", "-ec", f'eval "$(argocd-lab env)"; {listing}; git ls-remote "$ARGOCD_LAB_REPO"'
    ).stdout


def walk_through(user, folder):
    assert "1 passed" in user.cli("lessons", "-m", "walkthrough", "--lab-evidence", folder).stdout


@pytest.fixture(scope="module")
def learner(shared_user):
    shared_user.cli("up")
    walk_through(shared_user, "evidence")
    return shared_user


@pytest.fixture
def copy(learner, tmp_path):
    return shutil.copytree(learner.project / "evidence", tmp_path / "copy")


def test_the_walkthroughs_evidence_passes_and_grading_changes_nothing(learner):
    before = state_of(learner)
    output = learner.cli("grade", "evidence").stdout
    assert "8 of 8 steps passed" in output
    assert "plausibility" in output
    assert state_of(learner) == before


@pytest.mark.parametrize(
    ("step", "file", "key", "value"),
    [
        (2, "precedence", "replicas", 2),
        (2, "precedence", "greeting", "from-values-object"),
        (3, "tracking", "helm_release_secrets", 1),
        (3, "tracking", "tracking_annotation", "src-helm"),
        (3, "tracking", "instance_label", "other"),
        (5, "waves", "hook_job", "migrate-0000000-presync-1"),
        (5, "waves", "hook_created", "2020-01-01T00:00:00Z"),
        (5, "waves", "settings_created", "2020-01-01T00:00:00Z"),
        (6, "failed-hook", "commit", "0" * 40),
        (6, "failed-hook", "phase", "Succeeded"),
        (6, "failed-hook", "live_mode", "green"),
        (7, "ignore", "replicas", 2),
        (7, "ignore", "sync_status", "OutOfSync"),
        (7, "ignore", "scaled_at", 0),
        (7, "ignore", "checked_at", 9999999999),
        (8, "report", "helm_winner", "valuesObject"),
        (8, "report", "replicas_winner", "valueFiles"),
        (8, "report", "helm_installed", True),
        (8, "report", "image_source", "git"),
        (8, "report", "hook_blocked_sync", False),
        (8, "report", "replicas_owner", "argocd-controller"),
        (2, "precedence", "replicas", "3"),
        (8, "report", "helm_installed", "false"),
    ],
)
def test_one_wrong_value_fails_its_step_and_gives_no_answer_away(
    learner, copy, step, file, key, value
):
    path = copy / f"{file}.json"
    record = json.loads(path.read_text())
    path.write_text(json.dumps(record | {key: value}))
    failed = failed_steps(learner, copy)
    assert list(failed) == [step]
    assert f"{file}.json, {key}" in failed[step]
    if isinstance(record[key], str) and key != "replicas_owner":  # the hint is a kubectl command
        assert record[key] not in failed[step]


@pytest.mark.parametrize(
    ("step", "app", "old", "new"),
    [
        (1, "helm", "values-prod.yaml", "values.yaml"),
        (2, "helm", "from-parameter", "other"),
        (4, "kust", "1.28", "1.29"),
        (5, "waves", "namespace: src-waves", "namespace: other"),
        (7, "kust", "/spec/replicas", "/spec/other"),
    ],
)
def test_a_wrong_application_file_fails_its_step(learner, copy, step, app, old, new):
    path = copy / f"app-src-{app}.yaml"
    path.write_text(path.read_text().replace(old, new))
    assert list(failed_steps(learner, copy)) == [step]


def test_a_missing_or_broken_file_is_named(learner, copy):
    (copy / "waves.json").unlink()
    (copy / "ignore.json").write_text("{'replicas': 4}")
    (copy / "tracking.json").write_text("{}")
    failed = failed_steps(learner, copy)
    assert "tracking.json lacks the key helm_release_secrets" in failed.pop(3)
    assert "waves.json is missing" in failed.pop(5)
    assert "ignore.json is not valid JSON" in failed.pop(7)
    assert failed == {}


def test_a_step_with_no_file_is_not_attempted_and_the_next_one_is_named(learner, copy):
    for name in ("failed-hook", "ignore", "report"):
        (copy / f"{name}.json").unlink()
    output = learner.cli("grade", copy, expect=1).stdout
    assert "6. failed hook: not attempted\n7. ignore: not attempted" in output
    assert "NOT PASSED" not in output
    assert "Next: do step 6, failed hook." in output


def test_files_with_a_bom_and_crlf_grade_the_same(learner, copy):
    for path in copy.iterdir():
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert failed_steps(learner, copy) == {}


def test_the_same_files_fail_where_the_work_was_not_done_and_the_page_does_the_work(
    learner, user, root
):
    user.cli("up")
    assert list(failed_steps(user, learner.project / "evidence")) == [1, 2, 3, 4, 5, 6, 7, 8]

    commands = re.findall(r"```sh\n(.*?)```", (root / "docs/walkthrough.md").read_text(), re.DOTALL)
    identity = {
        f"GIT_{who}_{what}": "learner@example.invalid"
        for who in ("AUTHOR", "COMMITTER")
        for what in ("NAME", "EMAIL")
    }
    user.run("sh", "-ec", "".join(commands), GIT_CONFIG_GLOBAL="/dev/null", **identity)
    shutil.copy(learner.project / "evidence/report.json", user.project / "evidence")
    assert failed_steps(user, "evidence") == {}
    assert "somebody's own work" in user.cli("lessons", "-m", "walkthrough").stdout


def test_a_second_run_clears_the_first_whose_evidence_then_fails(user):
    user.cli("up")
    for folder in ("first", "second"):
        walk_through(user, folder)
    assert failed_steps(user, "second") == {}
    assert {5, 6} <= failed_steps(user, "first").keys()
