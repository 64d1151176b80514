"""Long work that can be called off.

A kernel cannot be interrupted, and a signal reaches only the main thread. So searches and descents
pass a `checkpoint` between short steps, on whatever thread they run.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_is_due: ContextVar[Callable[[], bool] | None] = ContextVar("is_due", default=None)


class _Halted(Exception):
    pass


@contextmanager
def halting(is_due: Callable[[], bool]) -> Iterator[None]:
    """Leave the block, with no error, at the first checkpoint where `is_due()`."""
    token = _is_due.set(is_due)
    try:
        yield
    except _Halted:
        pass
    finally:
        _is_due.reset(token)


def checkpoint() -> None:
    if (is_due := _is_due.get()) and is_due():
        raise _Halted
