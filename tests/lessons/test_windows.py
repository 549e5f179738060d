"""When a project lets an app sync.

A sync window is a cron schedule and a duration, for the apps that it matches. An open deny window
stops syncs, and so does an allow window that is closed. The app is still compared.
"""

from lesson_tools import new_project, stays

from pytest_argocd_lab import eventually

PATH = "scenarios/windows"
OPEN = {"schedule": "* * * * *", "duration": "1h", "applications": ["*"]}
CLOSED = {"schedule": "0 0 29 2 *", "duration": "1s", "applications": ["*"]}  # but in a leap year
DENY, ALLOW = {"kind": "deny"}, {"kind": "allow"}


def app_under(lab, windows, **options):
    """An automated app in a new project with these windows."""
    name = lab.namespace()
    new_project(lab, name, syncWindows=windows)
    return lab.app(PATH, namespace=name, spec={"project": name}, **options)


def test_a_deny_window_stops_automated_sync_and_the_app_stays_out_of_sync(lab):
    lab.repo.push(PATH)
    app = app_under(lab, [DENY | OPEN])
    app.wait_for(sync="OutOfSync")
    stays(lab, lambda: (app.sync_status, app.phase) == ("OutOfSync", None))
    assert lab.observe("conditions", app.conditions) == []

    new_project(lab, app.namespace, syncWindows=[DENY | CLOSED])
    app.wait_for(sync="Synced")


def test_only_with_manual_sync_does_a_deny_window_let_a_person_through(lab):
    lab.repo.push(PATH)
    app = app_under(lab, [DENY | OPEN | {"manualSync": True}])
    control = app_under(lab, [DENY | OPEN])
    app.wait_for(sync="OutOfSync")
    control.wait_for(sync="OutOfSync")
    assert app.phase is None

    app.sync()
    app.wait_synced()
    control.sync()
    message = "/status/operationState/message"
    eventually(lambda: control.field(message) == "Sync operation blocked by sync window")
    control.refresh()  # an app's first operation says so for a moment even where it may pass
    stays(lab, lambda: control.get("ConfigMap", "settings") is None)
    assert lab.observe("the blocked operation", control.phase) == "Running"


def test_an_app_syncs_only_inside_its_allow_window_and_deny_beats_allow(lab):
    lab.repo.push(PATH)
    inside, outside = app_under(lab, [ALLOW | OPEN]), app_under(lab, [ALLOW | CLOSED])
    denied = app_under(lab, [ALLOW | OPEN, DENY | OPEN])

    inside.wait_for(sync="Synced")
    outside.wait_for(sync="OutOfSync")
    denied.wait_for(sync="OutOfSync")
    stays(lab, lambda: (outside.phase, denied.phase) == (None, None))


def test_a_window_stops_self_heal_too(lab):
    lab.repo.push(PATH)
    app = app_under(lab, [DENY | OPEN | {"manualSync": True}], self_heal=True)
    app.wait_for(sync="OutOfSync")
    app.sync()
    app.wait_synced()

    lab.kubectl("patch", "-n", app.namespace, "configmap/settings", "-p", "data: {mode: red}")
    app.wait_for(sync="OutOfSync")
    stays(lab, lambda: app.field("ConfigMap/settings", "/data/mode") == "red")

    new_project(lab, app.namespace, syncWindows=[])
    app.wait_for(sync="Synced")
    assert app.field("ConfigMap/settings", "/data/mode") == "blue"


def test_a_window_applies_only_to_the_apps_that_it_matches(lab):
    lab.repo.push(PATH)
    frozen = lab.namespace()
    window = DENY | OPEN | {"applications": [], "namespaces": [frozen]}
    new_project(lab, frozen, syncWindows=[window])
    app = lab.app(PATH, namespace=frozen, spec={"project": frozen})
    other = lab.app(PATH, namespace=lab.namespace(), spec={"project": frozen})

    other.wait_for(sync="Synced")
    app.wait_for(sync="OutOfSync")
    stays(lab, lambda: app.phase is None)
