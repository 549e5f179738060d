"""The guard on `[map]` in the repo's own settings.

A render can quote any file of a mapped folder, and a pull request can edit argocd-lab.toml. So a
change must not be able to map a folder of the machine that runs the check.
"""

import tomllib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from .._model.errors import LabError
from .config_file import FILE, mapped_folders
from .repository import Repository


def refuse_unreviewed(
    folders: Mapping[str, Path], repository: Repository, target: str | None
) -> None:
    """Raise for a folder outside the repo that the change itself has put into the settings.

    `target` is the ref of --from. With none, the default branch has the reviewed settings.
    """
    root = repository.root
    for url, folder in folders.items():
        real = folder.resolve()
        if real.is_relative_to(root) and ".git" not in real.relative_to(root).parts:
            continue
        is_a_way_out = folder.is_relative_to(root)  # a link, which a change can point anywhere
        if is_a_way_out or not (
            repository.has_no_history or _reviewed(repository, target).get(url) == folder
        ):
            branch = target or "the default branch"
            raise LabError(
                f"{FILE} maps {url} to {real}, which is outside the repo's files. A pull request "
                f"could read your files that way, so such an entry is used only once {branch} has "
                "it, and never through a symlink. If you trust the entry, pass --map "
                f"{url}={real}."
            )


def _reviewed(repository: Repository, target: str | None) -> dict[str, Path]:
    text = (repository.reviewed_text(FILE, target) or "").removeprefix("\ufeff")
    with suppress(ValueError, TypeError, AttributeError):  # the change may be what mends that file
        return mapped_folders(repository.root, tomllib.loads(text))
    return {}
