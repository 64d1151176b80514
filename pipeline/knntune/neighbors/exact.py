"""The float64 distances that decide every answer.

A distance depends on its two rows alone, so back ends, batches and threads cannot disagree. Sums
run in NumPy's order for up to 128 terms: at p = 1, 2 and infinity even rounding matches a plain
NumPy search. Other p divide by the largest gap first, so that nothing overflows.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from knntune.neighbors.compiling import inlined, step
from knntune.neighbors.powers import precise_exp2, precise_log2
from knntune.neighbors.records import References, Scratch
from knntune.neighbors.simd import (
    Vec,
    full,
    largest,
    load,
    magnitude,
    maximum,
    minimum,
    prefetch,
    store,
    total,
)

Floats = NDArray[np.float64]
FARTHEST = float(np.finfo(np.float64).max)  # Stands for a distance that overflowed.


@step
def measure(references: References, query: Floats, ids: NDArray[np.int32], s: Scratch) -> None:
    """Write the distance from the query to each of the rows `ids` to `s.distances`."""
    rows, p, out = references.rows, references.p, s.distances
    if p == 1.0:
        for i in range(len(ids)):
            out[i] = _manhattan(rows[np.uint32(ids[i])], query, _ahead(ids, i, len(query)))
    elif p == 2.0:
        for i in range(len(ids)):
            squares = _squares(rows[np.uint32(ids[i])], query, _ahead(ids, i, len(query)))
            if references.cosine:
                # Each form is exact at its own end: 0 for parallel rows, 1 for orthogonal ones.
                out[i] = squares / 2 if squares < 1 else 1 - _dot(rows[ids[i]], query, 0)
            elif 1e-280 < squares < np.inf:
                out[i] = math.sqrt(squares)
            else:
                out[i] = _rescaled_euclidean(rows[ids[i]], query)
    else:
        for i in range(len(ids)):
            out[i] = _chebyshev(rows[np.uint32(ids[i])], query, _ahead(ids, i, len(query)))
        if p < np.inf:
            _stretch_to_p(rows, query, ids, p, out, s.terms)
    for i in range(len(ids)):
        out[i] = out[i] if out[i] < FARTHEST else FARTHEST


@inlined
def _ahead(ids: NDArray[np.int32], i: int, columns: int) -> int:
    """How far on in memory a later survivor lies. It is prefetched while the i-th is measured."""
    later = ids[np.uint64(min(i + (12 if columns <= 32 else 1), len(ids) - 1))]
    return (later - ids[i]) * columns


def _over_columns(add: Callable[[Vec, Vec, Vec], Vec], gather: Any) -> Any:
    """A step that folds two rows into a number: eight columns at a time, then the rest singly."""
    add = inlined(add)

    @inlined
    def fold(row: Floats, query: Floats, ahead: int) -> float:
        whole, parts = len(row) & -8, full(0.0, 8)
        prefetch(row, ahead + len(row) - 1)
        for c in range(0, whole, 8):
            prefetch(row, ahead + c)
            parts = add(parts, load(row, c, 8), load(query, c, 8))
        result = full(gather(parts), 1)
        for c in range(len(row) & 7):
            result = add(result, load(row, whole + c, 1), load(query, whole + c, 1))
        return gather(result)

    return fold


_manhattan = _over_columns(lambda sums, x, q: sums + magnitude(x - q), total)
_squares = _over_columns(lambda sums, x, q: sums + (x - q) * (x - q), total)
_chebyshev = _over_columns(lambda most, x, q: maximum(most, magnitude(x - q)), largest)
_dot = _over_columns(lambda sums, x, q: sums + x * q, total)


@step
def _rescaled_euclidean(row: Floats, query: Floats) -> float:
    """For gaps whose squares leave float64. A power of two changes no rounding."""
    scale = 2.0**-600 if _chebyshev(row, query, 0) > 1 else 2.0**600
    squares = 0.0
    for c in range(len(row)):
        gap = (row[c] - query[c]) * scale
        squares += gap * gap
    return math.sqrt(squares) / scale


@step
def _stretch_to_p(
    rows: Floats,
    query: Floats,
    ids: NDArray[np.int32],
    p: float,
    gaps: Floats,
    terms: Floats,
) -> None:
    """Turn the largest gap to each row into the Minkowski distance, 16 rows at a time.

    Each term is cut into two fixed-point parts that add up without rounding. So rows whose gaps
    are the same numbers in another order are exactly tied, as they are on paper.
    """
    columns = len(query)
    coarse, fine = 2.0**24, 2.0**-6
    for first in range(0, len(ids), 16):
        for lane in range(16):
            row = rows[ids[min(first + lane, len(ids) - 1)]]
            for c in range(columns):
                terms[c * 16 + lane] = row[c] - query[c]
        most = load(gaps, first, 16)
        divisor = maximum(most, 5e-324)
        highs = lows = full(0.0, 16)
        for c in range(columns):
            ratio = magnitude(load(terms, c * 16, 16)) / divisor
            term = precise_exp2(precise_log2(ratio) * p) * minimum(ratio * 2.0**1022, 1.0)
            high = (term + coarse) - coarse
            highs += high
            lows += ((term - high) + fine) - fine
        stretch = precise_exp2(minimum(precise_log2(highs + lows) / p, 1024.0))
        store(gaps, first, most * stretch)
