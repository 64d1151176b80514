"""Chebyshev search when nearly every row is as far as a row can be.

On one-hot, binary or clipped columns, most rows have some column at the very opposite end from the
query, and all of those tie. No screen can tell a tie from a near miss, so each would be measured.
But a row's distance is known exactly if it holds the extreme value in a column where the query's
gap to that extreme is the largest of all. Bit sets of such rows leave only the others to measure.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from knntune.neighbors.compiling import kernel, record, step
from knntune.neighbors.exact import FARTHEST, measure
from knntune.neighbors.ranking import count_tie, rank
from knntune.neighbors.records import Neighbors, References, Scratch
from knntune.neighbors.simd import count_bits, lowest_bit

_MOST_MEASURED = 4  # One row in so many. With more than that left, the float screen is cheaper.


@record
class Extremes(NamedTuple):
    values: NDArray[np.float64]  # (2, columns): each column's least and greatest.
    holders: NDArray[np.int64]  # (2, columns, words): a bit for each row that holds that value.


def find_extremes(rows: NDArray[np.float64]) -> Extremes:
    values = np.array([rows.min(axis=0), rows.max(axis=0)])
    holders = np.zeros((*values.shape, -(-len(rows) // 64) * 8), np.uint8)
    for side, extreme in zip(holders, values, strict=True):
        bits = np.packbits(np.ascontiguousarray((rows == extreme).T), axis=1, bitorder="little")
        side[:, : bits.shape[1]] = bits
    return Extremes(values, holders.view("<i8").astype(np.int64, copy=False))


@kernel
def search_saturated(
    references: References,
    extremes: Extremes,
    queries: NDArray[np.float64],
    numbers: NDArray[np.int64],
    farthest: NDArray[np.int64],
    s: Scratch,
    out: Neighbors,
    answered: NDArray[np.bool_],
) -> None:
    """Answer those of the queries from which most rows are farthest, and mark them."""
    rows, k = len(references.rows), out.distances.shape[1]
    for number in numbers:
        query = queries[number]
        ceiling = _find_farthest(extremes, query, farthest)
        size = rows
        for word in farthest:
            size -= count_bits(word)
        if size > k + rows // _MOST_MEASURED or ceiling >= FARTHEST:
            continue
        _list_rows(farthest, -1, size, s.ids)
        measure(references, query, s.ids[:size], s)
        # Of the farthest rows, only the first k can be listed. The rest count as ties.
        listed = min(k, rows - size)
        _list_rows(farthest, 0, listed, s.ids[size:])
        for i in range(size, size + listed):
            s.distances[i] = ceiling
        rank(size + listed, references.tally, references.copies, s, out, number)
        if len(references.tally.bins) and out.distances[number, k - 1] == ceiling:
            _list_rows(farthest, 0, rows - size, s.ids)
            for i in range(listed, rows - size):
                count_tie(s.ids[i], references.tally, out.ties[number])
        answered[number] = True


@step
def _find_farthest(
    extremes: Extremes, query: NDArray[np.float64], farthest: NDArray[np.int64]
) -> float:
    """The largest distance that any row can have, and the bit set of rows known to have it."""
    ceiling = 0.0
    for side in range(2):
        for c in range(len(query)):
            ceiling = max(ceiling, abs(extremes.values[side, c] - query[c]))
    for w in range(len(farthest)):
        farthest[w] = 0
    for side in range(2):
        for c in range(len(query)):
            if abs(extremes.values[side, c] - query[c]) == ceiling:
                for w in range(len(farthest)):
                    farthest[w] |= extremes.holders[side, c, w]
    return ceiling


@step
def _list_rows(bits: NDArray[np.int64], flip: int, count: int, ids: NDArray[np.int32]) -> None:
    """The first `count` rows whose bit is set, or with `flip` = -1 is not."""
    w, word = 0, bits[0] ^ flip
    for i in range(count):
        while word == 0:
            w += 1
            word = bits[w] ^ flip
        ids[i] = w * 64 + lowest_bit(word)
        word &= word - 1
