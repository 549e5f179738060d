"""What a run of one of the project's lessons adds to the results, for the lesson's page."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from .._api.lab import Lab
from .._model.objects import Object
from .._util.call_log import Call
from .._util.masking import Masker
from .by_hand import commands


def material(
    lab: Lab, calls: Sequence[Call], module: Path, stem: str | None, masker: Masker
) -> Object:
    """With a `stem` for its names, the test also gets commands that repeat it by hand."""
    root = lab._workspace.root
    pushed = (
        root / path for call in calls if call.name == "push" for path in call.arguments["paths"]
    )
    files = sorted({file for path in pushed for file in (path, *path.rglob("*")) if file.is_file()})
    script = stem and commands(lab, calls, stem)
    return {
        "digest": digest(module),
        "files": {
            str(file.relative_to(root)): masker.text(file.read_text("utf-8", errors="replace"))
            for file in files
        },
        "commands": script and masker.text(script),
    }


def digest(module: Path) -> str:
    """Tells whether a page was written by the lesson as it is now."""
    return hashlib.sha256(module.read_bytes()).hexdigest()[:12]
