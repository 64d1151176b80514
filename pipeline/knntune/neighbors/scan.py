"""Brute force: every tile of a screen passes every query.

A block of queries takes the tiles a cache-sized chunk at a time. The rows are in scattered order,
so those seen so far are a fair sample: after a tenth of them, about a tenth of the k nearest have
been met. The integer scan bets on that, and keeps only a safe margin more. It checks the bet at the
end, and hands back the queries that lost it, lay off its grid, or had too many survivors.
"""

import math

import numpy as np
from numpy.typing import NDArray

from knntune.neighbors.compiling import inlined, kernel, step
from knntune.neighbors.packing import start_query
from knntune.neighbors.principal import complete_keys
from knntune.neighbors.records import CHUNK, GROUP, LANES, Block, Rounded, Screen, Shortlist
from knntune.neighbors.screens import chebyshev_keys, euclidean_keys, manhattan_keys
from knntune.neighbors.simd import Vec, below, lowest_bit, store
from knntune.neighbors.survivors import admit_floats, has_room, list_survivors, thin

_CHUNK_WORDS = 4096  # Half of a typical first-level cache.
_SAFETY = 4.0  # Standard deviations of margin in the bet.
_GIVEN_UP = -1  # A limit below every key.


def scattered_order(size: int) -> NDArray[np.int32]:
    """A permutation whose every prefix is spread evenly over the rows: golden-ratio strides."""
    stride = int(size * 0.6180339887)
    while math.gcd(stride, size) != 1:
        stride += 1
    order = np.empty(size, np.int32)
    _stride(order, stride)
    return order


@kernel
def _stride(order: NDArray[np.int32], stride: int) -> None:
    row = 0
    for i in range(len(order)):
        order[i] = row
        row += stride - len(order) if row + stride >= len(order) else stride


@kernel
def scan(
    screen: Screen,
    queries: NDArray[np.float64],
    whole: tuple[Rounded, Rounded] | None,
    k: int,
    numbers: NDArray[np.int64],
    block: Block,
    shortlist: Shortlist,
) -> int:
    """List the survivors of the first queries with these numbers. Returns how many it took.

    If the screen and the queries hold only principal axes, `whole` has all columns of both.
    """
    first = 0
    while first < len(numbers) and has_room(shortlist, block):
        own = numbers[first : first + len(block.sizes)]
        for j in range(len(block.sizes)):
            if j >= len(own) or not start_query(queries[own[j]], screen, block, j):
                block.limits[j] = _GIVEN_UP
        _screen_block(screen, whole, block, own, k)
        for j in range(len(own)):
            if block.limits[j] != _GIVEN_UP and thin(screen, block, j, k):
                list_survivors(screen, block, j, own[j], shortlist)
        first += len(own)
    return first


@step
def _screen_block(
    screen: Screen,
    whole: tuple[Rounded, Rounded] | None,
    block: Block,
    numbers: NDArray[np.int64],
    k: int,
) -> None:
    size = len(numbers)
    tiles, words = screen.tiles.shape[:2]
    chunk = max(1, min(CHUNK, _CHUNK_WORDS // (words * LANES)))
    room = block.keys.shape[1] - (CHUNK + 2) * LANES
    start, checkpoint, searching = 0, 2, True
    while start < tiles and searching:
        stop = min(start + chunk, checkpoint, tiles)
        if screen.integer:
            for j in range(0, size, GROUP):
                _admit_integers(screen, start, stop, block, j)
        else:
            for j in range(size):
                admit_floats(screen, start, stop, block, j)
        wanted = 0
        if stop == checkpoint and stop < tiles:
            checkpoint *= 3
            expected = k * stop / tiles
            bet = expected + _SAFETY * (math.sqrt(expected * (1 - stop / tiles)) + 1)
            wanted = min(k, int(bet)) if screen.integer else k
        searching = False
        for j in range(size):
            if whole is not None:  # noqa: SIM102 (Numba leaves this out of a plain scan.)
                if wanted or stop == tiles or block.sizes[j] > room:
                    complete_keys(whole[0], whole[1], numbers[j], block, j)
            if wanted and block.limits[j] != _GIVEN_UP:
                thin(screen, block, j, wanted)
                block.completed[j] = block.sizes[j]
            if block.sizes[j] > room:
                block.limits[j] = _GIVEN_UP
            searching |= block.limits[j] != _GIVEN_UP
        start = stop


@inlined
def _admit_integers(screen: Screen, start: int, stop: int, block: Block, j: int) -> None:
    """Put tiles of the integer screen past four queries, from the block's j-th."""
    queries, masks, staged = block.words[j], block.masks, block.staged
    limits = (_limit(block, j), _limit(block, j + 1), _limit(block, j + 2), _limit(block, j + 3))
    found = 0
    if screen.p == 2.0:
        for tile in range(start, stop):
            found = _stage(euclidean_keys(screen, tile, queries), limits, tile, block, found)
    elif screen.p == 1.0:
        for tile in range(start, stop):
            found = _stage(manhattan_keys(screen, tile, queries), limits, tile, block, found)
    else:
        for tile in range(start, stop):
            found = _stage(chebyshev_keys(screen, tile, queries), limits, tile, block, found)
    # One flat loop over all the set bits: a loop for each mask would mispredict at each end.
    i = np.uint64(0)
    while i < found:
        mask = masks[i]
        bit = lowest_bit(mask)
        masks[i] = mask & (mask - 1)
        query, place = np.uint64(j + (bit >> 4)), masks[np.uint64(CHUNK + 1 + i)] + (bit & 15)
        size = np.uint32(block.sizes[query])
        key = staged[np.uint64(np.int64(i) * GROUP * LANES + bit)]
        block.keys[query, size] = key + np.int32(block.slack[query])
        block.places[query, size] = place
        block.sizes[query] = size + (place < len(screen.order))
        i += np.uint64(mask & (mask - 1) == 0)


@inlined
def _limit(block: Block, j: int) -> np.int32:
    """The limit on keys that still lack the query's own part."""
    if block.limits[j] == _GIVEN_UP:
        return np.int32(-(2**31))
    return np.int32(min(block.limits[j] - np.int64(block.slack[j]), 2**31 - 1))


@inlined
def _stage(
    keys: tuple[Vec, ...], limits: tuple[np.int32, ...], tile: int, block: Block, found: int
) -> int:
    """Note a tile's keys, without a branch; the next tile overwrites them if none got through."""
    mask = 0
    for j in range(GROUP):
        mask |= below(keys[j], limits[j]) << (j * LANES)
        store(block.staged, (found * GROUP + j) * LANES, keys[j])
    block.masks[np.uint64(found)] = mask
    block.masks[np.uint64(CHUNK + 1 + found)] = tile * LANES
    return found + (mask != 0)
