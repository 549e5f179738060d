"""Remote charts, which the real Helm fetches into the cache, so that a later run works offline."""

import hashlib
import json
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from .._client.connection import Connection
from .._client.sandboxed_helm import SandboxedHelm
from .._model.config import Login
from .._model.errors import LabError
from .._model.objects import Object
from .._tools.cache import cache_root
from .._util import documents, files

_EXACT = re.compile(r"v?\d+\.\d+\.\d+([-+][\w.+-]+)?")
_LOOPBACK = re.compile(r"(localhost|127\.0\.0\.1)(:\d+)?")


class Charts:
    def __init__(self, lab: Connection, logins: Sequence[Login], temporary: Path) -> None:
        self._lab, self._logins, self._temporary = lab, logins, temporary

    def fetch(self, url: str, chart: str, version: str) -> tuple[Path, str | None]:
        """Return a Helm repository with the chart and, if it comes from an earlier run, why.

        A LabError holds Helm's message.
        """
        cached, folder = _cached([url, chart, version]), self._new_folder()
        error = None
        if not (cached.exists() and _EXACT.fullmatch(version)):
            try:
                with self._helm(folder, [url]) as (helm, names):
                    helm(
                        "pull",
                        f"--version={version}",
                        f"--destination={folder}",
                        *_plain(url),
                        "--",
                        f"{names[url]}/{chart}",
                    )
                _store(folder, cached)
            except LabError as cause:
                if not cached.exists():
                    raise
                error = str(cause)
        if not any(folder.iterdir()):
            shutil.copytree(cached, folder, dirs_exist_ok=True)
        return self._indexed(folder), error

    def from_folder(self, local: Path, chart: str) -> Path:
        """Return a Helm repository made of a chart's folder, its parent, or its packages."""
        folder = self._new_folder()
        for package in local.glob("*.tgz"):
            if package.resolve().is_relative_to(local.resolve()):
                shutil.copy(package, folder)
        for each in (local, local / chart, local / "charts" / chart):
            if (each / "Chart.yaml").is_file():
                with self._helm(folder, readable=[local]) as (helm, _):
                    helm("package", f"--destination={folder}", "--", str(each))
        return self._indexed(folder)

    def add_dependencies(self, chart: Path) -> bool:
        """Puts a chart's remote dependencies into its charts folder. Returns whether it did.

        A LabError holds Helm's message. What is wrong with Chart.yaml is for Argo CD to say.
        """
        if (chart / "Chart.yaml").is_symlink():
            return False
        with suppress(FileExistsError, TypeError, KeyError):
            declared = documents.first_map(documents.read(chart / "Chart.yaml"), "Chart.yaml")
            dependencies: list[Object] = declared.get("dependencies") or []
            urls = [each["repository"] for each in dependencies]
            is_remote = urls and all(url.startswith(("http", "oci://")) for url in urls)
            if is_remote and not (chart / "charts").exists():
                shutil.copytree(self._dependencies(chart, dependencies), chart / "charts")
                return True
        return False

    def _dependencies(self, chart: Path, dependencies: list[Object]) -> Path:
        folder = self._new_folder()
        given = [
            name
            for name in ("Chart.yaml", "Chart.lock")
            if (chart / name).is_file() and not (chart / name).is_symlink()
        ]
        lock = (chart / "Chart.lock").read_text(errors="replace") if "Chart.lock" in given else None
        cached = _cached([dependencies, lock])
        if cached.exists() and (
            lock or all(_EXACT.fullmatch(str(each["version"])) for each in dependencies)
        ):
            return cached
        for name in given:
            shutil.copy(chart / name, folder)
        urls = list({each["repository"] for each in dependencies})
        try:
            with self._helm(folder, urls) as (helm, _):
                helm(
                    "dependency",
                    "build",
                    *{flag for url in urls for flag in _plain(url)},
                    str(folder),
                )
        except LabError:
            if not cached.exists():
                raise
            return cached
        _store(folder / "charts", cached)
        return folder / "charts"

    @contextmanager
    def _helm(
        self, output: Path, urls: Sequence[str] = (), readable: Sequence[Path] = ()
    ) -> Iterator[tuple[SandboxedHelm, dict[str, str]]]:
        """Yield a Helm that knows these repositories, and its name for each.

        Its settings, which hold the credentials, go when it is done.
        """
        home = self._new_folder()
        try:
            helm, names = SandboxedHelm(self._lab, home, output, readable), {}
            for number, url in enumerate(urls):
                login = next((each for each in self._logins if each.covers(url)), None)
                flags = [f"--username={login.username}", "--password-stdin"] if login else []
                password = login.password if login else ""
                if url.startswith("http"):
                    names[url] = f"repository-{number}"
                    helm("repo", "add", *flags, "--", names[url], url, input=password)
                else:
                    names[url] = f"oci://{url.removeprefix('oci://').rstrip('/')}"
                    if login:
                        helm(
                            "registry",
                            "login",
                            *flags,
                            *_plain(url),
                            "--",
                            _host(url),
                            input=password,
                        )
            yield helm, names
        finally:
            files.remove(home, within=self._temporary)

    def _indexed(self, folder: Path) -> Path:
        with self._helm(folder) as (helm, _):
            helm("repo", "index", str(folder))
        return folder

    def _new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self._temporary))


def _host(url: str) -> str:
    return url.removeprefix("oci://").partition("/")[0]


def _plain(url: str) -> list[str]:
    """Return the flag for a registry on this machine, which has no certificate."""
    return ["--plain-http"] if _LOOPBACK.fullmatch(_host(url)) else []


def _cached(key: object) -> Path:
    digest = hashlib.sha256(json.dumps(key, sort_keys=True).encode()).hexdigest()[:24]
    return cache_root() / "charts" / digest


def _store(folder: Path, cached: Path) -> None:
    with suppress(OSError):  # with a read-only cache, the next run fetches it again
        cached.parent.mkdir(0o700, parents=True, exist_ok=True)
        draft = Path(tempfile.mkdtemp(dir=cached.parent))
        shutil.copytree(folder, draft, dirs_exist_ok=True)
        files.remove(cached, within=cached.parent)
        draft.replace(cached)
