"""Project the features onto the margins of a ridge regression of the task's indicators.

It wins where a linear model would, and the neighbours then calibrate that model's margins.
"""

from dataclasses import dataclass

import numpy as np

from knntune.learners.embedding import Floats, Transform
from knntune.learners.learner import Learner, Training
from knntune.learners.products import multiply

# The penalty is the one of these with the least generalised cross-validation error (Golub, Heath
# and Wahba, 1979), as a share of the features' mean sum of squares.
_PENALTIES = np.geomspace(1e-4, 100, 25)


@dataclass(frozen=True, eq=False)
class Projection(Transform):
    directions: Floats

    def apply(self, features: Floats) -> Floats:
        return multiply(features, self.directions)

    @property
    def linear_part(self) -> Floats:
        return self.directions


def _fit(training: Training) -> Projection:
    roots = np.sqrt(training.weights)[:, None]
    x, y = (
        roots * (each - np.average(each, axis=0, weights=training.weights))
        for each in (training.points, training.task.indicators(training.targets))
    )
    is_tall = len(x) >= x.shape[1]  # The smaller of the two Gram matrices is taken apart.
    squares, axes = np.linalg.eigh(x.T @ x if is_tall else x @ x.T)
    kept = squares > 1e-10 * squares[-1]
    squares, axes = squares[kept], axes[:, kept]
    axes = axes if is_tall else x.T @ axes / np.sqrt(squares)
    along = axes.T @ (x.T @ y)
    penalties = _PENALTIES * squares.sum() / x.shape[1]
    shrunk = squares / (squares + penalties[:, None])
    explained = (2 * shrunk - shrunk**2) @ (np.square(along).sum(axis=1) / squares)
    freedom = (1 - (1 + shrunk.sum(axis=1)) / training.observations).clip(1e-9)
    penalty = penalties[np.argmin((np.square(y).sum() - explained).clip(1e-9) / freedom**2)]
    return Projection(axes @ (along / (squares + penalty * training.penalty)[:, None]))


DISCRIMINANT = Learner(
    "discriminant",
    "discriminant projection",
    basis="none",
    fit=_fit,
    transform=Projection,
    most_dimensions=16,
    reach=255,
)
