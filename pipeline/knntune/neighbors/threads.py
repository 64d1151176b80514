"""Spread serial kernels over cores.

Numba's own `parallel=True` aborts under concurrent calls or after a fork, depending on its
threading layer. A plain pool does neither, provided that a forked child starts a new one.
"""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import cache
from numbers import Integral

from knntune.errors import UserError
from knntune.halting import checkpoint

_local = threading.local()


def count_threads(n_jobs: int | None) -> int:
    """The threads that `n_jobs` asks for, by scikit-learn's convention, at most one a core."""
    if n_jobs is None:
        return 1
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise UserError(f"n_jobs must be a count of cores, or -1 for all of them, not {n_jobs!r}.")
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    cores = cores or 1
    return min(int(n_jobs), cores) if n_jobs > 0 else max(1, cores + 1 + int(n_jobs))


def spread(work: Callable[[int], object], tasks: Iterable[int], threads: int) -> None:
    """Call `work` on each task, from this thread and up to `threads - 1` others.

    Work that is itself being spread stays on its thread, so cores are never oversubscribed.
    """
    waiting = list(tasks)[::-1]
    if min(threads, len(waiting)) <= 1 or getattr(_local, "busy", False):
        for task in reversed(waiting):
            checkpoint()
            work(task)
        return

    def drain() -> None:
        _local.busy = True
        try:
            while True:
                try:
                    task = waiting.pop()
                except IndexError:
                    return
                checkpoint()
                work(task)
        finally:
            _local.busy = False
            waiting.clear()  # After an error or Ctrl-C, the other threads stop too.

    pool, helpers = _pool(os.getpid()), min(threads, len(waiting)) - 1
    others = [pool.submit(copy_context().run, drain) for _ in range(helpers)]
    drain()
    for other in others:
        if not other.cancel():
            other.result()


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="knntune")
