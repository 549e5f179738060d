"""How a learner's app stands, in Argo CD's own words."""

from collections.abc import Iterator

from .._model import application
from .._model.objects import Object, dig

_LONGEST_MESSAGE = 400


def is_settled(app: Object) -> bool:
    return (application.sync_status(app), application.health(app)) == ("Synced", "Healthy")


def needs_attention(app: Object) -> bool:
    return not is_settled(app) or application.is_operating(app) or bool(application.errors(app))


def state_of(app: Object) -> Object:
    """Return its statuses, and what Argo CD is waiting for or complaining of."""
    return {
        "name": app["metadata"]["name"],
        "state": application.state_line(app),
        "messages": list(dict.fromkeys(map(_shortened, _messages(app)))),
    }


def _messages(app: Object) -> Iterator[str]:
    for error in application.errors(app):
        yield f"{error['type']}: {error.get('message', '')}"
    message = application.operation_state(app).get("message")
    if message and application.phase(app) != "Succeeded":
        yield f"The operation says: {message}"
    for hook in application.failed_hooks(app):
        yield f"The {hook['hookType']} hook {application.label(hook)} failed."
    for resource in application.resources(app):
        # Argo CD 3 no longer keeps a resource's health in the Application.
        health = dig(resource, "health", "status", default="Healthy")
        states = [
            s for s in (resource.get("status"), health) if s not in (None, "Synced", "Healthy")
        ]
        if states and "Unknown" not in states and not resource.get("hook"):
            reason = dig(resource, "health", "message")
            line = f"{application.label(resource)} is {' and '.join(states)}"
            yield f"{line}: {reason}" if reason else line


def _shortened(message: str) -> str:
    """The start says what failed and the end why. Between them is often a long command line."""
    text, half = " ".join(message.split()), _LONGEST_MESSAGE // 2
    return text if len(text) <= _LONGEST_MESSAGE else f"{text[:half]} ... {text[-half:]}"
