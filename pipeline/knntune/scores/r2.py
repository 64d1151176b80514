"""The share of the targets' variance that the predictions explain."""

import numpy as np

from knntune.scores.score import Score
from knntune.tasks.regression import NumberAnswers, Regression
from knntune.tasks.task import Floats

_Part = list[tuple[Floats, Floats, Floats]]


def _part(answers: NumberAnswers) -> _Part:
    """The truth is kept, as a variance from running sums would lose digits to an offset."""
    squares = np.einsum("i,ij->j", answers.weights, answers.residuals**2)
    return [(answers.truth, answers.weights, squares[None])]


def _total(blocks: _Part) -> Floats:
    truth, weights, squares = map(np.concatenate, zip(*blocks, strict=True))
    spread = np.sum(weights * (truth - np.average(truth, weights=weights)) ** 2)
    return 1 - squares.sum(axis=0) / (spread if np.ptp(truth) else np.nan)


R2 = Score(
    "r2", "R²", Regression, larger_is_better=True, part=_part, total=_total, bounds=(-np.inf, 1)
)
