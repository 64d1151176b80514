"""Two cheap approximations of the distance, and the bounds that make them safe.

A screen gives each row an int32 key that grows with its rough distance from the query. If k rows
have keys up to some pivot, then every row that is truly as near as the k-th has a key below
`widen(pivot)`. Only those are measured in float64.

Integer screen, for p = 1, 2 and infinity. Rounding to the grid moves each of D columns by at most
half a step, so by the triangle inequality it moves a distance by at most D^(1/p) steps; the
arithmetic after that is exact. Keys are Σx² - 2Σxq + Σq², 2Σmax(x, q) - Σx - Σq, or max|x - q|.

Float screen, for any p. With u = 2⁻²⁴ and s = min(p, 1), d^s obeys the triangle inequality.
Rounding to float32 moves the query by u|q| and a row by u|x|, where |x|^s ≤ |q|^s + d^s. So d^s
moves by at most 2(u|q|)^s + (ud)^s, and a far outlier costs the other rows nothing. The arithmetic
then errs by a factor of at most `Screen.error`. Keys are the bits of the distance.
"""

import math

import numpy as np
from numpy.typing import NDArray

from knntune.neighbors.compiling import inlined, step
from knntune.neighbors.powers import rough_exp2, rough_log2
from knntune.neighbors.records import LANES, OPEN, Screen
from knntune.neighbors.simd import (
    Vec,
    full,
    load,
    magnitude,
    maximum,
    minimum,
    multiply_add,
    pair_products,
    repeat,
    root,
    store,
    view,
)

Words = NDArray[np.int32]

ROUNDING = 1.001 * 2.0**-24
UNDERFLOW = 2.0**-60  # Gaps below this may be lost when they are squared.
FLOAT_REACH = 2.0**48  # The scale of the references, leaving room for squares and far queries.
EUCLIDEAN_REACH = 22_000  # The longest row whose squared distances fit in int32.
_WORDS_PER_SUM = 16  # Manhattan sums move from int16 to int32 this often.


@inlined
def integer_reach(p: float) -> int:
    """The largest coordinate that cannot overflow int16 in the kernel for p."""
    return 2**15 // _WORDS_PER_SUM - 1 if p == 1.0 else 2**14 - 1


def float_error(p: float, columns: int) -> tuple[float, float]:
    """The p that the float screen uses, and the largest factor by which its arithmetic errs."""
    summing = (columns + 8) * 2.0**-23
    spread = math.log(columns) / p  # A distance is at most e^spread times the largest gap.
    if p in (1, 2):
        return p, math.exp(summing)
    if spread < 0.002:
        return math.inf, math.exp(spread + 2.0**-20)
    if spread > 40:
        return p, math.inf  # Distances leave float32, so every row is measured.
    return p, math.exp(1.1e-3 + (1e-3 + summing) / p)  # See the table in `powers`.


@step
def widen(screen: Screen, pivot: int, slack: float) -> int:
    """A limit above the key of every row that may be as near as a row whose key is `pivot`."""
    if screen.integer:
        if screen.p == 2.0:
            distance = math.sqrt(pivot) + 2 * screen.error
            return int(min(distance * distance + 2, OPEN))
        return int(pivot + 2 * screen.error + 2)
    power = min(screen.p, 1.0)
    drift = _raise(ROUNDING, power)
    rough = view(np.int32(pivot), np.float32)
    farthest = (_raise(rough * screen.error, power) + slack) / (1 - drift)
    limit = _raise(farthest * (1 + drift) + slack, 1 / power) * screen.error
    return view(np.float32(limit), np.int32) + 2 if limit < 1e38 else OPEN


@step
def float_slack(screen: Screen, length: float) -> float:
    """What rounding may add to d^s, whatever d is, for a query of this length."""
    power = min(screen.p, 1.0)
    return 2 * _raise(ROUNDING * length, power) + len(screen.centre) * _raise(UNDERFLOW, power)


@inlined
def _raise(x: float, power: float) -> float:
    # Not `power == 1`: LLVM would see that pow covers that case, and always call it.
    return x**power if abs(power - 1) > 1e-300 else x


@inlined
def _gaps(tile: Words, at: int, query: Words, column: int) -> Vec:
    rows = view(load(tile, at + column * LANES, LANES), np.float32)
    return rows - view(repeat(query, column, LANES), np.float32)


@inlined
def float_distances(p: float, tiles: Words, tile: int, query: Words, room: Words) -> Vec:
    """The rough distances from a query to the rows of one tile. `room` holds a tile."""
    at, result = tile * len(query) * LANES, full(np.float32(0), LANES)
    if p == 2.0:
        for c in range(len(query)):
            gaps = _gaps(tiles, at, query, c)
            result = multiply_add(gaps, gaps, result)
        return root(result)
    if p == 1.0:
        for c in range(len(query)):
            result += magnitude(_gaps(tiles, at, query, c))
        return result
    if p == np.inf:
        for c in range(len(query)):
            result = maximum(result, magnitude(_gaps(tiles, at, query, c)))
        return result
    # Relative to the largest gap, no power overflows.
    most = full(np.float32(-120), LANES)
    for c in range(len(query)):
        logs = rough_log2(magnitude(_gaps(tiles, at, query, c)))
        store(room, c * LANES, logs)
        most = maximum(most, logs)
    shift = most * -p
    for c in range(len(query)):
        logs = view(load(room, c * LANES, LANES), np.float32)
        result += rough_exp2(multiply_add(logs, p, shift))
    return rough_exp2(minimum(multiply_add(rough_log2(result), 1 / p, most), 128.0))


@inlined
def _pairs(queries: Words, at: int) -> Vec:
    return view(repeat(queries, at, LANES), np.int16)


@inlined
def euclidean_keys(screen: Screen, tile: int, queries: Words) -> tuple[Vec, Vec, Vec, Vec]:
    """Σx² - 2Σxq for a tile and four queries, which are stored as -2q."""
    words = screen.tiles.shape[1]
    a = b = c = d = load(screen.bias, tile * LANES, LANES)
    for w in range(words):
        rows = view(load(screen.tiles, (tile * words + w) * LANES, LANES), np.int16)
        a += pair_products(rows, _pairs(queries, w))
        b += pair_products(rows, _pairs(queries, w + words))
        c += pair_products(rows, _pairs(queries, w + 2 * words))
        d += pair_products(rows, _pairs(queries, w + 3 * words))
    return a, b, c, d


@inlined
def manhattan_keys(screen: Screen, tile: int, queries: Words) -> tuple[Vec, Vec, Vec, Vec]:
    """2Σmax(x, q) - Σx for a tile and four queries: two instructions a step, not three."""
    words, two = screen.tiles.shape[1], full(np.int16(2), 32)
    a = b = c = d = load(screen.bias, tile * LANES, LANES)
    for first in range(0, words, _WORDS_PER_SUM):
        e = f = g = h = full(np.int16(0), 32)
        for w in range(first, min(first + _WORDS_PER_SUM, words)):
            rows = view(load(screen.tiles, (tile * words + w) * LANES, LANES), np.int16)
            e += maximum(rows, _pairs(queries, w))
            f += maximum(rows, _pairs(queries, w + words))
            g += maximum(rows, _pairs(queries, w + 2 * words))
            h += maximum(rows, _pairs(queries, w + 3 * words))
        a += pair_products(e, two)
        b += pair_products(f, two)
        c += pair_products(g, two)
        d += pair_products(h, two)
    return a, b, c, d


@inlined
def chebyshev_keys(screen: Screen, tile: int, queries: Words) -> tuple[Vec, Vec, Vec, Vec]:
    """max|x - q| for a tile and four queries."""
    words = screen.tiles.shape[1]
    a = b = c = d = full(np.int16(0), 32)
    for w in range(words):
        rows = view(load(screen.tiles, (tile * words + w) * LANES, LANES), np.int16)
        a = maximum(a, magnitude(rows - _pairs(queries, w)))
        b = maximum(b, magnitude(rows - _pairs(queries, w + words)))
        c = maximum(c, magnitude(rows - _pairs(queries, w + 2 * words)))
        d = maximum(d, magnitude(rows - _pairs(queries, w + 3 * words)))
    return _larger_half(a), _larger_half(b), _larger_half(c), _larger_half(d)


@inlined
def _larger_half(pairs: Vec) -> Vec:
    words = view(pairs, np.int32)
    return view(maximum(pairs, view(words << 16, np.int16)), np.int32) >> 16
