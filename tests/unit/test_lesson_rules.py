"""The rules for lessons, checked with no cluster."""

import ast
import re
from pathlib import Path

import pytest

from pytest_argocd_lab._model.lesson_list import LESSONS
from pytest_argocd_lab._output.lesson_page import SHELL_FUNCTIONS
from pytest_argocd_lab._teach.material import digest

ROOT = Path(__file__).parents[2]
MODULES = {
    path.stem.removeprefix("test_"): path.read_text()
    for path in (ROOT / "tests/lessons").glob("test_*.py")
}


def test_lessons_and_registered_markers_are_the_same():
    assert MODULES.keys() == LESSONS.keys(), "see LESSONS in pytest_argocd_lab/_model/lessons.py"


@pytest.mark.parametrize("name", sorted(MODULES))
def test_a_lesson_has_its_docstring_its_marker_and_its_row_in_the_docs(name):
    module = ast.parse(MODULES[name])
    assert ast.get_docstring(module), "state the lesson in the module's docstring"
    marks = [
        ast.unparse(node.value)
        for node in module.body
        if ast.unparse(node).startswith("pytestmark =")
    ]
    assert [word for word in re.findall(r"mark\.(\w+)", "".join(marks)) if word in LESSONS] == [
        name
    ]
    page = (ROOT / "docs/lessons.md").read_text()
    assert f"| [`{name}`](" in page
    for belief in re.findall(r'mark\.myth\(\s*"(.*?)"', MODULES[name]):
        assert belief in page


@pytest.mark.parametrize("name", sorted(MODULES.keys() - {"walkthrough"}))
def test_a_lessons_page_was_written_by_the_lesson_as_it_is_now(name):
    page, hint = (ROOT / f"docs/lessons/{name}.md").read_text(), f"make pages ARGS='-m {name}'"
    assert digest(ROOT / f"tests/lessons/test_{name}.py") in page, hint
    files = dict(re.findall(r"`([\w./-]+)`:\n\n```yaml\n(.*?)```", page, re.DOTALL))
    assert files, hint
    assert files == {file: (ROOT / file).read_text() for file in files}, hint
    assert SHELL_FUNCTIONS.read_text() in page, hint
    assert "FAILED" not in page


def test_all_content_belongs_to_a_lesson():
    """A lesson names the file itself, or the folder that holds it or its chart."""
    named = set(
        re.findall(r'"((?:charts|kust|waves|scenarios)[\w./-]*)"', "".join(MODULES.values()))
    )
    for top in ("charts", "kust", "waves", "scenarios"):
        for file in (path.relative_to(ROOT) for path in (ROOT / top).rglob("*") if path.is_file()):
            folder = file.parent.parent if file.parent.name == "templates" else file.parent
            assert {str(file), str(folder)} & named, f"no lesson uses {file}"
            assert top != "scenarios" or file.parts[1] in LESSONS, (
                f"{file} is in no lesson's folder"
            )
