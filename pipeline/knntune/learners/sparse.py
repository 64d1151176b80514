"""Keep only the columns that clearly help, and learn a linear map of those."""

from dataclasses import replace

import numpy as np

from knntune.learners.descent import Points
from knntune.learners.learner import Training
from knntune.learners.linear import LINEAR
from knntune.learners.weights import learn_weights


def _prune(training: Training, weights: Points) -> Points:
    """Keep the heaviest columns, while each lowers the summed loss by log(columns + 1).

    That is about what the luckiest of so many useless columns would gain.
    """
    points, owners, batch = training.points, training.owners, next(training.batches())
    variances = np.bincount(owners, np.square(weights) * points.var(axis=0))
    places = np.argsort(np.argsort(-variances, kind="stable"))[owners]
    price, rows = np.log(len(variances) + 1) / training.observations, points[batch.rows] * weights

    def cost(count: int) -> float:
        return batch.loss(rows[:, (places < count) & (weights > 0)], True)[0] + count * price

    counts = np.unique(np.geomspace(1, np.count_nonzero(variances), 16).round())
    return learn_weights(training, weights * (places < min(counts, key=cost)))


SPARSE = replace(
    LINEAR, name="sparse", description="linear map of few columns", weigh=_prune, by_default=True
)
