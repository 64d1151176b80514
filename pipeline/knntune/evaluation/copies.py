"""Tell copies of a record from repeats that are observations in their own right.

A copy in the training rows gives a test row's label away. But in a coarse table different cases
look alike, new ones will too, and keeping them apart would understate the model. Chance is the
judge: shuffle each column within each class, and see whether rows repeat about as often.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from knntune.tables.dataset import Dataset

# Columns that depend on each other make honest repeats more common than the shuffle does, so the
# odds that a row has a twin must be this many times the shuffle's before repeats count as copies.
ODDS_BEYOND_CHANCE = 4
# A row that fills this share of a table is a common state, such as "nothing measured". Held
# together it would be most of a fold. The floor keeps a tiny table's copies from passing for one.
COMMON_SHARE = 0.1
COMMON_ROWS = 20
# Rows are hashed in blocks of this many cells, which fit in cache.
BLOCK_CELLS = 2**15


@dataclass(frozen=True)
class Repeats:
    """The identical rows of a table."""

    records: NDArray[np.intp]  # a code from 0 for each row, shared only by copies
    observed: int  # rows that repeat an earlier one, and are taken as real observations

    @property
    def copies(self) -> int:
        """How many rows are copies of an earlier one."""
        return len(self.records) - int(self.records.max()) - 1


def find_repeats(dataset: Dataset) -> Repeats:
    """Decide which rows are copies, by the columns that enter the distance."""
    n_rows = len(dataset.labels)
    patterns, distinct = pd.factorize(fingerprints(dataset.values))
    if len(distinct) == n_rows or not _beyond_chance(dataset, patterns):
        return Repeats(np.arange(n_rows), observed=n_rows - len(distinct))
    common = np.bincount(patterns)[patterns] > max(COMMON_SHARE * n_rows, COMMON_ROWS)
    records, kept = pd.factorize(np.where(common, n_rows + np.arange(n_rows), patterns))
    return Repeats(records, observed=len(kept) - len(distinct))


def fingerprints(values: NDArray[np.float64]) -> NDArray[np.uint64]:
    """A 64-bit hash of each row. Blanks equal each other, and so do 0 and -0."""
    n_rows, n_columns = values.shape
    factors = np.random.default_rng(0).integers(2**64, size=n_columns, dtype=np.uint64) | 1
    hashes = np.empty(n_rows, np.uint64)
    step = 1 + BLOCK_CELLS // n_columns
    for start in range(0, n_rows, step):
        block = values[start : start + step] + 0.0
        block[np.isnan(block)] = np.nan
        hashes[start : start + step] = (
            pd.util.hash_array(block.ravel()).reshape(block.shape) @ factors
        )
    return hashes


def _beyond_chance(dataset: Dataset, patterns: NDArray[np.intp]) -> bool:
    rng = np.random.default_rng(0)
    twins = twins_by_chance = cases = 0
    for rows in pd.Series(patterns).groupby(dataset.labels).indices.values():
        shuffled = dataset.values[rows]
        rng.permuted(shuffled, axis=0, out=shuffled)
        twins += _count_twins(patterns[rows])
        twins_by_chance += _count_twins(fingerprints(shuffled))
        cases += len(pd.unique(patterns[rows]))

    def odds(count: int) -> float:
        # Half a row on each side keeps the odds finite.
        return (count + 0.5) / (len(patterns) - count + 0.5)

    if odds(twins) > ODDS_BEYOND_CHANCE * odds(twins_by_chance):
        return True
    # A shuffle cannot break up the repeats of a measurement that identifies a case all by itself.
    return any(
        (column % 1 > 0).any() and len(pd.unique(column)) == cases for column in dataset.values.T
    )


def _count_twins(keys: NDArray[np.integer]) -> int:
    counts = np.unique(keys, return_counts=True)[1]
    return int(counts[counts > 1].sum())
