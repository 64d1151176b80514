"""What the benchmarks share: a fair stopwatch, and the tables."""

import time
from collections.abc import Callable
from pathlib import Path

import pandas as pd


def best_time(
    work: Callable[[], object], budget: float = 0.5, most: int = 15, pause: float = 0.15
) -> float:
    """The least seconds of as many runs as fit in the budget, and of at least one."""
    time.sleep(pause)  # OpenMP and BLAS threads spin for a while, at the next contender's cost.
    times: list[float] = []
    while not times or (sum(times) < budget and len(times) < most):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def read_table(folder: Path, name: str) -> tuple[pd.DataFrame, pd.Series]:
    """The columns and the `target` of folder/name.csv.gz."""
    table = pd.read_csv(folder / f"{name}.csv.gz", keep_default_na=False, na_values=[""])
    return table.drop(columns="target"), table["target"]
