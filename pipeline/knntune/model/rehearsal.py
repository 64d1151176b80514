"""Use the learners' kernels on a few rows, which compiles any that are not in the cache."""

import numpy as np

from knntune.datasets.loading import make_dataset
from knntune.learners import LEARNERS
from knntune.model.candidate import Candidate
from knntune.model.fitted import embedder, fit_model


def rehearse() -> None:
    """A metric of its own is searched too. That also counts votes, so it comes first."""
    points = np.random.default_rng(0).random((16, 2))
    embed = embedder(dataset := make_dataset(points, points[:, 0] > 0.5))
    for learner in sorted(LEARNERS.values(), key=lambda each: not each.metric):
        embed(candidate := Candidate(metric_learning=learner.name)).apply(points)
        if learner.metric:
            fit_model(dataset, candidate, n_jobs=1).estimate(points)
