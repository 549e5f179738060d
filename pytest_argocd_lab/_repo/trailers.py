"""The ignore rules in the messages of a change's commits."""

import re

from .._model.errors import LabError
from .._model.ignore_rules import TRAILER, IgnoreRule
from .repository import Base, Repository

# On any line, since a squash puts the trailers of its commits into the middle of its message.
_TRAILER = re.compile(rf"^[ \t]*{TRAILER}[ \t]*:(.*)", re.IGNORECASE | re.MULTILINE)


def rules_since(repository: Repository, base: Base) -> tuple[list[IgnoreRule], list[str]]:
    """Also return why a trailer was left out. It is no error, since a commit cannot be edited."""
    rules, problems = [], []
    for sha, message in repository.messages_since(base):
        for text in _TRAILER.findall(message):
            try:
                rules.append(IgnoreRule.parse(text, f"the {TRAILER} trailer in the commit {sha}"))
            except LabError as error:
                problems.append(f"left out: {error}")
    return rules, problems
