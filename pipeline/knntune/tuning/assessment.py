"""The winner's error on rows that influenced nothing, and what it means."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from knntune.evaluation import notes, verdicts
from knntune.evaluation.baselines import FOREST, LOGISTIC, MAJORITY, trains_on_all
from knntune.evaluation.dependence import Dependence
from knntune.evaluation.design import Design
from knntune.evaluation.intervals import error_interval, find_clusters
from knntune.evaluation.leaks import describe_leaks, find_leaks
from knntune.evaluation.predictions import Predictions
from knntune.evaluation.scores import score
from knntune.tuning.budget import Budget
from knntune.tuning.result import StudyResult
from knntune.tuning.shuffling import shuffled_error
from knntune.tuning.testing import WINNER, predict_test_rows

# In nested folds each row also trains the others' models, so their errors vary together, and the
# variance is more than a binomial's. Set by benchmarks/coverage.py.
NESTED_INFLATION = 1.4
# Stretches of rows that resemble each other still do across their ends. Set by the same.
STRETCH_INFLATION = 1.4
_OUTRUN = (
    "The outer folds' studies did not all get as far as the winner's trial, so the error is that "
    "of a shorter search, and probably too high."
)


@dataclass(frozen=True)
class Assessment:
    """A study, and how its way of choosing a model does on new rows."""

    study: StudyResult  # the one that is logged, and whose winner ships
    method: str
    scoring: str
    test: Predictions
    test_error: float
    interval: tuple[float, float]  # 95%, of the error
    test_score: float  # by `scoring`
    baselines: dict[str, float]  # each rival's error on the same rows
    baseline_scores: dict[str, float]  # and its score
    dependence: Dependence  # how the rows were split
    shuffled_error: float | None  # and what shuffled folds would have claimed instead
    leaks: list[str]  # the columns that give the label away
    verdicts: tuple[str, ...]  # what the result means
    notes: tuple[str, ...]  # how it was measured

    @property
    def split(self) -> dict[str, Any]:
        return self.dependence.summary(self.shuffled_error)

    @property
    def caveats(self) -> tuple[str, ...]:
        """What belongs beside the score wherever it is shown."""
        return (self.split["reason"], *describe_leaks(self.leaks))


def assess(
    design: Design, dependence: Dependence, studies: list[StudyResult], budget: Budget
) -> Assessment:
    """Test the studies that ran on the design's tunings."""
    study, scoring = studies[0], studies[0].settings.scoring
    tested, rivals = predict_test_rows(design, studies, budget)
    winner = rivals.pop(WINNER)
    if scoring == "roc_auc" and MAJORITY in rivals:
        # Its shares differ a little from fold to fold, which would pass for a ranking of the rows.
        by_fold = rivals[MAJORITY].probabilities
        level = np.broadcast_to(by_fold.mean(axis=0), by_fold.shape)
        rivals[MAJORITY] = replace(rivals[MAJORITY], probabilities=level)
    clusters = find_clusters(design.source, tested)
    inflation = NESTED_INFLATION if design.method == "nested" else 1.0
    repeated = design.repeats_training()[tested]
    whole = trains_on_all(design.most_trained)
    sampled = [] if whole else [name for name in rivals if name in (LOGISTIC, FOREST)]
    if design.source.places is not None:
        inflation *= STRETCH_INFLATION
    outrun = any(each.cut_short and len(each.trials) <= study.best.number for each in studies)
    return Assessment(
        study=study,
        method=design.method,
        scoring=scoring,
        test=winner,
        test_error=winner.error,
        interval=error_interval(winner.wrong, clusters, inflation),
        test_score=score(scoring, winner.truth, winner.probabilities),
        baselines={name: rival.error for name, rival in rivals.items()},
        baseline_scores={
            name: score(scoring, rival.truth, rival.probabilities) for name, rival in rivals.items()
        },
        dependence=dependence,
        shuffled_error=shuffled_error(dependence, study, budget),
        leaks=find_leaks(design.dataset),
        verdicts=(
            *verdicts.compare(winner, rivals, scoring, clusters, inflation, repeated, sampled),
            *verdicts.overlap(winner),
        ),
        notes=(
            *study.notes(),
            *([_OUTRUN] if outrun else []),
            *notes.describe_test(design, tested),
            *notes.describe_repeats(design.dataset),
            *notes.describe_untested(winner),
            *notes.describe_baselines(design, MAJORITY in rivals),
        ),
    )
