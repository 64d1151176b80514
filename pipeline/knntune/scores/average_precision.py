"""The precision among the rows that rank as high as a positive row, as a mean over those."""

import numpy as np

from knntune.scores.f1 import F1
from knntune.scores.score import Score
from knntune.tasks.classification import ClassAnswers, Classification
from knntune.tasks.task import Floats

_Part = list[tuple[np.ndarray, Floats, Floats]]


def _part(answers: ClassAnswers) -> _Part:
    own = answers.probabilities[:, :, answers.positive].copy()
    return [(answers.truth == answers.positive, answers.weights, own)]


def _total(blocks: _Part) -> Floats:
    inside, weights, probabilities = map(np.concatenate, zip(*blocks, strict=True))
    if not inside.any():
        return np.full(probabilities.shape[1], np.nan)
    own = weights[inside]

    def at_one_k(chances: Floats) -> float:
        levels, places = np.unique(chances[inside], return_inverse=True)
        reached = np.bincount(levels.searchsorted(chances, "right"), weights)[1:]
        found = np.bincount(places, own)
        hits, flagged = (each[::-1].cumsum()[::-1] for each in (found, reached))
        return (found * hits / flagged).sum() / hits[0]

    return np.array([at_one_k(chances) for chances in probabilities.T.copy()])


AVERAGE_PRECISION = Score(
    "average_precision",
    "average precision",
    Classification,
    larger_is_better=True,
    part=_part,
    total=_total,
    ranks_rows=True,
    decides_by=F1,
    needs_positive=True,
    bounds=(0, 1),
)
