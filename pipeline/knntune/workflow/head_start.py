"""What a run's second process does while the first one imports its libraries.

On a new machine the first compiles the scan when it needs it, and finds the other kernels ready.
This file imports nothing slow, so that the second can start at once.
"""

import os
import sys

from knntune.second_process import SecondProcess

_AHEAD = (
    "knntune.neighbors:rehearse",
    "knntune.model.rehearsal:rehearse",
    "sklearn.ensemble",
    "sklearn.compose",
    "knntune.report.plots",
)


def head_start() -> SecondProcess:
    """There is nothing to gain on one core, or where scikit-learn is imported already."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    second = SecondProcess()
    if cores != 1 and "sklearn" not in sys.modules:
        second.start(*_AHEAD)
    return second
