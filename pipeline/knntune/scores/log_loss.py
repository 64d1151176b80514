"""The mean of -log of the probability that was given to the true class."""

import numpy as np

from knntune.scores.score import Score, mean_of
from knntune.tasks.classification import ClassAnswers, Classification
from knntune.tasks.task import Floats

_TINY = np.finfo(np.float64).eps


def _losses(answers: ClassAnswers) -> Floats:
    smoothings = answers.smoothings[:, None, None]
    probabilities = answers.true_shares * (1 - smoothings) + smoothings / answers.classes
    return -np.log(probabilities.clip(_TINY, 1 - _TINY))


LOG_LOSS = Score(
    "log_loss",
    "log loss",
    Classification,
    larger_is_better=False,
    aliases=("neg_log_loss",),
    **mean_of(_losses),
)
