"""The message of a wait that failed: what was wanted, and what was seen."""

import textwrap

from .._client.handle import Handle
from .._client.known_secrets import masker_for
from .._client.observe import observe_sync
from .._diagnose.diagnose import diagnose_sync
from .._model import application
from .._model.findings import NotJudged, findings_by_stage, only
from .._model.messages import clean_message
from .._model.objects import Object, dig
from .._output.statements import finding_text, not_judged_text


def failure_message(handle: Handle, wanted: str, why_not: str, app: Object) -> str:
    masker = masker_for(handle.workspace, app)
    revision = ", ".join(
        sha[:7] for sha in application.revisions(dig(app, "status", "sync", default={}))
    )
    seen = [application.state_line(app) + (f", at {revision}" if revision else "")]
    if message := application.operation_state(app).get("message"):
        seen.append(f"the operation says: {masker.text(clean_message(message))[:400]}")
    if pending := [
        application.label(e) for e in application.resources(app) if e.get("status") == "OutOfSync"
    ]:
        seen.append(f"OutOfSync: {', '.join(pending[:8])}")
    statements = list(map(masker.statement, diagnose_sync(observe_sync(handle, app))))
    seen += map(finding_text, findings_by_stage(statements)[:4])
    seen += map(not_judged_text, only(NotJudged, statements)[:4])
    details = textwrap.indent("\n".join(seen), "  ")
    return f"wanted {wanted} of {handle.name}, but {why_not}\nseen:\n{details}"
