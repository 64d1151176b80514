"""The mean over the classes of each one's recall."""

from knntune.scores.score import Score
from knntune.tasks.classification import Classification, mean_over_classes
from knntune.tasks.task import Floats


def _total(confusion: Floats) -> Floats:
    support, _, hits = confusion
    return mean_over_classes(hits, support)


BALANCED_ACCURACY = Score(
    "balanced_accuracy",
    "balanced accuracy",
    Classification,
    larger_is_better=True,
    part=lambda answers: answers.confusion,
    total=_total,
    unit="share",
    counts_decisions=True,
    needs_rule=True,
    bounds=(0, 1),
)
