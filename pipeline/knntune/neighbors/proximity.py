"""Search by a forest's proximities (Rhodes, Cutler and Moon, 2023).

A point is the leaf that it reaches in each tree. A reference's proximity to a query is the mean
over the trees of 1 / (the references in the leaf) where they share it, and of 0 elsewhere. Its
distance is 1 less that. A query visits only the references in its own leaves, from a list for each.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from knntune.neighbors.compiling import kernel, read_only, record, step
from knntune.neighbors.copies import merge_copies
from knntune.neighbors.index import Searchable
from knntune.neighbors.ranking import count_tie, rank
from knntune.neighbors.records import Copies, Neighbors, Scratch, Tally
from knntune.neighbors.scan import scattered_order
from knntune.neighbors.simd import prefetch

Floats = NDArray[np.float64]

_LINE = 16  # Members in a line of the cache.
_ONE = 1023 << 52  # The bits of 1.0.
_SHIFT, _BUCKETS = 50, 96  # Four buckets for each halving.


@record
class _Lists(NamedTuple):
    """Leaves are numbered through all trees. After each tree's comes one that holds no row."""

    firsts: NDArray[np.int64]  # Each tree's first leaf, and the number of leaves.
    starts: NDArray[np.int32]  # Leaf i holds members[starts[i]:starts[i + 1]].
    members: NDArray[np.int32]  # Distinct rows.
    shares: Floats  # What a leaf adds to the proximity of each of its rows.
    tally: Tally
    copies: Copies
    total: Floats  # The tally of all rows.


class ProximityIndex(Searchable):
    def __init__(self, leaves: Floats, tally: Tally) -> None:
        self._size, self._tally = len(leaves), tally
        leaves = read_only(np.ascontiguousarray(leaves))
        leaves, merged, copies = merge_copies(leaves, tally, scattered_order(len(leaves)))
        counts = np.diff(copies.starts) if len(copies.starts) else np.ones(len(leaves), np.int32)
        firsts = np.r_[0, np.cumsum(leaves.max(axis=0) + 2)].astype(np.int64)
        starts, sizes = np.zeros(firsts[-1] + 2, np.int32), np.zeros(firsts[-1])
        members, total = np.empty(leaves.size, np.int32), np.zeros(tally.shape)
        _list_members(leaves, firsts, counts, starts, members, sizes)
        np.add.at(total, merged.bins, merged.amounts)
        shares = 1 / (sizes.clip(1) * leaves.shape[1])
        self._lists = _Lists(firsts, starts, members, shares, merged, copies, total)
        self._rows = len(leaves)

    def search(self, queries: Floats, k: int, threads: int = 1) -> Neighbors:
        out, scratch = (
            Neighbors.empty(len(queries), k, self._lists.total.shape),
            Scratch.empty(self._size, 0),
        )
        _search(
            read_only(np.ascontiguousarray(queries)),
            self._lists,
            np.empty(queries.shape[1], np.int64),
            np.zeros(self._rows),
            np.empty(self._rows, np.int32),
            scratch,
            out,
        )
        return out


@kernel
def _list_members(
    leaves: Floats,
    firsts: NDArray[np.int64],
    counts: NDArray[np.int32],
    starts: NDArray[np.int32],
    members: NDArray[np.int32],
    sizes: Floats,
) -> None:
    """A counting sort. `starts` runs two places ahead, and then one, until the members are in."""
    for row in range(len(leaves)):
        for tree in range(leaves.shape[1]):
            leaf = firsts[tree] + np.int64(leaves[row, tree])
            starts[leaf + 2] += 1
            sizes[leaf] += counts[row]
    for leaf in range(2, len(starts)):
        starts[leaf] += starts[leaf - 1]
    for row in range(len(leaves)):
        for tree in range(leaves.shape[1]):
            place = firsts[tree] + np.int64(leaves[row, tree]) + 1
            members[starts[place]] = row
            starts[place] += 1


@step
def _least_sum(sums: Floats, rows: NDArray[np.int32], k: int, counts: NDArray[np.int32]) -> float:
    """A little less than the k-th largest, so that few more rows than k need ranking."""
    if len(rows) < max(2 * k, _BUCKETS):
        return 0.0
    # Floats above 0 are in the order of their bits.
    bits, top = sums.view(np.int64), _ONE >> _SHIFT
    for bucket in range(_BUCKETS):
        counts[bucket] = 0
    for row in rows:
        counts[np.uint32(min(max(0, top - (bits[np.uint32(row)] >> _SHIFT)), _BUCKETS - 1))] += 1
    found = 0
    for bucket in range(_BUCKETS - 1):
        if (found := found + counts[bucket]) >= k:
            return 0.5 ** (bucket // 4 + 1) * (2 - (bucket % 4) / 4) * (1 - 1e-6)
    return 0.0


@kernel
def _search(
    queries: Floats,
    lists: _Lists,
    leaves: NDArray[np.int64],
    sums: Floats,
    met_ids: NDArray[np.int32],
    s: Scratch,
    out: Neighbors,
) -> None:
    k, ids = out.distances.shape[1], s.ids
    for q in range(len(queries)):
        size = 0
        # The lists are too large for the cache, so each step asks early for what the next needs.
        for tree in range(len(leaves)):
            leaves[tree] = min(
                lists.firsts[tree] + np.int64(queries[q, tree]), lists.firsts[tree + 1] - 1
            )
            prefetch(lists.starts, leaves[tree])
            prefetch(lists.shares, leaves[tree])
        for leaf in leaves:
            for at in range(lists.starts[leaf], lists.starts[leaf + 1] + _LINE - 1, _LINE):
                prefetch(lists.members, at)
        for leaf in leaves:
            share = lists.shares[leaf]
            for at in range(np.uint32(lists.starts[leaf]), np.uint32(lists.starts[leaf + 1])):
                row = np.uint32(lists.members[at])
                ids[np.uint32(size)] = row
                size += sums[row] == 0
                sums[row] += share
        met = size
        for other in range(len(sums)):  # Of the rows at distance 1, only the first can be listed.
            if size >= k:
                break
            ids[size] = other
            size += sums[other] == 0
        least, kept = _least_sum(sums, ids[:size], k, s.counts), 0
        for i in range(size):
            row = met_ids[i] = ids[i]
            s.distances[np.uint32(kept)], ids[np.uint32(kept)] = max(0.0, 1 - sums[row]), row
            kept += sums[row] >= least
            sums[row] = 0.0
        rank(kept, lists.tally, lists.copies, s, out, q)
        if out.distances[q, k - 1] == 1:  # Then every row is tied but those that were met.
            ties, bins, width = out.ties[q], len(lists.total), lists.total.shape[1]
            for i in range(bins * width):
                ties[i // width, i % width] = -lists.total[i // width, i % width]
            for i in range(met):
                count_tie(met_ids[i], lists.tally, ties)
            for i in range(bins * width):
                ties[i // width, i % width] *= -1
