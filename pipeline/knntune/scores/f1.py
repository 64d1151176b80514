"""The harmonic mean of the positive class's precision and recall."""

import numpy as np

from knntune.scores.score import Score
from knntune.tasks.classification import Classification
from knntune.tasks.task import Floats


def _total(counts: Floats) -> Floats:
    support, claims, hits = counts
    return 2 * hits / np.where(support > 0, support + claims, np.nan)


F1 = Score(
    "f1",
    "F1",
    Classification,
    larger_is_better=True,
    part=lambda answers: answers.confusion[..., answers.positive],
    total=_total,
    unit="share",
    counts_decisions=True,
    needs_rule=True,
    needs_positive=True,
    bounds=(0, 1),
)
