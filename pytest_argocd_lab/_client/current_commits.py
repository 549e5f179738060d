"""Whether an Application's status speaks of the current commit and spec, or of earlier ones."""

from collections.abc import Callable

from .._model import application
from .._model.objects import Object, dig


class CurrentCommits:
    """The commits that an app's sources name at this moment."""

    def __init__(self, refs: Callable[[str], dict[str, str]], app: Object) -> None:
        """`refs` gives those of a repo, by its URL."""
        self._tips = [
            _tips(refs(source["repoURL"]), source) for source in application.sources(app["spec"])
        ]

    def is_compared(self, app: Object) -> bool:
        if application.errors(app) and application.sync_status(app) not in ("Synced", "OutOfSync"):
            return True  # the refresh got no further than this
        sync = dig(app, "status", "sync", default={})
        compared, spec = sync.get("comparedTo", {}), app["spec"]
        return self._are_tips(application.revisions(sync)) and _compared_parts(
            compared
        ) == _compared_parts(spec)

    def is_operated_on(self, app: Object) -> bool:
        result = application.operation_state(app).get("syncResult")
        if not result:
            return True
        same = (
            application.without_empties(application.sources(result))
            == _compared_parts(app["spec"])[0]
        )
        return same and self._are_tips(application.revisions(result))

    def _are_tips(self, revisions: list[str]) -> bool:
        pairs = zip(self._tips, [*revisions, *[""] * 99], strict=False)
        return all(not tips or revision in tips for tips, revision in pairs)


def _tips(refs: dict[str, str], source: Object) -> set[str]:
    """The SHAs that stand for a source's revision. Empty where the lab cannot tell."""
    name = source.get("targetRevision") or "HEAD"
    names = [name, f"refs/heads/{name}", f"refs/tags/{name}", f"refs/tags/{name}^{{}}"]
    return {refs[ref] for ref in names if ref in refs}


def _compared_parts(holder: Object) -> list[object]:
    destination = holder.get("destination", {})
    return application.without_empties(  # type: ignore[no-any-return]
        [
            application.sources(holder),
            destination.get("namespace") or "",
            holder.get("ignoreDifferences") or [],
        ]
    )
