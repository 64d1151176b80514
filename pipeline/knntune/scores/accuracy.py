"""The share of rows whose class is right, and the share whose class is wrong."""

from dataclasses import replace

from knntune.scores.score import Score
from knntune.tasks.classification import Classification
from knntune.tasks.task import Floats


def _accuracy(confusion: Floats) -> Floats:
    support, _, hits = confusion
    return hits.sum(axis=1) / support.sum(axis=1)


def _error_rate(confusion: Floats) -> Floats:
    support, _, hits = confusion
    return (support - hits).sum(axis=1).clip(0) / support.sum(axis=1)


ACCURACY = Score(
    "accuracy",
    "accuracy",
    Classification,
    larger_is_better=True,
    part=lambda answers: answers.confusion,
    total=_accuracy,
    unit="share",
    counts_decisions=True,
    bounds=(0, 1),
    of_error=lambda error: 1 - error,
)
ERROR_RATE = replace(
    ACCURACY,
    name="error_rate",
    title="error",
    larger_is_better=False,
    total=_error_rate,
    of_error=float,
)
