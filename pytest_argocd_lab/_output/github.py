"""A review as workflow commands of GitHub Actions, which become annotations."""

import secrets
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from .._model.findings import Location
from .review import Outcome, Review
from .terminal import printable


def annotations(review: Review, repo: Path, workspace: Path) -> Iterator[str]:
    """Yield one for each finding. GitHub takes their files from the top of its workspace."""
    folder = repo.relative_to(workspace) if repo.is_relative_to(workspace) else Path()
    for entry in review.cases:
        for finding in entry.findings:
            resource = finding.resource.label if finding.resource else ""
            title = f"{entry.name}: [{finding.stage}] {resource}".strip()
            message = finding.message + f"\nfix: {finding.fix}" * bool(finding.fix)
            level = "warning" if finding.is_existing else "error"
            yield _command(level, title, message, finding.location, folder)
        if entry.outcome == Outcome.UNKNOWN and all(own.is_existing for own in entry.findings):
            yield _command("error", f"{entry.name}: {entry.state}", entry.details, None, folder)


def as_plain_text(text: str) -> str:
    """Return the text between lines that keep the runner from obeying any command in it."""
    token = secrets.token_hex(16)
    return f"::stop-commands::{token}\n{text}\n::{token}::"


def _command(level: str, title: str, message: str, location: Location | None, folder: Path) -> str:
    properties = {"title": title}
    if location and not PurePosixPath(location.file).is_absolute():
        properties["file"] = (folder / location.file).as_posix()
        properties |= {"line": str(location.line)} if location.line else {}
    listed = ",".join(
        f"{name}={_escaped(value).replace(':', '%3A').replace(',', '%2C')}"
        for name, value in properties.items()
    )
    return f"::{level} {listed}::{_escaped(message)}"


def _escaped(text: str) -> str:
    return printable(text).replace("%", "%25").replace("\n", "%0A")
