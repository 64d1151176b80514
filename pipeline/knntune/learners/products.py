"""A matrix product in which no row's result depends on the batch that it came in."""

import numpy as np
from numpy.typing import NDArray

from knntune.neighbors.compiling import kernel, read_only
from knntune.neighbors.simd import load, store

Floats = NDArray[np.float64]

_PANEL = 64  # Rows of the matrix that stay in cache while all rows are multiplied by them.


def multiply(rows: Floats, matrix: Floats, onto: Floats | None = None) -> Floats:
    """`rows @ matrix`, added onto an array. BLAS would round a row by the size of its batch."""
    out = np.zeros((len(rows), matrix.shape[1])) if onto is None else onto
    _multiply(*(read_only(np.ascontiguousarray(x, np.float64)) for x in (rows, matrix)), out)
    return out


@kernel
def _multiply(rows: Floats, matrix: Floats, out: Floats) -> None:
    width = matrix.shape[1]
    for first in range(0, len(matrix), _PANEL):
        panel = matrix[first : first + _PANEL]
        for i in range(len(rows)):
            row = rows[i, first : first + _PANEL]
            for j in range(0, width & -32, 32):
                sums = load(out, i * width + j, 32)
                for f in range(len(row)):
                    sums += load(panel, f * width + j, 32) * row[f]
                store(out, i * width + j, sums)
            rest = out[i, width & -32 :]
            for f in range(len(row) if len(rest) else 0):
                factors = panel[f, width & -32 :]
                for j in range(len(rest)):
                    rest[j] += row[f] * factors[j]
