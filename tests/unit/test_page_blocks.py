"""Reading a page, and comparing an output with it."""

import pytest

from pytest_argocd_lab import LabError
from pytest_argocd_lab._teach import page_blocks
from pytest_argocd_lab._teach.page_commands import is_as_shown
from pytest_argocd_lab._teach.page_run import PageFailed, run_steps, steps_of
from pytest_argocd_lab._teach.page_shell import PageShell


@pytest.mark.parametrize(
    ("seen", "shown", "is_alike"),
    [
        ("a   b\n\nc\n", "a b\nc", True),
        ("anything", "", True),
        ("a\nb", "a\n...\nb", True),
        ("a\nx\ny\nb", "a\n...\nb", True),
        ("a", "a ...", True),
        ("web-x7k2p ready", "web-... ready", True),
        ("a b a b", "... a b", True),
        ("ab", "a\n...\nb", False),
        ("10 pods", "1 ...", False),
        ("OutOfSync", "... Sync", False),
        ("a\nb\nc", "a\nb", False),
        ("x\na\nb", "a\n...", False),
        ("abc", "a.c", False),
        ("", "a", False),
    ],
)
def test_dots_stand_for_any_text_and_nothing_else_does(seen, shown, is_alike):
    assert is_as_shown(seen, shown) == is_alike


@pytest.mark.parametrize(
    ("page", "words"),
    [
        ("```console wiat\n$ true\n```", "p:1: a console block has no option wiat"),
        ("```console\nkubectl get pods\n```", "p:2: this console block starts with no command"),
        ("```console\n$ cat <<EOF\na\n```", "p:2: this command does not end"),
        ("```sh\ntrue\n```", "p has no command to run"),
        (
            '```a title="../b"\n```\n```console\n$ true\n```',
            "p:1: ../b is outside the page's folder",
        ),
        ("```console\n$ exit 0\n$ true\n```", "p:2: the command ended the shell"),
        ("```console\n$ sleep 99\n```", "p:2: the command has not ended, also after 1 s"),
        ("```console fails\n$ true\n```", "p:2: the command should fail"),
        ("```console wait\n$ echo a\nb\n```", "p:2: the output differs, also after 1 s"),
        ("```console\n$ echo a\n$ (exit 3)\n```", "p:3: the command exited with 3"),
    ],
)
def test_a_fault_of_a_page_is_named_with_its_line(tmp_path, page, words):
    def run():
        steps = steps_of(page_blocks.blocks_of(page, "p"), "p")
        with PageShell(tmp_path, tmp_path, {"PATH": "/usr/bin:/bin"}, lambda: None) as shell:
            run_steps(steps, "p", shell, tmp_path, 1)

    with pytest.raises((LabError, PageFailed), match=words):
        run()


@pytest.mark.parametrize(
    ("toml", "words"), [("since = 3.0", "in quotes"), ("a = 1", "Choose from")]
)
def test_a_wrong_setting_is_named(toml, words):
    with pytest.raises(LabError, match=words):
        page_blocks.settings_of(f"<!-- argocd-lab lesson -->\n<!-- argocd-lab\n{toml}\n-->", "p")
