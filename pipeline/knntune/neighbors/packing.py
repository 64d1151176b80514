"""Write references and queries in a screen's form."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from knntune.neighbors.compiling import kernel, step
from knntune.neighbors.records import LANES, NEVER, OPEN, Block, Screen, aligned
from knntune.neighbors.screens import (
    EUCLIDEAN_REACH,
    FLOAT_REACH,
    float_error,
    float_slack,
    integer_reach,
)
from knntune.neighbors.simd import full, largest, load, magnitude, maximum, total, view
from knntune.threads import spread

Floats = NDArray[np.float64]

_HEADROOM = 1.125  # So that nearly every query fits on the references' grid.
_CELLS_PER_TASK = 2**17  # Enough work to be worth waking a thread for.


class Extent(NamedTuple):
    centre: Floats
    reach: float  # The largest gap from the centre in any column; not finite if a value is not.
    length: float  # The largest Euclidean distance from the centre.

    @property
    def float_scale(self) -> float:
        """The factor by which gaps are multiplied before they are rounded to float32."""
        return FLOAT_REACH / self.reach


def find_extent(rows: Floats, threads: int) -> Extent:
    sample = np.sort(rows[:: -(-len(rows) // 63)], axis=0)
    centre = sample[len(sample) // 2]
    size = -(-_CELLS_PER_TASK * 4 // rows.shape[1])
    found = np.empty((-(-len(rows) // size), 2))
    spread(lambda i: _extent(rows[i * size :][:size], centre, found[i]), range(len(found)), threads)
    reach, squares = found.max(axis=0).tolist()
    reach = max(reach, 1e-280)
    usable = 1e-280 < squares < math.inf
    return Extent(centre, reach, math.sqrt(squares) if usable else reach * math.sqrt(len(centre)))


@kernel
def _extent(rows: Floats, centre: Floats, out: Floats) -> None:
    reach, longest, most = 0.0, 0.0, full(0.0, 4)
    whole = len(centre) & -4
    for i in range(len(rows)):
        row, sums = rows[i], full(0.0, 4)
        for c in range(0, whole, 4):
            gaps = magnitude(load(row, c, 4) - load(centre, c, 4))
            most = maximum(most, gaps)
            sums += gaps * gaps
        squares = total(sums)
        for c in range(len(centre) & 3):
            gap = abs(row[whole + c] - centre[whole + c])
            reach = gap if gap > reach else reach
            squares += gap * gap
        if squares != squares:
            reach = np.inf
        longest = squares if squares > longest else longest
    out[0], out[1] = max(reach, largest(most)), longest


def fit_grid(extent: Extent, p: float) -> tuple[float, float]:
    """The integer screen's steps in a unit, and the most steps that rounding moves a distance."""
    columns, scale = len(extent.centre), integer_reach(p) / extent.reach
    if p == 2:
        scale = min(scale, (EUCLIDEAN_REACH - math.sqrt(columns)) / extent.length)
    return scale / _HEADROOM, 1.001 * columns ** (1 / p)


def pack_screen(
    rows: Floats, order: NDArray[np.int32], extent: Extent, p: float, integer: bool, threads: int
) -> Screen:
    """The rows, in this order, as an integer or a float screen."""
    if integer:
        return pack_tiles(rows, order, extent.centre, *fit_grid(extent, p), p, True, threads)
    p, error = float_error(p, rows.shape[1])
    return pack_tiles(rows, order, extent.centre, extent.float_scale, error, p, False, threads)


def pack_tiles(
    rows: Floats,
    order: NDArray[np.int32],
    centre: Floats,
    scale: float,
    error: float,
    p: float,
    integer: bool,
    threads: int,
) -> Screen:
    columns = rows.shape[1]
    words = (columns + 1) // 2 if integer else columns
    count = -(-len(order) // LANES)
    tiles = aligned(count * words * LANES).reshape(count, words, LANES)
    screen = Screen(tiles, aligned(count * LANES), order, centre, scale, p, integer, error)
    size = -(-_CELLS_PER_TASK // (columns * LANES))

    def pack(start: int) -> None:
        _pack(rows, screen, start, min(start + size, count), np.zeros(words, np.int32))

    spread(pack, range(0, count, size), threads)
    return screen


@kernel
def _pack(rows: Floats, screen: Screen, start: int, stop: int, words: NDArray[np.int32]) -> None:
    for tile in range(start, stop):
        for lane in range(LANES):
            place = tile * LANES + lane
            row = rows[screen.order[min(place, len(screen.order) - 1)]]
            if screen.integer:
                screen.bias[place] = _round(row, screen, 1, words)
            else:
                _narrow(row, screen.centre, screen.scale, words)
            for w in range(len(words)):
                screen.tiles[tile, w, lane] = words[w]


@step
def _narrow(row: Floats, centre: Floats, scale: float, words: NDArray[np.int32]) -> None:
    for c in range(len(row)):
        words[c] = view(np.float32((row[c] - centre[c]) * scale), np.int32)


@step
def _round(row: Floats, screen: Screen, factor: int, words: NDArray[np.int32]) -> np.int64:
    """Write `factor` times the row's place on the grid, and return its own part of every key."""
    centre, scale, halves = screen.centre, screen.scale, words.view(np.int16)
    squares = sums = np.int64(0)
    for c in range(len(row)):
        value = np.int32(np.rint((row[c] - centre[c]) * scale))
        halves[c] = value * factor
        squares += value * value
        sums += value
    return squares if screen.p == 2.0 else -sums if screen.p == 1.0 else np.int64(0)


@step
def start_query(query: Floats, screen: Screen, block: Block, j: int) -> bool:
    """Make a query the block's j-th. False if it lies off the integer screen's grid."""
    most = 0.0
    for c in range(len(query)):
        gap = abs(query[c] - screen.centre[c]) * screen.scale
        most = gap if gap > most else most
    block.sizes[j], block.completed[j], block.limits[j], block.pivots[j] = 0, 0, OPEN, NEVER
    if screen.integer:
        if most > integer_reach(screen.p):
            return False
        block.slack[j] = _round(query, screen, -2 if screen.p == 2.0 else 1, block.words[j])
        return block.slack[j] <= EUCLIDEAN_REACH * EUCLIDEAN_REACH
    if most > 32 * FLOAT_REACH:
        # Too far for float32: every row gets through to be measured.
        block.slack[j] = np.inf
        _narrow(query, query, 0.0, block.words[j])
    else:
        length = most * len(query) ** (1 / screen.p)
        block.slack[j] = float_slack(screen, length)
        _narrow(query, screen.centre, screen.scale, block.words[j])
    return True
