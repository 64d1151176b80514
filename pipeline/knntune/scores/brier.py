"""The squared error of the probabilities, summed over the classes."""

import numpy as np

from knntune.scores.score import Score
from knntune.tasks.classification import ClassAnswers, Classification
from knntune.tasks.task import Floats


def _part(answers: ClassAnswers) -> Floats:
    """It is a polynomial in the smoothing, so two sums over the rows give it for each."""
    weights, even = answers.weights, 1 / answers.classes
    weight, kept = weights.sum(), 1 - answers.smoothings[:, None]
    squares, shares = (
        np.einsum("i,ij->j", weights, each) - even * weight
        for each in (answers.squares, answers.true_shares)
    )
    sums = kept**2 * squares - 2 * kept * shares + (1 - even) * weight
    return np.array([sums, np.full_like(sums, weight)])


BRIER = Score(
    "brier",
    "Brier score",
    Classification,
    larger_is_better=False,
    part=_part,
    total=lambda sums: sums[0] / sums[1],
)
