"""`argocd-lab init`."""

from argparse import Namespace
from pathlib import Path

from .._model.errors import LabError
from .._repo import config_file, discovery
from .._repo.first_config import first_config
from .._repo.repository import Repository, root_of
from .._state import locations


def init(arguments: Namespace) -> int:
    root = root_of(arguments.repo, [Path.cwd()])
    with locations.temporary_folder() as temporary:
        repository = Repository(root, temporary)
        tree = repository.work_tree
        text = first_config(discovery.discover(tree, [tree.root]), repository)
    file = root / config_file.FILE
    try:
        with file.open("x", encoding="utf-8") as output:
            output.write(text)
    except FileExistsError:
        raise LabError(
            f"{file} exists already, and stays as it is. Edit it, or move it away."
        ) from None
    except OSError as error:
        raise LabError(f"Cannot write {file}: {error.strerror}.") from None
    print(
        f"Wrote {file}. Uncomment the settings that apply to your production, and run `argocd-lab "
        "check`."
    )
    return 0
