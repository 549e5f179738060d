"""Statements about an ApplicationSet's generators and its strategy."""

import fnmatch
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from .._model import app_sets
from .._model.findings import Finding, NotJudged, Stage, Statement
from .._model.fixes import Fix
from .._model.objects import Object, dig
from .._model.patches import FieldPath, Patch
from .._util import pointers
from .application_settings import no_effect

_COMBINING = ("matrix", "merge")


def explained(failure: Finding, spec: Object) -> Finding:
    """Return the failure with the first fault that upstream's generators are sure to refuse."""
    faults = (
        fault
        for path, kind, generator in _generators(spec, ("spec",))
        for fault in _faults(failure, path, kind, generator, bool(spec.get("goTemplate")))
    )
    return next(faults, failure)


def _generators(holder: Any, start: FieldPath) -> Iterator[tuple[FieldPath, str, Object]]:
    entries = dig(holder, "generators")
    for index, entry in enumerate(entries if isinstance(entries, list) else ()):
        for kind, generator in entry.items() if isinstance(entry, dict) else ():
            if isinstance(generator, dict):
                yield (path := (*start, "generators", index, kind)), kind, generator
                yield from _generators(generator, path)


def _faults(
    failure: Finding, path: FieldPath, kind: str, generator: Object, is_go: bool
) -> Iterator[Finding]:
    def fault(cause: str, fix: str, *patches: Patch) -> Finding:
        return replace(failure, cause=cause, fix=fix, field=path, patches=patches)

    children = dig(generator, "generators", default=[])
    nested = [key for key in dig(generator, "mergeKeys", default=[]) if "." in str(key)]
    if kind in _COMBINING and path.count("generators") > 2:
        yield fault("Argo CD nests matrix and merge generators only one level deep.", Fix.FLATTEN)
    elif kind in _COMBINING and (len(children) < 2 or (kind == "matrix" and len(children) > 2)):
        yield fault(f"This {kind} generator has {len(children)} generators.", Fix.TWO_GENERATORS)
    elif is_go and nested and f'"{nested[0]}":null' in failure.message:
        cause = (
            f"Under goTemplate, a merge key cannot be nested. Argo CD looks for a top-level "
            f"parameter named {nested[0]}, so the key is null in every set of parameters."
        )
        yield fault(cause, Fix.TOP_LEVEL_KEY)
    elif kind == "matrix" and all("git" in child for child in children) and not is_go:
        if not any(dig(child, "git", "pathParamPrefix") for child in children):
            prefix = Patch((*path, "generators", 1, "git", "pathParamPrefix"), "second")
            yield fault("Both Git generators give the parameter path.", Fix.PATH_PREFIX, prefix)
    elif kind == "list" and not is_go:
        leaves = pointers.leaves(dig(generator, "elements", default=[]), (*path, "elements"))
        for field, value in leaves:
            steps = field[len(path) + 2 :]
            if len(steps) > (2 if steps[:1] == ("values",) else 1):
                cause = (
                    f"Without goTemplate, an element has no lists or maps, and {steps[0]} is one."
                )
                yield fault(cause, Fix.NESTED_ELEMENT)
            elif steps and not isinstance(value, str):
                cause = (
                    f"Without goTemplate, each value of an element is text, and {steps[-1]} is not."
                )
                quoted = [
                    Patch(other, str(number).lower())
                    for other, number in pointers.leaves(generator["elements"], (*path, "elements"))
                    if isinstance(number, int | float)
                ]
                yield replace(fault(cause, Fix.QUOTES, *quoted), field=field)


NEW_GLOBBING = "applicationsetcontroller.enable.new.git.file.globbing"


def about_deeper_file(
    spec: Object, names: Sequence[str], is_work_tree: Callable[[Object], bool]
) -> str:
    """Name a file that a files generator takes only because its * also matches a /."""
    for git in app_sets.git_generators(spec):
        entries = git.get("files") or () if is_work_tree(app_sets.generator_source(git)) else ()
        excluded = [str(entry.get("path")) for entry in entries if entry.get("exclude")]
        for glob in (str(entry.get("path")) for entry in entries if not entry.get("exclude")):
            for name in () if "**" in glob else fnmatch.filter(names, glob):
                is_excluded = any(fnmatch.fnmatchcase(name, other) for other in excluded)
                if name.count("/") > glob.count("/") and not is_excluded:
                    return f"In a files generator, * also matches /, so {glob} takes {name} too."
    return ""


PROGRESSIVE_SYNCS = "applicationsetcontroller.enable.progressive.syncs"
_FIELD = ("spec", "strategy")
_NO_STEP = "-1"


def about_strategy(
    spec: Object, parameter: str | None, steps: Mapping[str, str]
) -> Iterator[Statement]:
    """Yield what is wrong with a set's RollingSync.

    `parameter` is production's, if known. `steps` has the controller's step for each app.
    """
    if dig(spec, "strategy", "type") != "RollingSync":
        return
    if parameter is None:
        yield NotJudged(
            None,
            f"its RollingSync, which counts only if argocd-cmd-params-cm sets {PROGRESSIVE_SYNCS}. "
            "The lab has no such setting from this repo",
        )
    elif parameter.lower() != "true":
        yield no_effect(
            _FIELD,
            "Its RollingSync has no effect, and all apps sync at once: progressive syncs are off.",
            Fix.PROGRESSIVE_SYNCS.format(PROGRESSIVE_SYNCS),
        )
    else:
        if missed := sorted(name for name, step in steps.items() if step == _NO_STEP):
            yield Finding(
                Stage.GENERATION,
                None,
                f"No step of its RollingSync selects {', '.join(missed)}. The ApplicationSet "
                "switches automated sync off, so nothing ever syncs such an app.",
                Fix.ROLLING_STEPS,
                (*_FIELD, "rollingSync", "steps"),
            )
        yield NotJudged(None, "the order of its RollingSync: the lab syncs all of its apps at once")
