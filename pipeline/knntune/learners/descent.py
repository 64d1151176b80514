"""Stochastic descent on the loss of soft neighbours, which the learned metrics share.

Each row picks one other, with odds exp(-distance²) times that row's sample weight (Goldberger,
Roweis, Hinton and Salakhutdinov, 2004). Its *miss* is how the row that it picks differs from it on
average, and the task turns that into a loss. This is a smooth stand-in for the leave-one-out error,
and sees interactions because it looks at all columns at once. It is taken over batches of rows, so
memory does not grow with them.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from knntune.halting import checkpoint
from knntune.neighbors.compiling import inlined, kernel
from knntune.neighbors.powers import rough_exp2
from knntune.neighbors.records import LANES
from knntune.neighbors.simd import (
    full,
    largest,
    load,
    magnitude,
    maximum,
    minimum,
    multiply_add,
    store,
    total,
)
from knntune.tasks.task import Floats, Targets, Task

Points = NDArray[np.float32]

# Set by benchmarks/accuracy.py.
_BATCH, _LARGEST_BATCH = 640, 2048  # Between them, a batch is an eighth of the rows.
_STRIP = 128  # Rows whose distances to the whole batch are held at once, to stay in cache.


@dataclass(frozen=True)
class Batch:
    rows: NDArray[np.intp]
    task: Task
    weights: Floats  # The rows' sample weights.
    targets: Points  # Padded to whole vectors.
    places: Points  # A row cannot pick one that is less than 1 from it: itself, or a relative.

    def loss(self, points: Points, only_for_scales: bool = False) -> tuple[float, Points]:
        """The mean loss of the batch's points, and its gradient.

        `only_for_scales` saves a third of the work. The gradient is then right only in what it says
        of stretching each dimension, which is the sum over the rows of its product with the points.
        """
        size, width = len(points), len(self.targets)
        padded = np.zeros((width, points.shape[1]), np.float32)
        padded[:size] = points
        lengths = np.full(width, 1e30, np.float32)
        lengths[:size] = np.einsum("ij,ij->i", points, points) - np.log(self.weights)
        pulls, gradient, misses = np.zeros(width, np.float32), np.zeros_like(padded), np.empty(size)
        loss = self.task.soft_loss
        known = self.targets, self.places, self.weights, lengths, self.task.has_order, loss.slope
        for start in range(0, size, _STRIP):
            strip = points[start : start + _STRIP]
            pairs = strip @ padded.T
            _soften(pairs, start, *known, misses, pulls)
            gradient[start : start + len(strip)] -= (1 + only_for_scales) * (pairs @ padded)
            if not only_for_scales:
                gradient -= pairs.T @ strip
        value, slope = loss.total(float(self.weights @ loss.each(misses)) / size)
        return value, (gradient + pulls[:, None] * padded)[:size] * np.float32(2 * slope / size)


def batches(
    task: Task, targets: Targets, weights: Floats, places: NDArray[np.number] | None
) -> Iterator[Batch]:
    """Random batches without end. The same rows always give the same ones."""
    rng, rows, targets = np.random.default_rng(0), len(targets), task.soft_targets(targets)
    size = min(rows, max(_BATCH, rows // 8), _LARGEST_BATCH)
    places = np.arange(rows) if places is None else places
    while True:
        checkpoint()
        chosen, codes = rng.permutation(rows)[:size], np.zeros((2, -(-size // LANES) * LANES), "f4")
        codes[:, :size] = targets[chosen], places[chosen]
        yield Batch(chosen, task, weights[chosen] / weights[chosen].mean(), *codes)


def schedule(steps: int, batches: Iterator[Batch]) -> Iterator[tuple[float, Batch]]:
    """Full steps for half of the way, and then ever shorter ones, which average the noise out."""
    return ((min(1, 2 * (1 - step / steps)), next(batches)) for step in range(steps))


class Adam:
    """Steps of about unit size. With `pooling`, a weak gradient takes a short step."""

    def __init__(self, pooling: float = 1.0) -> None:
        self._pooling, self._steps = pooling, 0
        self._mean = self._square = np.zeros(1, np.float32)

    def step(self, gradient: Points) -> Points:
        self._steps += 1
        self._mean = 0.8 * self._mean + 0.2 * gradient
        self._square = 0.95 * self._square + 0.05 * gradient**2
        square = self._square + self._pooling * (self._square.mean() - self._square)
        size = np.sqrt(square / (1 - 0.95**self._steps)) + 1e-12
        return self._mean / (1 - 0.8**self._steps) / size


@kernel
def _soften(
    pairs: Points,
    first: int,
    targets: Points,
    places: Points,
    weights: Floats,
    lengths: Points,
    has_order: bool,
    slope: tuple[float, float, float, float],
    misses: Floats,
    pulls: Points,
) -> None:
    """Turn dot products into the loss's slope by each squared distance, and note the misses."""
    zero = full(np.float32(0), LANES)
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
