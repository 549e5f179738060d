"""What the lab checks before a test, and what it adds to the test's report."""

import inspect
import json
from contextlib import suppress

import pytest

from .._api.lab import Lab
from .._client.connection import Connection
from .._model import lab_needs
from .._model.errors import LabError
from .._model.lesson_list import LESSONS
from .._model.objects import Object
from .._model.record import headline
from . import options


def check_needs(item: pytest.Item, connection: Connection) -> None:
    __tracebackhide__ = True
    record = connection.record
    if reason := connection.folder.why_down():
        pytest.fail(reason, pytrace=False)
    named = [need for marker in item.iter_markers("lab_needs") for need in marker.args]
    for need in named + [lab_needs.LESSON_SETTINGS] * bool(argocd_cm(item)):
        if need not in lab_needs.ALL:
            pytest.fail(
                f"There is no need {need!r}. Choose from: {', '.join(lab_needs.ALL)}.", False
            )
        if need in record.unmet_needs:
            location = {"_use_item_location": True}
            raise pytest.skip.Exception(f"needs {need}: {record.unmet_needs[need]}", **location)


def argocd_cm(item: pytest.Item) -> dict[str, str]:
    """Return the keys that a test's marker sets."""
    __tracebackhide__ = True
    marker = item.get_closest_marker("argocd_cm")
    match marker.args if marker else [{}]:
        case [dict(data)] if all(isinstance(item, str) for item in (*data, *data.values())):
            return data
    pytest.fail('Write the marker like argocd_cm({"key": "text"}).', pytrace=False)


def annotate(
    report: pytest.TestReport, item: pytest.Item, lab: Lab | None, connection: Connection | None
) -> None:
    """Adds the lab's data to a report, as plain data, so that xdist carries it."""
    data = _about_the_test(item)
    if connection:
        data["lab"] = {
            "headline": headline(vars(connection.record)),
            "kept_path": str(connection.folder.path) if connection.is_kept else None,
            **{
                key: vars(connection.record)[key]
                for key in ("argocd_version", "backend", "timing", "tools", "notices")
            },
        }
    if lab and (report.when == "call" or (report.when == "setup" and report.failed)):
        data["simulated"] = sorted(lab._workspace.simulated_images())
        if report.failed or any(
            options.value(item.config, k) for k in ("lab_results", "lab_report")
        ):
            from .app_report import report_apps

            data |= report_apps(report, item, lab)
    report.argocd_lab = json.loads(json.dumps(data, default=str))  # type: ignore[attr-defined]


def note_secrets(lab: Lab) -> None:
    """Has --lab-logs mask the secrets of a test's apps, also those of apps that are gone."""
    from .._client.known_secrets import secrets_of
    from .._state import saved_logs

    workspace = lab._workspace
    apps = [
        app for handle in lab._handles for app in (handle.created, handle.history.latest) if app
    ]
    with suppress(LabError):  # the lab is down
        known, suspected = secrets_of(workspace, apps)
        saved_logs.note_secrets(
            workspace.connection.folder, workspace.ledger.token, known + suspected
        )


def _about_the_test(item: pytest.Item) -> Object:
    myth = item.get_closest_marker("myth")
    lessons = [marker.name for marker in item.iter_markers() if marker.name in LESSONS]
    module = getattr(item, "module", None)
    return {
        "lesson": lessons[0] if lessons else item.path.stem.removeprefix("test_"),
        "about": inspect.getdoc(module) or "" if module else "",
        "name": item.name,
        "myth": str(myth.args[0]) if myth and myth.args else None,
    }
