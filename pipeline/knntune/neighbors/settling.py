"""Measure and rank the rows of a shortlist. This alone decides an answer, whatever the screen."""

import numpy as np
from numpy.typing import NDArray

from knntune.neighbors.compiling import kernel, step
from knntune.neighbors.exact import Floats, measure
from knntune.neighbors.ranking import rank
from knntune.neighbors.records import Neighbors, References, Scratch, Shortlist

# Wide rows wait on memory, unless they are taken a part at a time that stays in the last cache.
_PART_BYTES, _MOST_PARTS, _FEWEST_COLUMNS = 4e6, 32, 100
_USES = 2  # Of a row, on average, from which that pays.


def count_parts(rows: Floats, listed: float) -> int:
    """In how many parts to measure so many listed rows."""
    parts = int(rows.nbytes / _PART_BYTES)
    pays = rows.shape[1] >= _FEWEST_COLUMNS and listed >= _USES * len(rows)
    return parts if pays and 2 < parts <= _MOST_PARTS else 1


@kernel
def settle(
    references: References,
    queries: Floats,
    shortlist: Shortlist,
    parts: int,
    s: Scratch,
    out: Neighbors,
    answered: NDArray[np.bool_],
) -> None:
    """Answer the listed queries, mark them, and empty the shortlist."""
    rows = len(references.rows)
    for part in range(parts):
        low, high = part * rows // parts, (part + 1) * rows // parts
        for i in range(shortlist.size[0]):
            number, start, stop = shortlist.numbers[i], shortlist.starts[i], shortlist.starts[i + 1]
            ids, distances = shortlist.ids[start:stop], shortlist.distances[start:stop]
            chosen = ids if parts == 1 else s.ids[: _choose(ids, low, high, s)]
            measure(references, queries[number], chosen, s)
            if parts > 1:
                for at in range(len(chosen)):
                    distances[s.buckets[at]] = s.distances[at]
                for at in range(len(ids) if part == parts - 1 else 0):
                    s.distances[at] = distances[at]
            if part == parts - 1:
                for at in range(len(ids)):
                    s.ids[at] = ids[at]
                rank(len(ids), references.tally, references.copies, s, out, number)
                answered[number] = True
    shortlist.size[0] = 0


@step
def _choose(ids: NDArray[np.int32], low: int, high: int, s: Scratch) -> int:
    """Count those from `low` up to `high`. They go to `s.ids`, and their places to `s.buckets`."""
    count = 0
    for at in range(len(ids)):
        s.ids[np.uint32(count)], s.buckets[np.uint32(count)] = ids[at], at
        count += (low <= ids[at]) & (ids[at] < high)
    return count
