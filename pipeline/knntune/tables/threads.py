"""Work on the columns of a long table, on all cores. NumPy and Arrow release the GIL for it."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

Result = TypeVar("Result")

# With fewer rows the time goes to Python, which threads only slow down.
LONG_ROWS = 200_000


def map_over(rows: int, work: Callable[..., Result], *arguments: Iterable[Any]) -> list[Result]:
    if rows < LONG_ROWS:
        return list(map(work, *arguments))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(work, *arguments))
