"""Spread work that releases the GIL, such as serial kernels, over cores.

Numba's own `parallel=True` aborts under concurrent calls or after a fork, depending on its
threading layer. A plain pool does neither, provided that a forked child starts a new one.
"""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from numbers import Integral
from typing import Any, TypeVar

from knntune.errors import UserError
from knntune.halting import checkpoint

Task = TypeVar("Task")
Result = TypeVar("Result")

# In a shorter table the time goes to Python, which threads only slow down.
LONG_ROWS = 200_000

_local = threading.local()
_n_jobs: ContextVar[int | None] = ContextVar("n_jobs", default=-1)
_blas_lock = threading.Lock()
_blas_limits: list[Any] = []  # The one limit in force, once for each block that needs it.


def count_threads(n_jobs: int | None) -> int:
    """The threads that `n_jobs` asks for, by scikit-learn's convention, at most one a core."""
    if n_jobs is None:
        return 1
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise UserError(f"n_jobs must be a count of cores, or -1 for all of them, not {n_jobs!r}.")
    cores = _count_cores(len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 0)
    return min(int(n_jobs), cores) if n_jobs > 0 else max(1, cores + 1 + int(n_jobs))


@cache
def _count_cores(affinity: int) -> int:
    """joblib allows for a container's quota. That takes it a while, so it is asked once."""
    from joblib import cpu_count

    return cpu_count()


@contextmanager
def using_cores(n_jobs: int | None) -> Iterator[None]:
    """Set `n_jobs` for work inside that is not told it, such as reading and encoding columns."""
    token = _n_jobs.set(n_jobs)
    try:
        yield
    finally:
        _n_jobs.reset(token)


@contextmanager
def one_blas_thread(needed: bool = True) -> Iterator[None]:
    """Folds are learned side by side, and no result may depend on the number of cores.

    The setting is the whole process's, so of blocks that overlap, the last to end restores it.
    """
    if not needed:
        yield
        return
    with _blas_lock:
        _blas_limits.append(_blas_limits[0] if _blas_limits else _blas().limit(limits=1))
    try:
        yield
    finally:
        with _blas_lock:
            limit = _blas_limits.pop()
            if not _blas_limits:
                limit.restore_original_limits()


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def spread(work: Callable[[Task], Result], tasks: Iterable[Task], threads: int) -> list[Result]:
    """Map `work` over the tasks, on this thread and up to `threads - 1` others.

    Work that is itself being spread stays on its thread, so cores are never oversubscribed.
    """
    waiting = list(enumerate(tasks))[::-1]
    results: list[Any] = [None] * len(waiting)

    def drain() -> None:
        while True:
            try:
                position, task = waiting.pop()
            except IndexError:
                return
            checkpoint()
            results[position] = work(task)

    def take_part() -> None:
        _local.busy = True
        try:
            drain()
        finally:
            _local.busy = False
            waiting.clear()  # After an error or Ctrl-C, the other threads stop too.

    helpers = min(threads, len(waiting)) - 1
    if helpers < 1 or getattr(_local, "busy", False):
        drain()
        return results
    others = [_pool(os.getpid()).submit(copy_context().run, take_part) for _ in range(helpers)]
    take_part()
    for other in others:
        if not other.cancel():
            other.result()
    return results


def in_background(call: Callable[[], Result]) -> Future[Result]:
    """For a call that may never return: an executor's thread would hold up the exit."""
    future: Future[Result] = Future()

    def run() -> None:
        try:
            future.set_result(call())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="knntune")


def threads_in_use() -> int:
    return count_threads(_n_jobs.get())


def map_over(rows: int, work: Callable[..., Result], *arguments: Iterable[Any]) -> list[Result]:
    """Work on the columns of a table of so many rows, on the cores of `using_cores`."""
    threads = threads_in_use() if rows >= LONG_ROWS else 1
    return spread(lambda each: work(*each), zip(*arguments, strict=True), threads)
