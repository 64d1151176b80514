"""Stochastic descent on the loss of soft neighbours, which the learned metrics share.

Each row picks one other, with odds exp(-distance²) times that row's sample weight (Goldberger,
Roweis, Hinton and Salakhutdinov, 2004). Its *miss* is how the row that it picks differs from it on
average, and the task turns that into a loss. This is a smooth stand-in for the leave-one-out error,
and sees interactions because it looks at all columns at once. It is taken over batches of rows, so
memory does not grow with them.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from knntune.halting import checkpoint
from knntune.neighbors.compiling import inlined, kernel, record, step
from knntune.neighbors.powers import rough_exp2
from knntune.neighbors.records import LANES, aligned
from knntune.neighbors.simd import (
    full,
    largest,
    load,
    magnitude,
    maximum,
    minimum,
    multiply_add,
    repeat,
    store,
    total,
)
from knntune.tasks.task import Floats, Targets, Task

Points = NDArray[np.float32]

# Set by benchmarks/accuracy.py.
_BATCH, LARGEST_BATCH = 640, 2048  # Between them, a batch is an eighth of the rows.
_STRIP = 60  # Rows whose distances to the whole batch are held at once, to stay in cache.
_ABREAST = 6  # Rows of a product that are summed at once: they fill AVX2's registers.


@record
class _Rows(NamedTuple):
    """A batch, as its kernel takes it. All but the weights are padded to whole vectors."""

    targets: Points
    places: Points  # A row cannot pick one that is less than 1 from it: itself, or a relative.
    weights: Floats
    logs: Points  # Of the weights.
    has_order: bool
    slope: tuple[float, float, float, float]


@record
class _Workspace(NamedTuple):
    """Rows and dimensions are padded to whole vectors."""

    points: Points
    transposed: Points
    pairs: Points  # (rows of a strip, rows)
    sums: Points  # For each row, the points of its partners times their pairs' slopes,
    pulls: Points  # and those slopes alone.
    lengths: Points


@dataclass(frozen=True)
class Batch:
    rows: NDArray[np.intp]
    task: Task
    weights: Floats  # The rows' sample weights.
    _rows: _Rows
    _memory: list[Points]  # The batches of one descent share it, as fresh pages are slow.

    def loss(self, points: Points, only_for_scales: bool = False) -> tuple[float, Points]:
        """The mean loss of the batch's points, and its gradient.

        `only_for_scales` saves a third of the work. The gradient is then right only in what it says
        of stretching each dimension, which is the sum over the rows of its product with the points.
        """
        loss, size = self.task.soft_loss, len(points)
        points, misses = np.ascontiguousarray(points), np.empty(size)
        workspace, gradient = self._workspace(points.shape[1]), np.empty_like(points)
        _find_gradient(points, self._rows, only_for_scales, workspace, misses, gradient)
        value, slope = loss.total(float(self.weights @ loss.each(misses)) / size)
        return value, gradient if slope == 1 else gradient * np.float32(slope)

    def _workspace(self, dimensions: int) -> _Workspace:
        rows, padded = len(self._rows.targets), _padded(dimensions)
        shapes = (rows, padded), (padded, rows), (_STRIP, rows), (rows, padded), (rows,), (rows,)
        ends = [0, *accumulate(map(math.prod, shapes))]
        if not self._memory or len(self._memory[0]) < ends[-1]:
            self._memory[:] = [aligned(ends[-1]).view(np.float32)]
        parts = (self._memory[0][start:end] for start, end in pairwise(ends))
        return _Workspace._make(map(np.ndarray.reshape, parts, shapes))


def _padded(size: int) -> int:
    """To an odd number of vectors, so that the rows of a table do not evict each other."""
    return (-(-size // LANES) | (size > 8 * LANES)) * LANES


def batches(
    task: Task, targets: Targets, weights: Floats, places: NDArray[np.number] | None
) -> Iterator[Batch]:
    """Random batches without end. The same rows always give the same ones."""
    rng, rows, targets = np.random.default_rng(0), len(targets), task.soft_targets(targets)
    size = min(rows, max(_BATCH, rows // 8), LARGEST_BATCH)
    places = np.arange(rows) if places is None else places
    memory: list[Points] = []
    while True:
        checkpoint()
        chosen, codes = rng.permutation(rows)[:size], np.zeros((3, _padded(size)), np.float32)
        own = weights[chosen]
        own /= own.sum() / size
        codes[:, :size] = targets[chosen], places[chosen], np.log(own)
        known = _Rows(codes[0], codes[1], own, codes[2], task.has_order, task.soft_loss.slope)
        batch = Batch(chosen, task, own, known, memory)
        yield batch
        while size == rows:  # It holds them all, and their order is of no account.
            checkpoint()
            yield batch


def schedule(steps: int, batches: Iterator[Batch]) -> Iterator[tuple[float, Batch]]:
    """Full steps for half of the way, and then ever shorter ones, which average the noise out."""
    return ((min(1, 2 * (1 - step / steps)), next(batches)) for step in range(steps))


class Adam:
    """Steps of about unit size. With `pooling`, a weak gradient takes a short step."""

    def __init__(self, pooling: float = 1.0) -> None:
        self._pooling, self._steps, self._moments = pooling, 0, np.empty(0, np.float32)

    def step(self, gradient: Points) -> Points:
        flat, self._steps = np.asarray(gradient, np.float32).ravel(), self._steps + 1
        if self._steps == 1:
            self._moments = np.zeros((2, len(flat)), np.float32)
        _adapt(
            flat,
            self._moments,
            self._pooling,
            1 - 0.8**self._steps,
            1 - 0.95**self._steps,
            moves := np.empty_like(flat),
        )
        return moves.reshape(np.shape(gradient))


@kernel
def _adapt(
    gradient: Points, moments: Points, pooling: float, means: float, squares: float, out: Points
) -> None:
    """`means` and `squares` are how much of each moving average has been filled."""
    pooled = 0.0
    for i in range(len(gradient)):
        moments[0, i] = 0.8 * moments[0, i] + 0.2 * gradient[i]
        moments[1, i] = 0.95 * moments[1, i] + 0.05 * gradient[i] * gradient[i]
        pooled += moments[1, i]
    for i in range(len(gradient)):
        square = moments[1, i] + pooling * (pooled / len(gradient) - moments[1, i])
        out[i] = moments[0, i] / (means * (math.sqrt(square / squares) + 1e-12))


@kernel
def _find_gradient(
    points: Points,
    rows: _Rows,
    only_for_scales: bool,
    space: _Workspace,
    misses: Floats,
    out: Points,
) -> None:
    """One call, which never holds the GIL, so that folds can be learned side by side."""
    size, dimensions = points.shape
    width, padded = space.points.shape
    for i in range(width):
        space.lengths[i], space.pulls[i] = -rows.logs[i] if i < size else 1e30, 0
    for first in range(0, padded, LANES):  # A tile at a time, as the transposed are far apart.
        for i in range(width):
            store(space.sums, i * padded + first, full(np.float32(0), LANES))
            for d in range(first, first + LANES):
                value = points[i, d] if (i < size) & (d < dimensions) else np.float32(0)
                space.points[i, d] = space.transposed[d, i] = value
            values = load(space.points, i * padded + first, LANES)
            space.lengths[i] += total(values * values)
    for start in range(0, size, _STRIP):
        count = min(_STRIP, size - start)
        strip, pairs = space.points[start : start + count], space.pairs[:count]
        _multiply(strip, padded, 1, space.transposed[:dimensions], False, pairs)
        _soften(pairs, start, rows, space, misses)
        _multiply(pairs, width, 1, space.points[:size], True, space.sums[start : start + count])
        if not only_for_scales:
            _multiply(pairs, 1, width, strip, True, space.sums[:size])
    scale, repeats = np.float32(2 / size), np.float32(1 + only_for_scales)
    for i in range(size):
        for d in range(dimensions):
            out[i, d] = (space.pulls[i] * points[i, d] - repeats * space.sums[i, d]) * scale


@step
def _multiply(left: Points, down: int, across: int, right: Points, adds: bool, out: Points) -> None:
    """Write a product to `out`, or add it. `left` is read by these strides."""
    width, last = out.shape[1], len(out) - 1
    for j in range(0, width, LANES):
        for i in range(0, len(out), _ABREAST):
            # Past the end, the last row is done again.
            at = (
                i,
                min(i + 1, last),
                min(i + 2, last),
                min(i + 3, last),
                min(i + 4, last),
                min(i + 5, last),
            )
            a = b = c = d = e = f = full(np.float32(0), LANES)
            for k in range(len(right)):
                factors, start = load(right, k * width + j, LANES), k * across
                a = multiply_add(factors, repeat(left, start + at[0] * down, LANES), a)
                b = multiply_add(factors, repeat(left, start + at[1] * down, LANES), b)
                c = multiply_add(factors, repeat(left, start + at[2] * down, LANES), c)
                d = multiply_add(factors, repeat(left, start + at[3] * down, LANES), d)
                e = multiply_add(factors, repeat(left, start + at[4] * down, LANES), e)
                f = multiply_add(factors, repeat(left, start + at[5] * down, LANES), f)
            sums = a, b, c, d, e, f
            for row in range(min(_ABREAST, len(out) - i)):
                place = (i + row) * width + j
                store(out, place, sums[row] + load(out, place, LANES) if adds else sums[row])


@step
def _soften(pairs: Points, first: int, rows: _Rows, space: _Workspace, misses: Floats) -> None:
    """Turn dot products into the loss's slope by each squared distance, and note the misses."""
    targets, places, weights, _, has_order, slope = rows
    zero, lengths, pulls = full(np.float32(0), LANES), space.lengths, space.pulls
    for i in range(len(pairs)):
        row, target, place, most = pairs[i], targets[first + i], places[first + i], zero - 1e30
        for j in range(0, len(row), LANES):
            barred = (minimum(magnitude(load(places, j, LANES) - place), 1.0) - 1.0) * 1e20
            logits = multiply_add(load(row, j, LANES), 2.0, barred - load(lengths, j, LANES))
            store(row, j, logits)
            most = maximum(most, logits)
        top, everyone, missed = largest(most), zero, zero
        for j in range(0, len(row), LANES):
            odds = rough_exp2(maximum((load(row, j, LANES) - top) * 1.442695, -40.0))
            store(row, j, odds)
            everyone += odds
            missed += odds * _gaps(targets, j, target, has_order)
        miss = misses[first + i] = total(missed) / total(everyone)
        scale = (slope[0] + slope[1] * miss) / (slope[2] + slope[3] * miss)
        scale *= weights[first + i] / total(everyone)
        for j in range(0, len(row), LANES):
            gaps = _gaps(targets, j, target, has_order)
            slopes = load(row, j, LANES) * multiply_add(gaps, -scale, miss * scale)
            store(row, j, slopes)
            store(pulls, j, load(pulls, j, LANES) + slopes)


@inlined
def _gaps(targets: Points, start: int, target: float, has_order: bool) -> Any:
    gaps = load(targets, start, LANES) - target
    return gaps if has_order else minimum(magnitude(gaps), 1.0)
