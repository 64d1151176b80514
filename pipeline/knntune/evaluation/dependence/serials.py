"""Tell numbers that were handed out, one to a record or a subject, from numbers that were measured.

A record number says where a row stood, so in a file that was sorted by its label it gives the label
away. Reading the table leaves out those that count the rows. These have gaps or copies.
"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from knntune.datasets.dataset import Dataset
from knntune.tables.exclusions import (
    DENSE,
    FIRST_ROWS,
    LARGEST_SCALE,
    MIN_ROWS,
    RISING,
    labels_follow,
)
from knntune.tables.numbers import is_whole

Floats = NDArray[np.float64]

# A measurement would have repeated this often by chance, and the column has this share of that.
_EXPECTED_REPEATS, _FEW_REPEATS = 7, 0.1
_FEWEST_NAMES = 5  # Fewer groups differ in many a column by chance.
_HALF_USED = 0.5  # Of their range, as the index of a sample of rows does.
_WINDOW = 10  # Values over which their density is taken.
# The gaps between measurements vary by as much as their mean. A counter's vary by less than this,
# as a share of it, once there are so many.
_REGULAR, _FEWEST_GAPS = 0.75, 100


def find_record_numbers(dataset: Dataset) -> list[str]:
    """Their columns, in a table that has each record once."""
    head = np.sort(dataset.values[:FIRST_ROWS], axis=0)
    if len(head) < MIN_ROWS:
        return []
    rarely_repeat = (np.diff(head, axis=0) > 0).mean(axis=0) > 1 - _FEW_REPEATS
    return [
        column.name
        for at in np.flatnonzero(rarely_repeat & (head % 1 == 0).all(axis=0))
        if len((column := dataset.schema.used[at]).categories) > (1 - _FEW_REPEATS) * len(dataset)
        or (column.kind == "numeric" and _is_record_number(dataset.values[:, at], dataset.strata))
    ]


def find_group_names(dataset: Dataset, groups: NDArray[np.integer]) -> list[str]:
    """The columns whose every value belongs to one group, so that no new group will have it.

    Numbers must also fill their range: a patient's income is the patient's own, but no name.
    """
    found = []
    for column, cells in zip(dataset.schema.used, dataset.values.T, strict=True):
        if column.kind == "categorical" or (column.kind == "numeric" and is_whole(cells)):
            codes, distinct = pd.factorize(cells, use_na_sentinel=False)
            owners = np.empty(len(distinct), int)
            owners[codes] = groups
            if (owners[codes] == groups).all() and len(distinct) > DENSE * np.ptp(distinct):
                found.append(column.name)
    return found if np.ptp(groups) >= _FEWEST_NAMES else []


def _is_record_number(numbers: Floats, strata: NDArray[np.int32]) -> bool:
    """The steps of an experiment are handed out too, but are sparse and decide the label."""
    if not _is_handed_out(numbers):
        return False
    in_order = abs(np.sign(np.diff(numbers)).mean()) > RISING
    is_dense = len(numbers) > _HALF_USED * np.ptp(numbers)
    return bool(in_order or is_dense or not labels_follow(numbers, strata))


def _is_handed_out(numbers: Floats) -> bool:
    if not is_whole(numbers) or not numbers.max() > LARGEST_SCALE:
        return False
    ordered = np.sort(numbers)
    gaps, spans = np.diff(ordered), ordered[_WINDOW:] - ordered[:-_WINDOW]
    expected = (_WINDOW / 2 / spans.clip(_WINDOW)).sum()
    if expected >= _EXPECTED_REPEATS:
        return bool(np.count_nonzero(gaps == 0) <= _FEW_REPEATS * expected)
    return len(gaps) >= _FEWEST_GAPS and bool(gaps.std() < _REGULAR * gaps.mean())
