"""Learn a weight for each feature.

The penalty is divided by the number of independent `observations`, like a prior. Constants are
set by `benchmarks/accuracy.py`.
"""

import numpy as np

from knntune.learners.descent import Adam, Points, schedule
from knntune.learners.learner import Learner, Training

_START_VARIANCE = 8.0  # Of all features together: each row then picks among a few dozen others.
_STEPS, _RATE, _SCALE_RATE = 50, 0.12, 0.1
_NEGLIGIBLE = 0.03  # A feature with this share of the widest one's spread is dropped.


def learn_weights(training: Training, start: Points | None = None) -> Points:
    """Descend the loss under an L1 penalty. From a `start`, a shorter run refines it."""
    points, penalty = training.points, training.penalty / training.observations
    spreads = points.std(axis=0)
    weights, steps = start, _STEPS // 2
    if weights is None:
        steps, level = _STEPS, np.sqrt(_START_VARIANCE / np.square(spreads).sum())
        weights = ((spreads > 0) * level).astype(np.float32)
    each, together = Adam(pooling=0.5), Adam()
    for pace, batch in schedule(steps, training.batches()):
        alive, gradient = np.flatnonzero(weights), np.zeros_like(weights)
        rows = points[batch.rows].take(alive, axis=1)
        slopes = batch.loss(rows * weights[alive], only_for_scales=True)[1]
        gradient[alive] = np.einsum("ij,ij->j", slopes, rows) + penalty
        # Large weights move by a factor and small ones by an amount, so that they can reach 0.
        reach = weights + 0.5 * np.sqrt(np.square(weights).mean())
        moved = weights - pace * _RATE * reach * each.step(gradient * np.sqrt(reach))
        moved *= np.exp(-pace * _SCALE_RATE * together.step(gradient @ weights))
        if (moved[alive] > 0).any():
            weights = np.where((weights > 0) & (moved > 0), moved, 0)
    return weights * (weights * spreads >= _NEGLIGIBLE * (weights * spreads).max())


WEIGHTS = Learner(
    "weights",
    "learned column weights",
    basis="none",
    weigh=lambda training, _: learn_weights(training),
    is_slow=True,
    averages_folds=False,  # A little better, but five times as wide to search.
)
