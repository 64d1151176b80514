"""The neighbourhood-components loss (Goldberger, Roweis, Hinton and Salakhutdinov, 2004).

Each row picks one other, with odds exp(-distance²), and the loss is -log of its chance of picking
its own class. It is a smooth stand-in for the leave-one-out error, and sees interactions because it
looks at all columns at once. It is taken over batches of rows, so memory does not grow with them.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from knntune.neighbors.compiling import kernel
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

Points = NDArray[np.float32]

# Set by benchmarks/accuracy.py.
_FLOOR = 0.05  # Added to each chance, so that a mislabelled row cannot dominate.
_BATCH, _LARGEST_BATCH = 768, 2048  # Between them, a batch is an eighth of the rows.
_STRIP = 128  # Rows whose distances to the whole batch are held at once, to stay in cache.


@dataclass(frozen=True)
class Batch:
    rows: NDArray[np.intp]
    labels: Points  # Codes, padded to whole vectors.
    places: Points  # A row cannot pick one that is less than 1 from it: itself, or a relative.

    def loss(self, points: Points) -> tuple[float, Points]:
        """The mean loss of the batch's points, and its gradient."""
        size, width = len(points), len(self.labels)
        padded = np.zeros((width, points.shape[1]), np.float32)
        padded[:size] = points
        lengths = np.full(width, 1e30, np.float32)
        lengths[:size] = np.einsum("ij,ij->i", points, points)
        pulls, gradient, loss = np.zeros(width, np.float32), np.zeros_like(padded), 0.0
        for start in range(0, size, _STRIP):
            strip = points[start : start + _STRIP]
            pairs = strip @ padded.T
            loss += _soften(pairs, start, lengths, self.labels, self.places, pulls)
            gradient -= pairs.T @ strip
            gradient[start : start + len(strip)] -= pairs @ padded
        return loss / size, (gradient + pulls[:, None] * padded)[:size] * np.float32(2 / size)


def batches(labels: NDArray[np.integer], places: NDArray[np.number] | None) -> Iterator[Batch]:
    """Random batches without end. The same rows always give the same ones."""
    rng, rows = np.random.default_rng(0), len(labels)
    size = min(rows, max(_BATCH, rows // 8), _LARGEST_BATCH)
    places = np.arange(rows) if places is None else places
    while True:
        chosen, codes = rng.permutation(rows)[:size], np.zeros((2, -(-size // LANES) * LANES), "f4")
        codes[:, :size] = labels[chosen], places[chosen]
        yield Batch(chosen, *codes)


def count_observations(labels: NDArray[np.integer], units: NDArray[np.integer] | None) -> float:
    """How many independent rows these are worth: all of them, or as few as one for each unit.

    It is Kish's effective sample size, from how much more often than chance a unit's labels agree.
    """
    if units is None:
        return len(labels)
    pairs, agreeing = (
        np.square(np.unique(codes, return_counts=True)[1]).sum() - len(labels)
        for codes in (units, units * (labels.max() + 1) + labels)
    )
    chance = np.square(np.bincount(labels) / len(labels)).sum()
    excess = max(0, agreeing - chance * pairs) / max(1 - chance, 1e-9)
    return float(len(labels) / (1 + excess / len(labels)))


@kernel
def _soften(
    pairs: Points, first: int, lengths: Points, labels: Points, places: Points, pulls: Points
) -> float:
    """Turn dot products into the loss's slope by each squared distance. Returns the summed loss."""
    loss, zero = 0.0, full(np.float32(0), LANES)
    for i in range(len(pairs)):
        row, label, place, most = pairs[i], labels[first + i], places[first + i], zero - 1e30
        for j in range(0, len(row), LANES):
            barred = (minimum(magnitude(load(places, j, LANES) - place), 1.0) - 1.0) * 1e20
            logits = multiply_add(load(row, j, LANES), 2.0, barred - load(lengths, j, LANES))
            store(row, j, logits)
            most = maximum(most, logits)
        top, everyone, others = largest(most), zero, zero
        for j in range(0, len(row), LANES):
            odds = rough_exp2(maximum((load(row, j, LANES) - top) * 1.442695, -40.0))
            store(row, j, odds)
            everyone += odds
            others += odds * minimum(magnitude(load(labels, j, LANES) - label), 1.0)
        chance = 1 - total(others) / total(everyone)
        loss -= np.log(chance + _FLOOR)
        scale = 1 / ((chance + _FLOOR) * total(everyone))
        for j in range(0, len(row), LANES):
            other = minimum(magnitude(load(labels, j, LANES) - label), 1.0)
            slopes = load(row, j, LANES) * multiply_add(other, -scale, (1 - chance) * scale)
            store(row, j, slopes)
            store(pulls, j, load(pulls, j, LANES) + slopes)
    return loss
