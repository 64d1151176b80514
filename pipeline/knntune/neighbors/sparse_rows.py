"""The Minkowski and cosine search of sparse rows, which are never made dense.

A query meets only the references that share a column with it, from a list for each column. That
gives every distance roughly, as the two rows' own sums less what they share. Those near the k-th
are then measured exactly, by merging the two rows. At an infinite p, all are merged.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from knntune.errors import UserError
from knntune.neighbors.compiling import inlined, kernel, read_only, record, step
from knntune.neighbors.copies import NO_COPIES
from knntune.neighbors.index import Searchable
from knntune.neighbors.ranking import rank
from knntune.neighbors.records import Copies, Neighbors, Scratch, Tally

Floats = NDArray[np.float64]

_SLACK = 1e-9  # Of the sums, for their rounding.


@record
class _Lines(NamedTuple):
    """Line i holds values[starts[i]:starts[i + 1]], at ascending places."""

    starts: NDArray[np.int64]
    places: NDArray[np.int32]
    values: Floats


class SparseIndex(Searchable):
    """It takes SciPy's CSR arrays, with sorted indices."""

    def __init__(self, rows: Any, tally: Tally, p: float, cosine: bool) -> None:
        self._tally, self._p, self._cosine = tally, 2.0 if cosine else float(p), cosine
        rows = self._scaled(rows)
        self._rows, self._columns, self._sums = _lines(rows), _lines(rows.tocsc()), self._sum(rows)

    def search(self, queries: Any, k: int, threads: int = 1) -> Neighbors:
        queries, size = self._scaled(queries), len(self._sums)
        out = Neighbors.empty(queries.shape[0], k, self._tally.shape)
        known = self._rows, self._columns, self._sums, self._p, self._cosine, self._tally, NO_COPIES
        room = np.empty(size), np.empty(k), Scratch.empty(size, 0)
        _search(_lines(queries), self._sum(queries), *known, *room, out)
        return out

    def _scaled(self, rows: Any) -> Any:
        if self._cosine:
            rows = rows.copy()
            rows.data /= np.sqrt(self._sum(rows)).clip(1e-300).repeat(np.diff(rows.indptr))
        return rows

    def _sum(self, rows: Any) -> Floats:
        owners = np.arange(rows.shape[0]).repeat(np.diff(rows.indptr))
        with np.errstate(over="ignore"):
            terms = np.abs(rows.data) ** (self._p if self._p < math.inf else 1)
        if not np.isfinite(4 * terms.sum()):
            raise UserError("Distances exceed float64's range. Rescale the columns, or lower p.")
        return np.bincount(owners, terms, rows.shape[0]).astype(np.float64)


def _lines(matrix: Any) -> _Lines:
    parts = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32), matrix.data
    return _Lines._make(map(read_only, parts))


@kernel
def _search(
    queries: _Lines,
    own_sums: Floats,
    rows: _Lines,
    columns: _Lines,
    sums: Floats,
    p: float,
    cosine: bool,
    tally: Tally,
    copies: Copies,
    rough: Floats,
    heap: Floats,
    s: Scratch,
    out: Neighbors,
) -> None:
    for q in range(len(own_sums)):
        for row in range(len(sums)):
            rough[row] = 0.0 if p == np.inf else 2.0 if cosine else own_sums[q] + sums[row]
        for at in range(queries.starts[q], queries.starts[q + 1] if p < np.inf else 0):
            column, x = queries.places[at], queries.values[at]
            own = _power(x, p)
            for i in range(columns.starts[column], columns.starts[column + 1]):
                y = columns.values[i]
                shared = 2 * x * y if p == 2 else own + _power(y, p) - _power(x - y, p)
                rough[np.uint32(columns.places[i])] -= shared
        limit, size = _kth(rough, sums, own_sums[q], heap), 0
        for row in range(len(sums)):
            if rough[row] - _SLACK * (own_sums[q] + sums[row]) <= limit:
                distance = _merge(queries, q, rows, row, p)
                if cosine:  # Rows that share no column are tied exactly.
                    distance = 1.0 if rough[row] == 2 else distance / 2
                elif p < np.inf:
                    distance = np.sqrt(distance) if p == 2 else distance ** (1 / p)
                s.distances[size], s.ids[size] = distance, row
                size += 1
        rank(size, tally, copies, s, out, q)


@inlined
def _power(x: float, p: float) -> float:
    return x * x if p == 2 else abs(x) if p == 1 else abs(x) ** p


@step
def _kth(rough: Floats, sums: Floats, own: float, heap: Floats) -> float:
    """The k-th least of the rough distances' upper bounds, by a heap with the largest on top."""
    for i in range(len(heap)):
        heap[i] = np.inf
    for row in range(len(rough)):
        bound, at = rough[row] + _SLACK * (own + sums[row]), 0
        if bound >= heap[0]:
            continue
        while 2 * at + 1 < len(heap):
            child = 2 * at + 1
            child += heap[min(child + 1, len(heap) - 1)] > heap[child]
            if heap[child] <= bound:
                break
            heap[at] = heap[child]
            at = child
        heap[at] = bound
    return heap[0]


@step
def _merge(a: _Lines, one: int, b: _Lines, other: int, p: float) -> float:
    """The sum of the gaps' powers, or the largest gap."""
    i, j, total = a.starts[one], b.starts[other], 0.0
    while i < a.starts[one + 1] or j < b.starts[other + 1]:
        left = a.places[i] if i < a.starts[one + 1] else 2**31 - 1
        right = b.places[j] if j < b.starts[other + 1] else 2**31 - 1
        gap = (a.values[i] if left <= right else 0.0) - (b.values[j] if right <= left else 0.0)
        total = max(total, abs(gap)) if p == np.inf else total + _power(gap, p)
        i, j = i + (left <= right), j + (right <= left)
    return total
