"""What the lab checks before a test, and what it adds to the test's report."""

import inspect
import json

import pytest

from .. import _needs
from .._client.connection import Connection
from .._errors import CommandFailed, LabError
from .._insight import portrait
from .._insight.secrets import masker_for
from .._lab import Lab
from .._lifecycle import family
from .._masking import Masker
from .._objects import Object
from .._record import headline
from . import options

_MAX_APPS_IN_DEPTH = 4
_MAX_APPS = 20


def admit(item: pytest.Item, connection: Connection) -> None:
    __tracebackhide__ = True
    folder, record = connection.folder, connection.record
    if folder.failure.exists():
        pytest.fail(folder.failure.read_text(encoding="utf-8"), pytrace=False)
    if record.backend == "embedded" and not family.has_keeper(folder):
        pytest.fail("The lab's keeper has died, and the simulated node with it.", pytrace=False)
    for need in (need for marker in item.iter_markers("lab_needs") for need in marker.args):
        if need not in _needs.ALL:
            pytest.fail(f"There is no need {need!r}. Choose from: {', '.join(_needs.ALL)}.", False)
        if need in record.unmet_needs:
            location = {"_use_item_location": True}
            raise pytest.skip.Exception(f"needs {need}: {record.unmet_needs[need]}", **location)


def annotate(
    report: pytest.TestReport, item: pytest.Item, lab: Lab | None, connection: Connection | None
) -> None:
    """The attribute is plain data, so that xdist carries it to the controller."""
    data = _about_the_test(item)
    if connection:
        data["lab"] = {
            "headline": headline(vars(connection.record)),
            "kept_path": None if connection.folder.owner() else str(connection.folder.path),
            **{
                key: vars(connection.record)[key]
                for key in ("argocd_version", "backend", "timing", "tools", "notices")
            },
        }
    if lab and (report.when == "call" or (report.when == "setup" and report.failed)):
        try:
            data |= _about_the_lab(report, item, lab)
        except (LabError, CommandFailed, AssertionError) as error:
            if report.failed and str(error) not in report.longreprtext:
                _add_section(
                    report, f"The lab could not look at the apps: {Masker().text(str(error))}"
                )
    report.argocd_lab = json.loads(json.dumps(data, default=str))  # type: ignore[attr-defined]


def _about_the_test(item: pytest.Item) -> Object:
    myth = item.get_closest_marker("myth")
    lessons = [marker.name for marker in item.iter_markers() if marker.name in options.LESSONS]
    module = getattr(item, "module", None)
    return {
        "lesson": lessons[0] if lessons else item.path.stem.removeprefix("test_"),
        "about": inspect.getdoc(module) or "" if module else "",
        "name": item.name,
        "myth": str(myth.args[0]) if myth and myth.args else None,
    }


def _about_the_lab(report: pytest.TestReport, item: pytest.Item, lab: Lab) -> Object:
    workspace = lab._workspace
    data: Object = {"simulated": sorted(workspace.simulated_images())}
    is_wanted = any(options.value(item.config, key) for key in ("lab_results", "lab_report"))
    if not (is_wanted or report.failed):
        return data
    apps = [app for handle in lab._handles[-_MAX_APPS:] if (app := handle.find())]
    masker = masker_for(workspace.kube, *apps)
    handles = lab._handles[-(_MAX_APPS_IN_DEPTH if report.failed else _MAX_APPS) :]
    portraits = [portrait.portrait(handle, in_depth=report.failed) for handle in handles]
    if report.failed:
        _mask(report, masker)
        data["message"] = report.longreprtext
        if portraits:
            _add_section(report, "\n".join(portrait.as_text(each) for each in portraits))
    observed = json.loads(json.dumps(lab._observed, default=str))
    # The names are the test's own words, so only the keys inside a value are judged.
    observed = {name: masker.value(value) for name, value in observed.items()}
    return {**data, "observed": observed, "apps": portraits, "explanations": workspace.explanations}


def _mask(report: pytest.TestReport, masker: Masker) -> None:
    """pytest's own account of a failed assertion may quote a Secret too."""
    for traceback, crash, _ in getattr(report.longrepr, "chain", []):
        if crash:
            crash.message = masker.known(crash.message)
        for entry in traceback.reprentries:
            entry.lines = [masker.known(line) for line in entry.lines]
            if local_values := getattr(entry, "reprlocals", None):
                local_values.lines = [masker.known(line) for line in local_values.lines]
            if arguments := getattr(entry, "reprfuncargs", None):
                arguments.args = [(name, masker.known(str(text))) for name, text in arguments.args]
    report.sections = [(title, masker.known(text)) for title, text in report.sections]


def _add_section(report: pytest.TestReport, text: str) -> None:
    # JUnit shows the sections of the traceback, and not those of the report.
    if hasattr(report.longrepr, "addsection"):
        report.longrepr.addsection("argocd-lab", text)  # type: ignore[union-attr]
    else:
        report.sections.append(("argocd-lab", text))
