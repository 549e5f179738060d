"""The files in which a commit of the work tree would differ from the disk.

A sparse checkout leaves files out, and `core.autocrlf` gives them other line endings. Argo CD
reads the commit, so the lab takes these files as git would commit them.
"""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from .._model.errors import LabError
from . import users_settings
from .isolated import IsolatedGit, repository_around

SUBMODULE_MODE = "160000"
# The settings under which git writes files as it does in Argo CD's own clone.
AS_ARGO_CD_CHECKS_OUT = [
    "core.autocrlf=false",
    "core.eol=lf",
    "core.symlinks=true",
    "core.sparseCheckout=false",
    "core.splitIndex=false",
    "index.sparse=false",
]


@dataclass(frozen=True)
class Deviation:
    """Those files of one repo, or of one submodule."""

    top: Path
    left_out: list[str]  # by a sparse checkout
    converted: list[str]  # they have CRLF on the disk
    index: list[str]  # as `git ls-files --stage` lists it

    def write(self, target: Path, temporary: Path) -> None:
        """Write the files below `target`. The user's index and objects stay as they are."""
        own = Path(tempfile.mkdtemp(dir=temporary))
        git = IsolatedGit(self.top)
        objects = self.top / git.rev_parse("--git-path", "objects")
        git.update_environment(
            GIT_INDEX_FILE=str(own / "index"),
            GIT_OBJECT_DIRECTORY=str(own),
            GIT_ALTERNATE_OBJECT_DIRECTORIES=f'"{objects}"',
        )

        def feed(settings: list[str], args: list[str], entries: list[str]) -> None:
            options = [word for path in AS_ARGO_CD_CHECKS_OUT + settings for word in ("-c", path)]
            with tempfile.TemporaryFile(dir=own) as file:
                file.write(
                    "".join(f"{entry}\0" for entry in entries).encode(errors="surrogateescape")
                )
                file.seek(0)
                git.execute(["git", *options, *args], istream=file)

        feed([], ["update-index", "-z", "--index-info"], self.index)
        converting = [*users_settings.line_endings(self.top), "core.safecrlf=false"]
        feed(converting, ["update-index", "--add", "-z", "--stdin"], self.converted)
        try:
            checkout = ["checkout-index", "--force", f"--prefix={target}/", "-z", "--stdin"]
            feed([], checkout, [*self.left_out, *self.converted])
        except LabError as error:
            raise LabError(
                f"{self.top} is a sparse checkout, and the lab cannot read the files that it "
                f"leaves out. Run `git sparse-checkout disable`. {error}"
            ) from None


def deviations(folder: Path) -> Iterator[Deviation]:
    """Yield those of the repo around a folder, and those of its submodules."""
    if not (top := repository_around(folder)):
        return
    git = IsolatedGit(top)
    tagged = [
        item.split(" ", 1) for item in git.ls_files("-z", "-t", "--stage").split("\0") if item
    ]
    left_out = []
    for tag, entry in tagged:
        name = entry.partition("\t")[2]
        if entry.startswith(SUBMODULE_MODE):
            yield from deviations(top / name) if (top / name / ".git").exists() else ()
        elif tag == "S" and not ((top / name).is_symlink() or (top / name).exists()):
            left_out.append(name)
    if (converted := _with_crlf(top)) or left_out:
        yield Deviation(top, left_out, converted, [entry for _, entry in tagged])


def _with_crlf(top: Path) -> list[str]:
    if not set(users_settings.line_endings(top)) - {"core.autocrlf=false"}:
        return []
    git = IsolatedGit(top)(c=f"core.excludesFile={users_settings.ignore_file(top)}")
    listing = git.ls_files("-z", "--eol", "--cached", "--others", "--exclude-standard")
    entries = (entry.partition("\t") for entry in listing.split("\0"))
    return [name for endings, _, name in entries if {"w/crlf", "w/mixed"} & {*endings.split()}]
