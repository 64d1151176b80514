"""What a run's second process does while the first one imports its libraries.

This file imports nothing slow, so that the second can start at once.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from knntune.second_process import Pending, SecondProcess

_LIBRARIES = (
    "sklearn.ensemble",
    "sklearn.compose",
    "knntune.tuning.assessment",
    "knntune.report.plots",
)


@dataclass(frozen=True)
class HeadStart:
    process: SecondProcess
    _search: Pending[None]

    def wait_for_search(self) -> None:
        """On a new machine it is still being compiled there, so the learners are compiled here."""
        if self._search.is_under_way:
            from knntune.model.rehearsal import rehearse_learners

            rehearse_learners()
            self._search.result()


@contextmanager
def head_start() -> Iterator[HeadStart]:
    """There is nothing to gain on one core, or where scikit-learn is imported already."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    with SecondProcess() as process:
        if cores != 1 and "sklearn" not in sys.modules:
            process.start()
        search = process.prepare("knntune.neighbors:rehearse_scan")
        for name in ("knntune.neighbors:rehearse_tree", *_LIBRARIES):
            process.prepare(name)
        yield HeadStart(process, search)
