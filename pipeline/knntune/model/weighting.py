"""Learn a weight for each feature, and find the columns that are not worth keeping.

Penalties are divided by the number of independent `observations`, like a prior. Constants are
set by `benchmarks/accuracy.py`.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from knntune.model.descent import Adam, schedule
from knntune.model.nca import Batch, Points

_START_VARIANCE = 8.0  # Of all features together: each row then picks among a few dozen others.
_STEPS, _RATE, _SCALE_RATE = 50, 0.12, 0.1
_NEGLIGIBLE = 0.03  # A feature with this share of the widest one's spread is dropped.


def learn_weights(
    points: Points, batches: Iterator[Batch], observations: float, start: Points | None = None
) -> Points:
    """Descend the loss under an L1 penalty. From a `start`, a shorter run refines it."""
    spreads, penalty = points.std(axis=0), 1 / observations
    weights, steps = start, _STEPS // 2
    if weights is None:
        steps, level = _STEPS, np.sqrt(_START_VARIANCE / np.square(spreads).sum())
        weights = ((spreads > 0) * level).astype(np.float32)
    each, together = Adam(pooling=0.5), Adam()
    for pace, batch in schedule(steps, batches):
        alive, gradient = np.flatnonzero(weights), np.zeros_like(weights)
        rows = points[batch.rows].take(alive, axis=1)
        gradient[alive] = (
            np.einsum("ij,ij->j", batch.loss(rows * weights[alive])[1], rows) + penalty
        )
        # Large weights move by a factor and small ones by an amount, so that they can reach 0.
        reach = weights + 0.5 * np.sqrt(np.square(weights).mean())
        moved = weights - pace * _RATE * reach * each.step(gradient * np.sqrt(reach))
        moved *= np.exp(-pace * _SCALE_RATE * together.step(gradient @ weights))
        if (moved[alive] > 0).any():
            weights = np.where((weights > 0) & (moved > 0), moved, 0)
    return weights * (weights * spreads >= _NEGLIGIBLE * (weights * spreads).max())


def prune_columns(
    points: Points, weights: Points, owners: NDArray[np.int64], batch: Batch, observations: float
) -> Points:
    """Keep the heaviest columns, while each lowers the summed loss by log(columns + 1).

    That is about what the luckiest of so many useless columns would gain.
    """
    variances = np.bincount(owners, np.square(weights) * points.var(axis=0))
    places = np.argsort(np.argsort(-variances, kind="stable"))[owners]
    price, rows = np.log(len(variances) + 1) / observations, points[batch.rows] * weights

    def cost(count: int) -> float:
        return batch.loss(rows[:, (places < count) & (weights > 0)])[0] + count * price

    counts = np.unique(np.geomspace(1, np.count_nonzero(variances), 16).round())
    return weights * (places < min(counts, key=cost))
