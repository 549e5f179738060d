"""Running the lessons on each mutation of their content, on a copy and in one lab."""

import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from .._model.errors import LabError
from .._model.objects import Object
from .._state import idle, locations, removal
from .._state.folder import FOLDER_PREFIX, LabFolder
from .._util.files import last_lines, read_json
from .._util.processes import run
from .mutations import Mutation, mutations
from .pytest_call import pytest_arguments

_COPIED = ("tests/lessons", "charts", "kust", "waves", "scenarios")


def try_mutations(root: Path, for_pytest: Sequence[str]) -> Iterator[tuple[Mutation, str | None]]:
    """Yield each mutation with the first test that fails on it, if one does."""
    with locations.temporary_folder() as temporary:
        copy = _Copy(root, temporary, for_pytest)
        try:
            print("argocd-lab: running the lessons as they are", file=sys.stderr, flush=True)
            tests = copy.passing_tests()
            for file in sorted({file for test in tests for file in test["files"]}):
                users = [test["id"] for test in tests if file in test["files"]]
                text = (root / file).read_text(encoding="utf-8")
                for mutation in mutations(file, text):
                    (copy.root / file).write_text(mutation.applied(text), encoding="utf-8")
                    yield mutation, copy.first_to_notice(users)
                (copy.root / file).write_text(text, encoding="utf-8")
        finally:
            for lab in copy.labs():
                removal.remove(lab)


class _Copy:
    def __init__(self, root: Path, temporary: Path, for_pytest: Sequence[str]) -> None:
        self.root, self._state = temporary / "lessons", temporary / "state"
        self._for_pytest = for_pytest
        for folder in _COPIED:
            shutil.copytree(root / folder, self.root / folder)
        shutil.copy(root / "conftest.py", self.root)

    def labs(self) -> list[LabFolder]:
        return [LabFolder(path) for path in self._state.glob(f"*/{FOLDER_PREFIX}*")]

    def passing_tests(self) -> list[Object]:
        tests = self._run("--lab-keep")
        for lab in self.labs():
            idle.set_timeout(lab, 600)  # in case this command is killed
        if failed := [test["id"] for test in tests if test["outcome"] in ("failed", "error")]:
            raise LabError(f"{failed[0]} fails with no mutation. Mend that first.")
        return [test for test in tests if test["outcome"] == "passed"]

    def first_to_notice(self, ids: Sequence[str]) -> str | None:
        """A test that merely cannot make its own edit any more has not noticed the change."""
        left = list(ids)
        while left:
            tests = self._run("--exitfirst", "--numprocesses=0", only=left)
            failed = [test for test in tests if test["outcome"] == "failed"]
            if failed and "there is nothing to replace" not in failed[0]["message"]:
                return str(failed[0]["name"])
            left = [test_id for test_id in left if test_id not in {test["id"] for test in tests}]
        return None

    def _run(self, *options: str, only: Sequence[str] = ()) -> list[Object]:
        results = self.root / "results.json"
        results.write_text("null", encoding="utf-8")
        folder, *own = pytest_arguments(self.root)
        command = [sys.executable, "-P", "-m", "pytest", *(only or [folder]), *own]
        command += [*self._for_pytest, *options, f"--lab-results={results}"]
        env = {**os.environ, "XDG_STATE_HOME": str(self._state)}  # the lab is not the user's
        done = run(command, env=env, cwd=self.root, check=False, timeout=None)
        tests: list[Object] = (read_json(results) or {}).get("tests", [])
        if done.returncode > 1 or not tests:
            raise LabError(f"The lessons did not run:\n{last_lines(done.stdout + done.stderr)}")
        return tests
