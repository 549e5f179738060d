"""Statements about a set's RollingSync strategy."""

from collections.abc import Iterator, Mapping

from .._model.findings import Finding, NotJudged, Stage, Statement
from .._model.fixes import Fix
from .._model.objects import Object, dig
from .application_settings import no_effect

PARAMETER = "applicationsetcontroller.enable.progressive.syncs"
_FIELD = ("spec", "strategy")
_NO_STEP = "-1"


def about_strategy(
    spec: Object, parameter: str | None, steps: Mapping[str, str]
) -> Iterator[Statement]:
    """`parameter` is production's, if known. `steps` has the controller's step for each app."""
    if dig(spec, "strategy", "type") != "RollingSync":
        return
    if parameter is None:
        yield NotJudged(
            None,
            f"its RollingSync, which counts only if argocd-cmd-params-cm sets {PARAMETER}. The "
            "lab has no such setting from this repo",
        )
    elif parameter.lower() != "true":
        yield no_effect(
            _FIELD,
            "Its RollingSync has no effect, and all apps sync at once: progressive syncs are off.",
            Fix.PROGRESSIVE_SYNCS.format(PARAMETER),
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
