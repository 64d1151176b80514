"""A column whose cells are lists of numbers, all of one length."""

from collections import Counter
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from knntune.tables.cells import NO_VALUE, CellError, text_of
from knntune.tables.evidence import SAMPLE_CELLS, evenly_spaced
from knntune.tables.limits import MAX_VECTOR

_LARGEST = 1e18  # Squares must stay finite in float32.
_MOST_BLANKS = 10_000  # Above the first vector.
_LISTS = (list, tuple, np.ndarray)


def find_length(cells: pd.Series) -> int | None:
    """That of most cells, if the column holds vectors. Lists of any length are something else."""
    if cells.dtype.kind != "O" or isinstance(cells.dtype, pd.CategoricalDtype):
        return None
    first = next((c for c in islice(cells.array, _MOST_BLANKS) if not _is_blank(c)), None)
    if not isinstance(first, _LISTS) and str(first).lstrip()[:1] != "[":
        return None
    sample = evenly_spaced(cells.dropna(), SAMPLE_CELLS).tolist()
    lengths: Counter[int | None] = Counter()
    for cell in sample:
        try:
            lengths.update([len(numbers)] if len(numbers := _parse(cell)) else [])
        except (TypeError, ValueError):
            lengths[None] += 1
    length, count = max(lengths.items(), key=lambda each: each[1], default=(None, 0))
    # Pairs of whole numbers in text, such as [20, 30], name ranges.
    is_range = length == 2 and all(isinstance(c, str) and "." not in c for c in sample)
    return (
        length
        if length and length > 1 and not is_range and 3 * count >= 2 * lengths.total()
        else None
    )


def read_vectors(cells: pd.Series, length: int) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
    """The vectors, and which are blank. In float32 they are the same from Parquet as from text."""
    if length > MAX_VECTOR:
        raise CellError(
            f"Column {cells.name!r} has vectors of over {MAX_VECTOR:,} numbers. Shorten them."
        )
    vectors, blank = np.zeros((len(cells), length), np.float32), np.ones(len(cells), bool)
    for at, (row, cell) in enumerate(cells.items()):
        try:
            numbers = _parse(cell)
        except (TypeError, ValueError):
            numbers = np.array([np.inf])
        if np.isnan(numbers).all():
            continue
        if not (np.abs(numbers) <= _LARGEST).all():
            problem = "a cell that is not a whole list of finite numbers"
        elif len(numbers) != length:
            problem = f"a vector of {len(numbers):,} numbers, where the others have {length:,}"
        else:
            vectors[at], blank[at] = numbers, False
            continue
        raise CellError(f"Column {cells.name!r} has {problem}. Mend it or leave it blank.", row)
    return vectors, blank


def _is_blank(cell: Any) -> bool:
    return not isinstance(cell, _LISTS) and (
        (cell if isinstance(cell, str) else text_of(cell)).strip().lower() in NO_VALUE
    )


def _parse(cell: Any) -> NDArray[np.float64]:
    """Empty for a blank. Text may be as JSON or as NumPy prints it."""
    if _is_blank(cell):
        cell = []
    elif isinstance(cell, str) and (text := cell.strip())[0] + text[-1] == "[]":
        cell = text[1:-1].replace(",", " ").split()
    elif not isinstance(cell, _LISTS) or any(isinstance(each, str) for each in cell[:1]):
        raise ValueError(cell)
    if (numbers := np.array(cell, np.float64)).ndim != 1:
        raise ValueError(cell)
    return numbers
