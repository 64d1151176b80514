"""Work on the columns of a long table, on several cores. NumPy and Arrow release the GIL for it."""

from collections.abc import Callable, Iterable
from typing import Any

from knntune.threads import Result, spread, threads_in_use

# With fewer rows the time goes to Python, which threads only slow down.
LONG_ROWS = 200_000


def map_over(rows: int, work: Callable[..., Result], *arguments: Iterable[Any]) -> list[Result]:
    threads = threads_in_use() if rows >= LONG_ROWS else 1
    return spread(lambda each: work(*each), zip(*arguments, strict=True), threads)
