"""Programs that have passed the canary, in a lab of their own on their first use."""

from dataclasses import replace
from pathlib import Path

from ..._model.errors import LabError
from ..._model.settings import DEFAULT_VERSION, Settings
from ..._state import lifetime
from ..._tools import argocd, fallback, proofs
from ..._util.progress import Progress
from .programs import Programs, gather


def proven_programs(settings: Settings, progress: Progress) -> Programs:
    """Return the programs for a lab. A default that nobody named and that fails is replaced."""
    programs = gather(settings, progress)
    if settings.is_canary or settings.is_experiment:
        return programs
    try:
        _prove(programs, settings, progress)
    except LabError as failure:
        is_named = settings.version or settings.binary
        if is_named or programs.argocd_version != DEFAULT_VERSION:
            raise
        if not (older := argocd.newest_below_default()):
            raise
        named = replace(settings, version=older)
        programs = gather(named, progress)
        _prove(programs, named, progress)  # if this fails too, the machine is the cause
        choice = fallback.Fallback(older, " ".join(str(failure).split())[:500])
        fallback.remember(choice)
        progress(choice.notice())
        return replace(programs, notices=[choice.notice(), *programs.notices])
    return programs


def _prove(programs: Programs, settings: Settings, progress: Progress) -> None:
    binary = Path(programs.argocd).stat()
    tools = (programs.helm, programs.kustomize, programs.kubernetes)
    build = [programs.argocd_version, f"{binary.st_size}-{binary.st_mtime_ns}"]
    combination = ["embedded", *build, *(tool.version for tool in tools)]
    if proofs.has_passed(combination):
        return
    progress(f"trying Argo CD {programs.argocd_version} on a folder, a chart and an overlay, once")
    canary = Settings(
        version=programs.argocd_version,
        binary=settings.binary,
        kubernetes=settings.kubernetes,
        helm=settings.helm,
        sandbox=settings.sandbox,
        is_canary=True,
    )
    with lifetime.temporary(canary, progress=lambda *_, **__: None):
        proofs.note_passed(combination)
