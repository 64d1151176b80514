"""Screen wide rows at p = 2 by their few strong directions.

A projection onto orthonormal axes makes no distance longer. So the integer scan can pass the rows'
first principal axes alone, and drop every row that is too far even there. Each row that gets
through then has its key completed, from all of its columns on the integer grid.

The projection is of the rounded rows, in exact integers, and is divided by a bound on how much its
rounded axes can stretch. Clipping it shortens distances too. Rounding it to the grid moves one by
at most √axes steps, which the screen's error allows for.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from knntune.neighbors.compiling import kernel, read_only, record, step
from knntune.neighbors.costs import Costs
from knntune.neighbors.packing import Extent, fit_grid
from knntune.neighbors.records import GROUP, LANES, NEVER, Block, Rounded, aligned
from knntune.neighbors.screens import EUCLIDEAN_REACH, euclidean_keys, integer_reach
from knntune.neighbors.simd import full, load, pair_products, prefetch, store, total
from knntune.threads import one_blas_thread, spread

Floats = NDArray[np.float64]
Shorts = NDArray[np.int16]

_WIDTH = 2 * LANES  # The int16 in a vector.
_UNIT = 30_000  # The length of a rounded axis.
# Set by benchmarks/search.py. Rows whose spread is like that of more than this share of their
# columns have no strong directions, which so many of them show.
_FLAT, _GLANCE = 0.25, 48
_SAMPLE, _MOST_AXES = 1024, 160
_WORDS_PER_TASK = 2**16


@record
class _Directions(NamedTuple):
    """Axes in the form of a screen's rows, so that its kernel multiplies by them."""

    tiles: NDArray[np.int32]
    bias: NDArray[np.int32]


class Axes(NamedTuple):
    """The first principal axes of some references, on their integer grid."""

    directions: _Directions
    centre: Floats
    scale: float
    error: float  # The most steps that all of the rounding moves a distance.

    def project(
        self, rows: Floats, order: NDArray[np.int32], threads: int
    ) -> tuple[Floats, Rounded]:
        """The rows along these axes, in steps of the grid, and whole. The second are in `order`.

        A row that lies off the grid is infinitely far along them, and so off their grid too.
        """
        count, words = len(self.directions.bias), self.directions.tiles.shape[1]
        values = aligned((len(rows) + GROUP) * words).view(np.int16).reshape(-1, 2 * words)
        points, whole = np.empty((len(rows), count)), Rounded(values, np.empty(len(rows), np.int64))
        shrink = 1 / (1.0001 * _UNIT + math.sqrt(count * 2 * words) / 2)
        grid, size = (self.centre, self.scale), -(-_WORDS_PER_TASK // (words * GROUP)) * GROUP

        def work(start: int) -> None:
            stop, room = min(start + size, len(rows)), aligned(LANES)
            _round_rows(rows, order, start, stop, *grid, whole)
            _project(whole, order, start, stop, self.directions, shrink, room, points)

        spread(work, range(0, len(rows), size), threads)
        return read_only(points), whole


def find_axes(
    rows: Floats, order: NDArray[np.int32], extent: Extent, queries: Floats, k: int
) -> Axes | None:
    """As many as make these queries cheapest, or None if a plain scan is cheaper still."""
    columns, (scale, error) = rows.shape[1], fit_grid(extent, 2.0)

    def on_grid(points: Floats) -> NDArray[Any]:
        with np.errstate(over="ignore"):
            return np.clip((points - extent.centre) * scale, -1e6, 1e6).astype(np.float32) / _UNIT

    with one_blas_thread():
        if _is_flat(on_grid(rows[order[:_GLANCE]])):
            return None
        sample, probes = on_grid(rows[order[:_SAMPLE]]), on_grid(queries)
        basis = _principal_axes(sample - sample.mean(axis=0), min(_MOST_AXES, columns // 2))
        # A scan's limit only tightens as it goes, so it is like that of a larger k.
        rank = min(math.ceil((1.5 * k + 20) * len(sample) / len(rows)), len(sample)) - 1
        radii = np.sort(_squared_distances(probes, sample))[:, rank, None]
        probes, sample, costs = probes @ basis, sample @ basis, Costs(len(rows), columns, 2.0)
        cycles = {0: costs.scan(integer=True)}
        for count in range(LANES, basis.shape[1] + 1, LANES):
            passing = np.mean(_squared_distances(probes[:, :count], sample[:, :count]) <= radii)
            cycles[count] = costs.principal_scan(count, float(passing))
    if not (count := min(cycles, key=cycles.__getitem__)):
        return None
    directions = np.zeros((count, -(-columns // _WIDTH) * _WIDTH), np.int16)
    directions[:, :columns] = np.rint(basis[:, :count].T * _UNIT)
    tiles = directions.view(np.int32).reshape(count // LANES, LANES, -1).transpose(0, 2, 1).copy()
    return Axes(
        _Directions(tiles, np.zeros(count, np.int32)),
        extent.centre,
        scale,
        error + 1.001 * math.sqrt(count),
    )


def _is_flat(rows: NDArray[np.float32]) -> bool:
    """Among d equal directions, the product of two rows varies by 1/d of their squared lengths'."""
    products = (rows - rows.mean(axis=0)) @ (rows - rows.mean(axis=0)).T
    between = products[~np.eye(len(rows), dtype=bool)].var()
    return bool(products.diagonal().mean() ** 2 >= _FLAT * rows.shape[1] * between)


def _principal_axes(centred: NDArray[np.float32], count: int) -> NDArray[np.float32]:
    """Roughly, by subspace iteration from the first rows, and from the widest. Orthonormal."""
    basis = np.linalg.qr(centred.T @ (centred @ centred[:count].T)).Q
    basis = np.linalg.qr(centred.T @ (centred @ basis)).Q
    along = centred @ basis
    return basis @ np.linalg.eigh(along.T @ along).eigenvectors[:, ::-1]


def _squared_distances(a: NDArray[np.float32], b: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.einsum("ij,ij->i", a, a)[:, None] + np.einsum("ij,ij->i", b, b) - 2 * a @ b.T


@kernel
def _round_rows(
    rows: Floats,
    order: NDArray[np.int32],
    start: int,
    stop: int,
    centre: Floats,
    scale: float,
    whole: Rounded,
) -> None:
    """A row that has to be clipped is marked as too long."""
    reach = integer_reach(2.0)
    for place in range(start, stop):
        row, values, squares, clipped = rows[order[place]], whole.values[place], 0, 0
        for c in range(len(row)):
            steps = np.rint((row[c] - centre[c]) * scale)
            values[c] = value = int(np.int32(min(max(steps, -reach), reach)))
            squares, clipped = squares + value * value, clipped + (value != steps)
        for c in range(len(row), len(values)):
            values[c] = 0
        whole.squares[place] = squares + clipped * NEVER


@kernel
def _project(
    whole: Rounded,
    order: NDArray[np.int32],
    start: int,
    stop: int,
    directions: _Directions,
    shrink: float,
    room: NDArray[np.int32],
    points: Floats,
) -> None:
    reach = integer_reach(2.0)
    for first in range(start, stop, GROUP):
        for tile in range(len(directions.tiles)):
            products = euclidean_keys(directions, tile, whole.values[first].view(np.int32))
            for j in range(min(GROUP, stop - first)):
                store(room, 0, products[j])
                point = points[order[first + j], tile * LANES :]
                for lane in range(LANES):
                    point[lane] = min(max(room[lane] * shrink, -reach), reach)
    for place in range(start, stop):
        if whole.squares[place] > EUCLIDEAN_REACH * EUCLIDEAN_REACH:
            points[order[place], 0] = np.inf


@step
def complete_keys(rows: Rounded, queries: Rounded, number: int, block: Block, j: int) -> None:
    """Give the newest survivors of the block's j-th query the keys of their whole rows."""
    keys, places, query = block.keys[j], block.places[j], queries.values[number]
    kept, size = np.int64(block.completed[j]), block.sizes[j]
    for i in range(kept, size):
        place, ahead = places[i], (places[min(i + 2, size - 1)] - places[i]) * len(query)
        key = rows.squares[place] + queries.squares[number]
        row, sums = rows.values[place], full(np.int32(0), LANES)
        for c in range(0, len(row), _WIDTH):
            prefetch(row, ahead + c)
            sums += pair_products(load(row, c, _WIDTH), load(query, c, _WIDTH))
        key -= 2 * total(sums)
        keys[kept], places[kept] = key, place
        kept += key < block.limits[j]
    block.sizes[j] = block.completed[j] = kept
