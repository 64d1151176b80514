"""Tell copies of a record from repeats that are observations in their own right.

A copy in the training rows gives a test row's label away. But in a coarse table different cases
look alike, new ones will too, and keeping them apart would understate the model. Copying leaves
two marks that chance does not: twins agree on the label, and they are far more common than near
twins, which differ in one cell.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from knntune.tables.dataset import Dataset
from knntune.tables.fingerprints import cell_hashes

# A row that fills this share of a table is a common state, such as "nothing measured". Held
# together it would be most of a fold. The floor keeps a tiny table's copies from passing for one.
COMMON_SHARE = 0.1
COMMON_ROWS = 20
# Twins are copies if their odds are this many times those of near twins. Chance gives 1, and
# columns that depend on each other somewhat more.
ODDS_BEYOND_CHANCE = 4
# Odds mean little once most rows have a twin, so their share is capped. The cap is higher where no
# row stands alone: a natural sample has rare cases, and a table stacked on itself has none.
MAX_TWIN_SHARE = 0.8
MAX_TWIN_SHARE_IF_ALL = 0.95
# Near twins are counted on this many rows, in the columns where enough of those rows differ.
PROBES = 1000
MIN_CHANGED = 50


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
    hashes = dataset.fingerprints
    patterns, distinct = pd.factorize(hashes)
    records = np.arange(len(dataset))
    if len(distinct) < len(dataset):
        common = np.bincount(patterns) > max(COMMON_SHARE * len(dataset), COMMON_ROWS)
        rows = np.flatnonzero(~common[patterns])
        if _copied(dataset, rows, hashes[rows]):
            records[rows] = len(dataset) + patterns[rows]
            records = pd.factorize(records)[0]
    return Repeats(records, observed=int(records.max()) + 1 - len(distinct))


def _copied(dataset: Dataset, rows: NDArray[np.intp], hashes: NDArray[np.uint64]) -> bool:
    """Whether the repeats among `rows`, which have these hashes, bear the marks of copying."""
    sizes = _occurrences(hashes)
    repeated = sizes > 1
    if not repeated.any():
        return False
    unanimous = _occurrences(hashes + dataset.labels[rows].astype(np.uint64)) == sizes
    if unanimous[repeated].mean() < 0.5:
        return False
    if dataset.values.shape[1] == 1:
        # One column has no near twins. Codes and counts repeat by nature, measurements do not.
        return bool((dataset.values % 1 > 0).any())
    twins = MAX_TWIN_SHARE_IF_ALL if repeated.all() else min(repeated.mean(), MAX_TWIN_SHARE)
    probes = dataset.values[np.random.default_rng(0).choice(rows, PROBES)]
    near = _near_twin_share(probes, hashes)
    return bool(twins * (1 - near) > ODDS_BEYOND_CHANCE * near * (1 - twins))


def _occurrences(keys: NDArray[np.uint64]) -> NDArray[np.intp]:
    codes = pd.factorize(keys)[0]
    return np.bincount(codes)[codes]


def _near_twin_share(probes: NDArray[np.float64], hashes: NDArray[np.uint64]) -> float:
    """How often a row that takes one differing cell from another row becomes a row of the table.

    The column where it happens most counts: a column that depends on the others, once changed,
    gives rows that could not occur, and would understate chance.
    """
    cells = cell_hashes(probes)
    change = np.roll(cells, 1, axis=0) - cells
    altered = cells.sum(axis=1, keepdims=True) + change
    exists = pd.Index(altered.ravel()).isin(hashes).reshape(altered.shape)
    changed = (change != 0).sum(axis=0)
    landed = (exists & (change != 0)).sum(axis=0)
    telling = changed >= MIN_CHANGED
    return float((landed[telling] / changed[telling]).max(initial=0))
