"""Making the statements about an app ready to be shown."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from .._model.findings import Finding, Statement, with_text
from .._model.pipeline import Rendered
from .._repo.locator import locate
from .._repo.source_files import Files
from .._sources.rewrite import with_original_urls
from .._util.masking import Masker


def located_and_masked(
    statements: Sequence[Statement], files: Files, rendered: Rendered, masker: Masker
) -> list[Statement]:
    located = [
        replace(statement, location=statement.location or locate(files, rendered, statement))
        if isinstance(statement, Finding)
        else statement
        for statement in statements
    ]
    original = partial(with_original_urls, source_map=rendered.source_map)
    return [masker.statement(with_text(statement, original)) for statement in located]
