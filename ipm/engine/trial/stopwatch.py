"""A trial's real time, less what it spent waiting on ipm."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass(slots=True)
class Wait:
    seconds: float | None = None  # how much of it the agent would have waited without ipm; None for all


class Stopwatch:
    """It runs behind the clock by the time that ipm has cost the trial.

    Waits overlap, so their delays cannot be added up. What the agent does next is taken to follow from the wait that
    ended last or, once none is open, from all of them.
    """

    def __init__(self) -> None:
        self._started = time.perf_counter()
        self._lock = threading.Lock()  # a user's agent runs on another thread
        self._behind = 0.0
        self._open = 0
        self._latest = 0.0  # the reading at which the last wait would have ended
        self._stopped_at: float | None = None

    @contextmanager
    def waiting(self, seconds: float | None = None) -> Iterator[Wait]:
        wait = Wait(seconds)
        with self._lock:
            began = self._reading()
            self._open += 1
        try:
            yield wait
        finally:
            with self._lock:
                self._open -= 1
                now = self._reading()
                ended = now if wait.seconds is None else began + wait.seconds
                self._latest = max(self._latest, ended)
                self._behind += now - (ended if self._open else self._latest)

    def stop(self) -> float:
        with self._lock:
            if self._stopped_at is None:
                self._stopped_at = max(self._reading(), self._latest)
            return self._stopped_at

    def _reading(self) -> float:
        return time.perf_counter() - self._started - self._behind
