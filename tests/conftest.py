import os
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import psutil
import pytest

ROOT = Path(__file__).parents[1]

# A shell's background job ignores Ctrl-C, and so would the commands that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


class User:
    """A person with a project, a temporary folder and kept labs of their own."""

    def __init__(self, home):
        self.project, self.tmp, self.state = (home / name for name in ("project", "tmp", "state"))
        for folder in (self.project, self.tmp, self.state):
            folder.mkdir()
        inherited = ("PYTEST_", "ARGOCD_LAB_BACKEND")
        self.env = {k: v for k, v in os.environ.items() if not k.startswith(inherited)}
        self.env |= {"TMPDIR": str(self.tmp), "XDG_STATE_HOME": str(self.state), "COLUMNS": "200"}
        self.env["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), self.env["PATH"]])
        self.write({"pytest.ini": "[pytest]\n"})

    def write(self, files):
        for name, content in files.items():
            path = self.project / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(
                content if isinstance(content, bytes) else textwrap.dedent(content).encode()
            )

    def start(self, *args, cwd=None, **variables):
        env = {name: value for name, value in (self.env | variables).items() if value is not None}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": subprocess.DEVNULL}
        return subprocess.Popen(
            list(map(str, args)), cwd=cwd or self.project, env=env, text=True, **pipes
        )

    def run(self, *args, expect=0, **options):
        return self.finish(self.start(*args, **options), expect)

    def finish(self, process, expect):
        stdout, stderr = process.communicate()
        done = subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)
        done.output = stdout + stderr
        assert expect in (None, done.returncode), done.stdout[-5000:] + done.stderr[-3000:]
        return done

    def pytest(self, *args, **options):
        return self.run("pytest", "-p", "no:cacheprovider", *args, **options)

    def cli(self, *args, **options):
        return self.run("argocd-lab", *args, **options)

    def git(self, *args, **options):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        return self.run(
            "git", *identity, *args, GIT_CONFIG_GLOBAL=os.devnull, **options
        ).stdout.strip()

    def labs(self):
        return [*self.tmp.glob("argocd-*"), *self.state.glob("argocd-lab/*")]

    def processes(self):
        """Those that stand in one of this user's labs, or name one on their command line."""
        marks = (f"{self.tmp}/argocd-lab-", f"{self.state}/argocd-lab/")
        return [
            process
            for process in psutil.process_iter(["cwd", "cmdline", "status"])
            if process.info["status"] != psutil.STATUS_ZOMBIE
            and any(
                mark in " ".join([process.info["cwd"] or "", *(process.info["cmdline"] or [])])
                for mark in marks
            )
        ]

    def leave(self):
        if self.labs():
            self.cli("down", "--all")


@pytest.fixture
def user(tmp_path):
    user = User(tmp_path)
    yield user
    user.leave()


@pytest.fixture(scope="module")
def shared_user(tmp_path_factory):
    user = User(tmp_path_factory.mktemp("user"))
    yield user
    user.leave()


@pytest.fixture
def visit(shared_user):
    from browser import visits

    yield from visits(shared_user.project)


@pytest.fixture(scope="session")
def root():
    return ROOT
