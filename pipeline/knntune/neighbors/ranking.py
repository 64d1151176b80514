"""From measured rows to one query's answer: sort, expand copies, count the ties."""

import numpy as np
from numpy.typing import NDArray

from knntune.neighbors.compiling import inlined, step
from knntune.neighbors.records import Copies, Neighbors, Scratch, Tally

_SMALL_BUCKET = 12  # Left to insertion sort.


@step
def rank(size: int, tally: Tally, copies: Copies, s: Scratch, out: Neighbors, query: int) -> None:
    """Answer a query from the first `size` of `s.ids` and `s.distances`.

    They must include every row that is as near as the k-th.
    """
    distances, ids, starts = s.distances, s.ids, copies.starts
    k = out.distances.shape[1]
    _sort(size, k, s)
    last = k - 1
    if len(starts):
        last, found = -1, 0
        while found < k:
            last += 1
            found += starts[ids[last] + 1] - starts[ids[last]]
    radius = distances[last]
    if len(tally.bins):
        for i in range(size):
            if distances[i] == radius:
                count_tie(ids[i], tally, out.ties[query])
    if len(starts):
        _sort(_expand(size, k, radius, copies, s), k, s)
    for i in range(k):
        out.distances[query, i] = distances[i]
        out.indices[query, i] = ids[i]


@inlined
def count_tie(row: int, tally: Tally, ties: NDArray[np.float64]) -> None:
    place = np.uint32(tally.bins[row])
    ties[place, 0] += tally.amounts[row, 0]
    for j in range(1, ties.shape[1]):
        ties[place, j] += tally.amounts[row, j]


@step
def _expand(size: int, k: int, radius: float, copies: Copies, s: Scratch) -> int:
    """Replace each distinct row within the radius by the first k rows that it stands for."""
    found = 0
    for i in range(size):
        if s.distances[i] <= radius:
            start = copies.starts[s.ids[i]]
            for member in range(start, min(copies.starts[s.ids[i] + 1], start + k)):
                s.spare_distances[found] = s.distances[i]
                s.spare_ids[found] = copies.members[member]
                found += 1
    for i in range(found):
        s.distances[i], s.ids[i] = s.spare_distances[i], s.spare_ids[i]
    return found


@step
def _sort(size: int, k: int, s: Scratch) -> None:
    """Bring the k nearest to the front, by distance and then id, in about linear time.

    Large ranges are dealt into as many buckets as they have rows, by distance or, when that is the
    same for all, by id. Ranges past the k-th are left as they are.
    """
    distances, ids, stack, counts = s.distances, s.ids, s.stack, s.counts
    stack[0], stack[1] = 0, size
    top, stop = (2 if size > _SMALL_BUCKET else 0), size
    while top:
        top -= 2
        start, end = stack[top], stack[top + 1]
        values, members, length = distances[start:end], ids[start:end], end - start
        if not _find_buckets(values, s.buckets):
            for i in range(length):
                s.spare_distances[i] = members[i]
            _find_buckets(s.spare_distances[:length], s.buckets)
        for i in range(length):
            counts[i] = 0
            s.spare_distances[i], s.spare_ids[i] = values[i], members[i]
        for i in range(length):
            counts[np.uint32(s.buckets[i])] += 1
        offset = start
        for bucket in range(length):
            count = counts[bucket]
            counts[bucket] = offset
            if offset >= k:
                stop = min(stop, offset)
            elif count > _SMALL_BUCKET:
                stack[top], stack[top + 1] = offset, offset + count
                top += 2
            offset += count
        for i in range(length):
            place = np.uint32(counts[np.uint32(s.buckets[i])])
            counts[np.uint32(s.buckets[i])] = place + 1
            distances[place], ids[place] = s.spare_distances[i], s.spare_ids[i]
    for i in range(1, stop):
        distance, row, j = distances[i], ids[i], i
        while j > 0 and (
            (distances[j - 1] > distance) | ((distances[j - 1] == distance) & (ids[j - 1] > row))
        ):
            distances[j], ids[j] = distances[j - 1], ids[j - 1]
            j -= 1
        distances[j], ids[j] = distance, row


@step
def _find_buckets(values: NDArray[np.float64], buckets: NDArray[np.int32]) -> bool:
    """Spread values evenly over len(values) buckets. False if they are all equal."""
    least = most = values[0]
    for i in range(len(values)):
        least = values[i] if values[i] < least else least
        most = values[i] if values[i] > most else most
    if least == most:
        return False
    for i in range(len(values)):
        buckets[i] = np.int32((values[i] - least) / (most - least) * (len(values) - 1))
    return True
