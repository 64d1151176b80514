"""The mean over the classes of each one's F1, the harmonic mean of its precision and recall."""

from knntune.scores.score import Score
from knntune.tasks.classification import Classification, mean_over_classes
from knntune.tasks.task import Floats


def _total(confusion: Floats) -> Floats:
    support, claims, hits = confusion
    return mean_over_classes(2 * hits, support + claims)


F1_MACRO = Score(
    "f1_macro",
    "macro F1",
    Classification,
    larger_is_better=True,
    part=lambda answers: answers.confusion,
    total=_total,
    unit="share",
    counts_decisions=True,
    needs_rule=True,
    bounds=(0, 1),
)
