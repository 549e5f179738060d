"""The keeper's client of an API server that an upgrade restarts."""

import threading
from typing import Any

from ..._model.objects import Object
from ..._util.kube import ApiError, Kube


class ReconnectingKube(Kube):
    """While `restarting` is held, a call that fails waits for the new server."""

    restarting = threading.Lock()

    def call(self, *arguments: Any, **options: Any) -> Object:
        try:
            return super().call(*arguments, **options)
        except ApiError:
            if not self.restarting.locked():
                raise
        with self.restarting:
            return super().call(*arguments, **options)
