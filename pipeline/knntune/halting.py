"""Long work that can be called off.

A kernel cannot be interrupted, and a signal reaches only the main thread. So searches and descents
pass a `checkpoint` between short steps, on whatever thread they run.
"""

import math
from collections.abc import Callable
from contextvars import ContextVar
from time import monotonic
from typing import TypeVar

Result = TypeVar("Result")

_is_due: ContextVar[Callable[[], bool] | None] = ContextVar("is_due", default=None)


class Stop:
    """A request to wind a run up. A signal handler or another thread may make it."""

    def __init__(self) -> None:
        self.at = math.inf

    @property
    def requested(self) -> bool:
        return self.at < math.inf

    def request(self) -> None:
        self.at = min(self.at, monotonic())


class _Halted(Exception):
    pass


def attempt(work: Callable[[], Result], is_due: Callable[[], bool]) -> Result | None:
    """The work's result, or None if it passed a checkpoint where `is_due()`."""
    token = _is_due.set(is_due)
    try:
        return work()
    except _Halted:
        return None
    finally:
        _is_due.reset(token)


def checkpoint() -> None:
    if (is_due := _is_due.get()) and is_due():
        raise _Halted
