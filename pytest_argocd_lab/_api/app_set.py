"""The handle that a test holds on one ApplicationSet."""

from collections.abc import Callable
from typing import Any

from .._client.set_controller import generated_apps, read_set, regenerate
from .._client.workspace import Workspace
from .._model import app_sets
from .._model.messages import clean_message
from .._model.objects import APPLICATION_SET, Object
from .._util.masking import Masker
from .._util.waiting import DEFAULT_TIMEOUT, attempts
from .app import App


class AppSet:
    """Made by `lab.apply_app_set`. Every read is fresh."""

    def __init__(self, workspace: Workspace, name: str, adopt: Callable[[Object], App]) -> None:
        self._workspace, self._lab, self._adopt = workspace, workspace.connection, adopt
        self._apps: dict[str, App] = {}  # by uid
        self.name = name

    def __repr__(self) -> str:
        return f"<AppSet {self.name}>"

    @property
    def status(self) -> dict[str, Any]:
        """The ApplicationSet's `status`; empty until its controller has looked at it."""
        return dict(read_set(self._lab, self.name).get("status", {}))

    def apps(self) -> dict[str, App]:
        """Return the set's Applications by name, but for those that are being deleted."""
        return self._apps_of(read_set(self._lab, self.name))

    def wait_generated(self, timeout: float = DEFAULT_TIMEOUT) -> dict[str, App]:
        """Waits until the set has generated from the current commit, and returns its apps."""
        __tracebackhide__ = True
        app_set = self._regenerate(timeout)
        if error := app_sets.error(app_set):
            message = Masker().text(clean_message(error["message"]))
            raise AssertionError(f"wanted the apps of {self.name}, but it has an error: {message}")
        return self._apps_of(app_set)

    def refresh(self) -> None:
        """Return once the controller has generated anew, or has failed to."""
        __tracebackhide__ = True
        self._regenerate(DEFAULT_TIMEOUT)

    def update(self, spec_patch: dict[str, Any]) -> None:
        """Applies a JSON merge patch to the spec, and returns once the controller has acted."""
        __tracebackhide__ = True
        self._lab.kube.patch(APPLICATION_SET, self.name, self._lab.namespace, {"spec": spec_patch})
        self.refresh()

    def delete(self, timeout: float = DEFAULT_TIMEOUT) -> None:
        """Deletes the set, and waits until the Applications that go with it have gone."""
        __tracebackhide__ = True
        app_set = read_set(self._lab, self.name)
        self._apps_of(app_set)
        self._lab.kube.delete(APPLICATION_SET, self.name, self._lab.namespace)
        for _ in attempts(timeout):
            self._lab.folder.raise_if_down()
            if not (self._lab.kube.live(app_set) or generated_apps(self._lab, app_set)):
                return
        raise AssertionError(f"{self.name} or its apps are still there after {timeout:g} s.")

    def _regenerate(self, timeout: float) -> Object:
        """Asks twice, since an attempt that began before the first request can answer that."""
        __tracebackhide__ = True
        self._apps_of(regenerate(self._lab, self.name, timeout))
        return regenerate(self._lab, self.name, timeout)

    def _apps_of(self, app_set: Object) -> dict[str, App]:
        apps = generated_apps(self._lab, app_set)
        self._workspace.ledger.note_generated(self._lab.kube, app_set, apps)
        self._workspace.save()
        staying = [app for app in apps if "deletionTimestamp" not in app["metadata"]]
        for app in (app for app in staying if app["metadata"]["uid"] not in self._apps):
            self._apps[app["metadata"]["uid"]] = self._adopt(app)
        return {app["metadata"]["name"]: self._apps[app["metadata"]["uid"]] for app in staying}
