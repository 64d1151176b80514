"""A linear model of many sparse features, for all of a task's indicators at once.

It descends the dual, a row at a time (Hsieh, Chang, Lin, Keerthi and Sundararajan, 2008): on the
squared hinge for classes, as a linear SVM does, and on the squared error for numbers. Each
feature's coefficients lie side by side, so one pass over a row serves every class.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from knntune.halting import checkpoint
from knntune.neighbors.compiling import kernel, read_only

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]

_PASSES = 8  # Set by benchmarks/text.py.


def fit_linear(rows: Any, wanted: Floats, costs: Floats, has_order: bool) -> Singles:
    """(features + 1, indicators), with the intercepts last.

    `rows` are a CSR array of about unit length. A row's cost is its C, as in an SVM.
    """
    targets = read_only((wanted if has_order else 2 * wanted - 1).astype(np.float32))
    matrix = np.zeros((rows.shape[1] + 1, targets.shape[1]), np.float32)
    duals, sums = np.zeros(targets.shape, np.float32), np.empty(targets.shape[1], np.float32)
    parts = rows.indptr.astype(np.int64), rows.indices.astype(np.int32), rows.data.astype("f4")
    rng = np.random.default_rng(0)
    for _ in range(_PASSES):
        checkpoint()
        order = rng.permutation(len(targets))
        _descend(*parts, order, targets, 0.5 / costs, has_order, duals, sums, matrix)
    return matrix


@kernel
def _descend(
    starts: NDArray[np.int64],
    features: NDArray[np.int32],
    values: Singles,
    order: NDArray[np.int64],
    targets: Singles,
    ridges: Floats,
    has_order: bool,
    duals: Singles,
    sums: Singles,
    matrix: Singles,
) -> None:
    """A dual has the sign of its target, unless the targets are numbers."""
    intercepts, width = matrix[-1], len(sums)
    for row in order:
        length = 1.0
        for c in range(width):
            sums[c] = intercepts[c]
        for at in range(starts[row], starts[row + 1]):
            value, line = values[at], matrix[features[at]]
            length += value * value
            for c in range(width):
                sums[c] += value * line[c]
        for c in range(width):
            dual, target = duals[row, c], targets[row, c]
            moved = dual + (target - sums[c] - ridges[row] * dual) / (length + ridges[row])
            duals[row, c] = moved if has_order or moved * target > 0 else 0
            sums[c] = duals[row, c] - dual
            intercepts[c] += sums[c]
        for at in range(starts[row], starts[row + 1]):
            value, line = values[at], matrix[features[at]]
            for c in range(width):
                line[c] += value * sums[c]
