"""One watch on all Applications. It wakes the waits, and keeps each app's operations over time."""

import threading
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field

from .._application import operation_state, sync_status
from .._errors import LabError
from .._kube import Kube
from .._objects import APPLICATION, Object


@dataclass
class Track:
    news: threading.Event = field(default_factory=threading.Event)
    # Each new state of an operation, with the time at which it was seen.
    states: deque[tuple[float, Object]] = field(default_factory=lambda: deque(maxlen=1000))
    was_synced_since: bool = False  # since the last of those states


class Recorder:
    def __init__(self, kube: Kube, namespace: str) -> None:
        self._tracks: dict[str, Track] = {}
        threading.Thread(target=self._follow, args=(kube, namespace), daemon=True).start()

    def track(self, name: str) -> Track:
        return self._tracks.setdefault(name, Track())

    def forget(self, name: str) -> None:
        self._tracks.pop(name, None)

    def _follow(self, kube: Kube, namespace: str) -> None:
        with suppress(LabError):  # the lab has ended, which whoever waits will find out
            for event in kube.follow(APPLICATION, namespace):
                if track := self._tracks.get(event["object"]["metadata"]["name"]):
                    state = operation_state(event["object"])
                    if state and (not track.states or track.states[-1][1] != state):
                        track.states.append((time.monotonic(), state))
                        track.was_synced_since = False
                    track.was_synced_since |= sync_status(event["object"]) == "Synced"
                    track.news.set()
