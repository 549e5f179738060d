"""Making the statements about an app ready to be shown."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from .._model.findings import Finding, Stage, Statement, with_text
from .._model.pipeline import AppSpec, Rendered
from .._repo import placeholders
from .._repo.locator import locate
from .._repo.source_files import Files
from .._sources.rewrite import with_original_urls
from .._util.masking import Masker

_OF_AN_UNFILLED_FORM = (Stage.GENERATION, Stage.PERMISSION, Stage.MANIFEST)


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
    shown = [masker.statement(with_text(statement, original)) for statement in located]
    return with_advice_on_forms(shown, rendered.app)


def with_advice_on_forms(statements: Sequence[Statement], app: AppSpec) -> list[Statement]:
    """Add how to leave out a failing app that nothing deploys, and that looks like a template."""
    if app.depth or not app.declared or not placeholders.is_a_form(app.declared.file, app.manifest):
        return list(statements)
    return [
        replace(statement, fix=placeholders.with_advice(statement.fix, app.declared.file))
        if isinstance(statement, Finding) and statement.stage in _OF_AN_UNFILLED_FORM
        else statement
        for statement in statements
    ]
