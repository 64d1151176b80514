"""Lengths of time, typed or as pandas writes them. A column of them is numeric, with a unit."""

import datetime
import re
from typing import Any

import numpy as np
import pandas as pd

# A column's unit. The first is counted in seconds, and is spelt as no unit in a cell can be.
DURATION, DAYS = "a duration", "days"
_UNITS = {DURATION: 1, DAYS: 86_400}
DAY = 86_400_000  # In milliseconds, which are what pandas writes to JSON.

# Milliseconds are 1,000 times the typical seconds. So many numbers under this many times are not.
_FEWEST_TELLING, _SHORTER = 5, 10

_WRITTEN = re.compile(r"-?\d+ days?,? \+?\d\d?:\d\d:\d\d(\.\d+)?|-?P-?\d+DT\d+H\d+M[\d.]+S")
_WHOLE_DAYS = re.compile(r"-?\d+ days?")


def is_duration(cell: Any) -> bool:
    """`5 days` alone is not: it is a number with a unit, as people type them."""
    if isinstance(cell, str):
        return _WRITTEN.fullmatch(cell.strip()) is not None
    return isinstance(cell, datetime.timedelta | np.timedelta64)


def look_like_seconds(cells: pd.Series, typical: float) -> bool:
    """Whether these are numbers that would be far too short as milliseconds."""
    if cells.dtype.kind not in "iuf":
        return False
    sizes = cells[cells != 0].dropna().abs()
    return len(sizes) >= _FEWEST_TELLING and bool(sizes.median() < _SHORTER * typical)


def parse_duration(cell: Any, unit: str) -> float | None:
    """The cell in the column's unit, or None if it is to be read as a plain number."""
    if unit not in _UNITS:
        return None
    if is_duration(cell) or (isinstance(cell, str) and _WHOLE_DAYS.fullmatch(cell.strip())):
        return pd.Timedelta(cell) / pd.Timedelta(seconds=_UNITS[unit])
    if isinstance(cell, int | float | np.number) and (unit == DURATION or float(cell) % DAY == 0):
        return float(cell) / 1000 / _UNITS[unit]
    if unit == DURATION:
        raise ValueError(cell)  # A bare number in a text file could be in any unit.
    return None
