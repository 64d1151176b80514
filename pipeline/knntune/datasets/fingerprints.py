"""64-bit hashes of encoded rows, by which identical ones are found."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

# Rows are hashed in blocks of this many cells, which fit in cache.
BLOCK_CELLS = 2**15


def fingerprints(values: NDArray[np.float64]) -> NDArray[np.uint64]:
    """A hash of each row: the sum of its cells' hashes."""
    step = 1 + BLOCK_CELLS // values.shape[1]
    blocks = (values[start : start + step] for start in range(0, len(values), step))
    return np.concatenate([cell_hashes(block).sum(axis=1) for block in blocks])


def cell_hashes(values: NDArray[np.float64]) -> NDArray[np.uint64]:
    """Blanks hash alike, and so do 0 and -0. The same value differs from column to column."""
    cells = np.where(np.isnan(values), np.nan, values + 0.0)
    factors = pd.util.hash_array(np.arange(1, values.shape[1] + 1)) | 1
    return pd.util.hash_array(cells.ravel()).reshape(cells.shape) * factors
