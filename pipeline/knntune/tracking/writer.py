"""Write to the store from a thread, in order, and try again while the store is away.

So a study never waits for a server that has gone. And as signals reach only the main thread, Ctrl-C
cannot cut a job in half.
"""

import math
from collections import deque
from collections.abc import Callable, Iterable
from pathlib import Path
from threading import Condition, Thread
from time import monotonic, sleep

from knntune.tracking.outages import is_outage, with_servers_message
from knntune.tracking.server import remote_server

# Seconds: between two tries, before a silent store counts as away, and between looks at the clock.
_PAUSE, _SILENCE, _POLLING = 1.0, 5.0, 0.1
_SLOWEST_UPLOAD = 1e5  # Bytes a second.
_TRIES = 2  # A server that is up when we look may have been starting when the job failed.


class Writer:
    """A job may run more than once, and must then leave what one run would."""

    def __init__(self, on_refusal: Callable[[], object]) -> None:
        self._on_refusal = on_refusal
        self.refusal: Exception | None = None  # A failure that trying again would not mend.
        self._jobs: deque[tuple[Callable[[], object], float]] = deque()
        self._changed = Condition()
        self._away_since = math.inf
        self._closed = False
        Thread(target=self._work, name="mlflow", daemon=True).start()

    def submit(self, job: Callable[[], object], files: Iterable[Path] = ()) -> None:
        """A job that uploads `files` may be silent for longer."""
        silence = _SILENCE + sum(file.stat().st_size for file in files) / _SLOWEST_UPLOAD
        with self._changed:
            self._jobs.append((job, silence))
            self._changed.notify_all()

    def wait(self, gives_up: Callable[[float], bool], backlog: int = 0) -> bool:
        """Whether all but `backlog` jobs got done. `gives_up` hears the seconds of an outage."""
        start = monotonic()
        with self._changed:
            while len(self._jobs) > backlog:
                waited = monotonic() - max(start, self._away_since)
                if waited >= 0 and gives_up(waited):
                    return False
                self._changed.wait(_POLLING)
        return True

    def close(self) -> None:
        """Drop the jobs that are left."""
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def _work(self) -> None:
        failures = 0  # Of the job at hand, in a row, on a server that is up.
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._jobs or self._closed)
                if self._closed:
                    return
                job, silence = self._jobs[0]
            self._away_since = min(
                math.inf if failures else self._away_since, monotonic() + silence
            )
            try:
                job()
            except Exception as error:
                outage = is_outage(error)
                failures = 0 if outage else failures + 1
                if outage:
                    self._away_since = min(self._away_since, monotonic())
                    sleep(_PAUSE)
                if outage or (failures < _TRIES and remote_server()):
                    continue
                self.refusal = self.refusal or with_servers_message(error)
                self._on_refusal()
            failures = 0
            with self._changed:
                self._away_since = math.inf
                self._jobs.popleft()
                self._changed.notify_all()
