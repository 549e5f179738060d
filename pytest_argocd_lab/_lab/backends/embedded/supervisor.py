"""The keeper's child processes: their start, and the news of their death."""

import os
import subprocess
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil

from ...._model.errors import LabError
from ...._util.files import tail, write_text
from ...._util.subprocesses import Arguments, spawn
from ...._util.waiting import attempts
from ... import processes
from ...folder import LabFolder
from ...processes import is_running

LOOPBACK = "127.0.0.1"
# By how many percent a Go program's heap may grow before it collects garbage. Helm and Kustomize
# inherit this. A higher value costs memory and saves little time. A soft memory limit would make
# collecting take up to half of the time of a lab with large CRDs.
_GOGC = "200"
# With the CRDs of a platform, these hold most of a check's memory.
_GOGC_OF_A_CHECK = {
    "etcd": "70",
    "argocd-server": "100",
    "kube-apiserver": "70",
}


class Supervisor:
    def __init__(self, folder: LabFolder) -> None:
        self.folder = folder
        self._running: dict[str, subprocess.Popen[bytes]] = {}
        self._first_failure = threading.Lock()
        (folder.work / "tmp").mkdir(parents=True, exist_ok=True)
        self._work_descriptor = os.open(folder.work, os.O_RDONLY)

    def short_path(self, name: str | Path) -> str:
        """Return a path in the work folder that fits a Unix socket, however long the folder's own
        is.
        """
        return f"/proc/{os.getpid()}/fd/{self._work_descriptor}/{name}"

    def start(
        self, name: str, args: Arguments, stdin: int = subprocess.DEVNULL, /, **variables: str
    ) -> None:
        work = self.folder.work
        env = {"PATH": os.defpath, "HOME": str(work), "TMPDIR": str(work / "tmp"), "GOGC": _GOGC}
        settings = self.folder.settings()
        if settings.keeps_argocd_apart:
            env["GOGC"] = _GOGC_OF_A_CHECK.get(name, _GOGC)
        env |= variables
        try:
            child = spawn(args, self.log(name), env=env, cwd=work, stdin=stdin)
        except OSError as error:
            raise LabError(
                f"Cannot start {name}: {error}. If its file in the cache is damaged, delete its "
                "folder."
            ) from None
        self._running[name] = child
        threading.Thread(target=self._report_death, args=(name, child), daemon=True).start()

    def stop(self, *names: str) -> None:
        """Ends those of the programs that run."""
        for name in names:
            if child := self._running.pop(name, None):
                inner = _descendants(child.pid)
                child.terminate() if name.endswith(
                    "etcd"
                ) else child.kill()  # only etcd has data to save
                child.wait()
                _end(inner)

    def in_background(self, name: str, work: Callable[[], None]) -> None:
        """Runs `work` in a thread. Whatever it raises ends the lab, under that name."""

        def guarded() -> None:
            try:
                work()
            except LabError as error:
                self._fail(f"The lab's {name} failed: {error}")
            except Exception:
                self._fail(f"The lab's {name} failed:\n{traceback.format_exc()}")

        threading.Thread(target=guarded, daemon=True).start()

    def wait_until(self, name: str, is_up: Callable[[], object]) -> None:
        for _ in attempts(120, longest=0.02):
            self.folder.raise_failure()
            if is_up():
                return
        raise LabError(f"{name} did not come up. The end of its log:\n{tail(self.log(name))}")

    def _report_death(self, name: str, child: subprocess.Popen[bytes]) -> None:
        code = child.wait()
        if self._running.get(name) is child:
            how = f"was killed by signal {-code}" if code < 0 else f"exited with status {code}"
            self._fail(f"The lab's {name} {how}. The end of its log:\n{tail(self.log(name))}")

    def _fail(self, message: str) -> None:
        """Stores the first failure, which is the cause, and ends all else so that nothing hangs."""
        from ...._masking.masker import (
            Masker,  # slow to import, and the lab's start awaits this module
        )

        if self._first_failure.acquire(blocking=False) and self.folder.path.exists():
            with suppress(OSError):  # a full disk, which each wait notices by itself
                write_text(self.folder.failure, Masker().text(message))
            for other in list(self._running.values()):
                other.kill()
            processes.end_commands(self.folder)

    def log(self, name: str) -> Path:
        return self.folder.logs / f"{name.replace(' ', '-')}.log"


def _descendants(pid: int) -> list[psutil.Process]:
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).children(recursive=True)
    return []


def _end(processes: list[psutil.Process]) -> None:
    """End the processes and their children.

    A sandbox's programs would outlive it by a moment, and hold their ports until then.
    """
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    for _ in attempts(30, longest=0.01):
        if not any(map(is_running, processes)):
            return
