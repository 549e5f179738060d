"""`argocd-lab learn`, and the commands on each lesson's page."""

import re
import shlex

import pytest

from pytest_argocd_lab._model.lesson_list import LESSONS

WITH_A_PAGE = [
    pytest.param(name, marks=() if name == "waves" else pytest.mark.nightly)
    for name in LESSONS
    if name != "walkthrough"
]
IDENTITY = {
    f"GIT_{who}_{what}": "learner@example.invalid"
    for who in ("AUTHOR", "COMMITTER")
    for what in ("NAME", "EMAIL")
}
EXPECT = 'expect() { [ "$1" = "$2" ] || { echo "wanted $2, and got $1" >&2; exit 1; }; }\n'


def as_a_check(match):
    wanted = "" if match[2] == "nothing" else match[2]
    return f'expect "$({match[1]})" {shlex.quote(wanted)}'


@pytest.fixture(scope="module")
def learner(shared_user):
    shared_user.cli("up")
    return shared_user


@pytest.mark.parametrize("name", WITH_A_PAGE)
def test_a_pages_commands_run_and_print_what_it_says(learner, name):
    page = learner.cli("learn", name).stdout
    script = "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL))
    checked, count = re.subn(r"(?m)^(.*)  # prints (.*)$", as_a_check, script)
    assert count > 0
    learner.run("sh", "-exc", EXPECT + checked, GIT_CONFIG_GLOBAL="/dev/null", **IDENTITY)


def test_learn_lists_the_lessons_and_guesses_at_a_misspelt_one(user):
    listed = [line.split()[0] for line in user.cli("learn").stdout.splitlines()[:-2]]
    assert listed == list(LESSONS)
    assert "Did you mean waves?" in user.cli("learn", "wave", expect=2).stderr
    assert "## 6. A failed hook" in user.cli("learn", "walkthrough").stdout


@pytest.mark.nightly
def test_mutate_lists_what_no_test_notices_and_leaves_nothing(user, root):
    before = (root / "kust/base/api.yaml").read_text()
    output = user.cli("lessons", "--mutate", "-k", "overlay_gives", expect=1).stdout
    assert "count: 2 -> 3: noticed by test_the_overlay_gives" in output
    assert output.endswith(
        "1 of 4 changes went unnoticed\n"
        "  kust/base/api.yaml:20: image: nginx:1.27-alpine -> nginx:1.29-alpine\n"
    )
    assert (root / "kust/base/api.yaml").read_text() == before
    assert (user.labs(), user.processes()) == ([], [])
