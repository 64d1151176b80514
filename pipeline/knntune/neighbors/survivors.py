"""Keep the rows that may be among a query's k nearest.

There is no heap. Rows below the query's limit are appended to its buffer; now and then the buffer
is thinned, which finds a pivot by bisection, lowers the limit and drops the rows above it.
"""

import numpy as np
from numpy.typing import NDArray

from knntune.neighbors.compiling import inlined, step
from knntune.neighbors.records import LANES, NEVER, Block, Screen, Shortlist
from knntune.neighbors.screens import float_distances, widen
from knntune.neighbors.simd import (
    below,
    count_bits,
    full,
    load,
    minimum,
    pick,
    smallest,
    store,
    view,
)

# For each mask of 8 lanes, its set lanes first: the shuffle that packs them without a branch.
_PACKINGS = np.argsort(np.arange(256)[:, None] & 1 << np.arange(8) == 0, kind="stable").astype("i4")
_FEW = 8  # Up to this many rows, a pivot is found without bisection.


@step
def admit_floats(screen: Screen, start: int, stop: int, block: Block, j: int) -> None:
    """Put tiles of the float screen past the block's j-th query."""
    query, keys, places = block.words[j], block.keys[j], block.places[j]
    limit, size = block.limits[j], np.int64(block.sizes[j])
    for tile in range(start, stop):
        found = view(float_distances(screen.p, screen.tiles, tile, query, block.room), np.int32)
        mask = below(found, limit) & ((1 << min(LANES, len(screen.order) - tile * LANES)) - 1)
        if mask:
            store(block.room, 0, found)
            for half in (0, 8):
                lanes = load(_PACKINGS, (mask >> half & 255) * 8, 8)
                store(keys, size, pick(load(block.room, half, 8), lanes))
                store(places, size, lanes + (tile * LANES + half))
                size += count_bits(mask >> half & 255)
    block.sizes[j] = size


@step
def thin(screen: Screen, block: Block, j: int, wanted: int) -> bool:
    """Drop the rows that cannot be among the `wanted` nearest so far.

    False if fewer than that are within the pivot of an earlier call, which kept too few.
    """
    keys, places, size = block.keys[j], block.places[j], block.sizes[j]
    if size < wanted:
        return False
    low, high = _bracket(keys, size, wanted)
    if high > block.pivots[j]:
        high = block.pivots[j]
        if _count_up_to(keys, size, high) < wanted:
            return False
    # Any key with enough rows at or below it is a pivot, so a near one will do.
    while high - low > (low >> 12 if screen.integer else 2**11):
        middle = (low + high) >> 1
        count = _count_up_to(keys, size, middle)
        high = middle if count >= wanted else high
        low = low if count >= wanted else middle + 1
        if np.uint64(count - wanted) <= np.uint64(wanted >> 5):
            break
    limit, kept = widen(screen, high, block.slack[j]), 0
    for i in range(0, size, 8):
        mask = below(load(keys, i, 8), limit)
        lanes = load(_PACKINGS, mask * 8, 8)
        store(keys, kept, pick(load(keys, i, 8), lanes))
        store(places, kept, pick(load(places, i, 8), lanes))
        kept += count_bits(mask)
    block.sizes[j], block.limits[j], block.pivots[j] = kept, limit, high
    return True


@inlined
def _bracket(keys: NDArray[np.int32], size: int, wanted: int) -> tuple[np.int64, np.int64]:
    """Keys to bisect between, with enough rows up to the higher. Pads the keys to whole vectors."""
    store(keys, size, full(np.int32(NEVER), LANES))
    least = load(keys, 0, LANES)
    for i in range(LANES, size, LANES):
        least = minimum(least, load(keys, i, LANES))
    if wanted > _FEW:
        most = keys[0]
        for i in range(size):
            most = keys[i] if keys[i] > most else most
        return np.int64(smallest(least)), np.int64(most)
    # Each lane's least key is another row's, so the wanted-th of those is pivot enough.
    store(keys, size + LANES, least)
    pivot = np.int64(0)
    for lane in range(LANES):
        key = keys[np.uint64(size + LANES + lane)]
        pivot = max(pivot, np.int64(key) * (count_bits(below(least, key)) < wanted))
    return pivot, pivot


@step
def _count_up_to(keys: NDArray[np.int32], size: int, bound: int) -> int:
    count = 0
    for i in range(0, size, LANES):
        count += count_bits(below(load(keys, i, LANES), bound + 1))
    return count


@inlined
def has_room(shortlist: Shortlist, block: Block) -> bool:
    """Whether it could take all that a block of queries can leave."""
    size = shortlist.size[0]
    fits = shortlist.starts[size] + block.keys.size <= len(shortlist.ids)
    return fits & (size + len(block.sizes) < len(shortlist.starts))


@step
def list_survivors(screen: Screen, block: Block, j: int, number: int, shortlist: Shortlist) -> None:
    """Add the block's j-th query, which has this number."""
    size, places = shortlist.size[0], block.places[j, : block.sizes[j]]
    ids = shortlist.ids[shortlist.starts[size] :]
    for i in range(len(places)):
        ids[i] = screen.order[np.uint32(places[i])]
    shortlist.numbers[size], shortlist.size[0] = number, size + 1
    shortlist.starts[size + 1] = shortlist.starts[size] + len(places)
