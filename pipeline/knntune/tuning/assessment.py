"""Run the study so that its winner's error is measured on rows that influenced nothing."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from time import monotonic
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from knntune.evaluation import notes, verdicts
from knntune.evaluation.baselines import MAJORITY, TEXTBOOK, baseline_probabilities
from knntune.evaluation.intervals import error_interval, find_clusters
from knntune.evaluation.predictions import Predictions
from knntune.evaluation.scores import PER_CLASS, score
from knntune.evaluation.settings import AssessmentSettings
from knntune.evaluation.splits import Split, make_folds, make_holdout
from knntune.model.fitted import fit_model
from knntune.tables.dataset import Dataset
from knntune.tuning.settings import StudySettings
from knntune.tuning.study import StudyResult, Trial, run_study

Method = Literal["holdout", "nested", "test file"]
Answers = dict[str, NDArray[np.float64]]  # each model's probabilities for some test rows

WINNER = "tuned k-NN"
# A holdout from this few rows or groups says too little, so nested folds test them all.
SMALL_ROWS = 1000
FEW_GROUPS = 25
# In nested folds each row also trains the others' models, so their errors vary together, and the
# variance is more than a binomial's. Set by benchmarks/coverage.py.
NESTED_INFLATION = 1.4
# A study that finds its share of the time spent still runs its first trial.
MIN_SECONDS = 1e-3


@dataclass(frozen=True)
class Assessment:
    """A study, and how its way of choosing a model does on new rows."""

    study: StudyResult  # the one that is logged, and whose winner ships
    tuning_rows: int  # how many rows that study saw
    method: Method
    scoring: str
    test: Predictions
    test_error: float
    interval: tuple[float, float]  # 95%, of the error
    test_score: float  # by `scoring`
    baselines: dict[str, float]  # each rival's error on the same rows
    baseline_scores: dict[str, float]  # and its score
    verdicts: tuple[str, ...]  # what the result means
    notes: tuple[str, ...]  # how it was measured


def assess(
    dataset: Dataset,
    study_settings: StudySettings,
    settings: AssessmentSettings,
    test: Dataset | None = None,
    on_trial: Callable[[Trial], None] | None = None,
    on_stage: Callable[[str], None] | None = None,
) -> Assessment:
    """Tune, and test on `test` or else on rows of `dataset` that the tuning does not see.

    `on_trial` hears of the trials of the returned study only, and `on_stage` of each step.
    """
    announce = on_stage or (lambda _: None)
    method, splits = _plan(dataset, test, settings, study_settings.seed)
    source = dataset if test is None else test
    nested = method == "nested"
    shares = _share_time(study_settings, len(splits) + nested)

    answers = []
    for number, (training, testing) in enumerate(splits, 1):
        announce(f"Testing on outer fold {number} of {len(splits)}" if nested else "Tuning")
        tuning = dataset.take(training)
        study = run_study(tuning, next(shares), None if nested else on_trial)
        if not nested:
            announce("Scoring the winner and the baselines")
        answers.append(_answer(tuning, source.values[testing], study, study_settings, settings))
    if nested:
        announce("Tuning on all rows")
        study = run_study(dataset, next(shares), on_trial)

    tested = np.concatenate([testing for _, testing in splits])
    rivals = {name: _pool(source, tested, [part[name] for part in answers]) for name in answers[0]}
    winner = rivals.pop(WINNER)
    if study_settings.scoring == "roc_auc" and MAJORITY in rivals:
        # Its shares differ a little from fold to fold, which would pass for a ranking of the rows.
        by_fold = rivals[MAJORITY].probabilities
        level = np.broadcast_to(by_fold.mean(axis=0), by_fold.shape)
        rivals[MAJORITY] = replace(rivals[MAJORITY], probabilities=level)
    clusters = find_clusters(source, np.sort(tested))
    inflation = NESTED_INFLATION if nested else 1.0
    scoring = study_settings.scoring
    return Assessment(
        study=study,
        tuning_rows=len(dataset if nested else tuning),
        method=method,
        scoring=scoring,
        test=winner,
        test_error=winner.error,
        interval=error_interval(winner.wrong, clusters, inflation),
        test_score=score(scoring, winner.truth, winner.probabilities),
        baselines={name: rival.error for name, rival in rivals.items()},
        baseline_scores={
            name: score(scoring, rival.truth, rival.probabilities) for name, rival in rivals.items()
        },
        verdicts=(
            *verdicts.compare(winner, rivals, scoring, clusters, inflation),
            *verdicts.overlap(winner),
        ),
        notes=(
            *(
                notes.describe_splits(dataset, splits, nested)
                if test is None
                else notes.describe_test_file(dataset, test)
            ),
            *notes.describe_repeats(dataset),
            *notes.describe_untested(winner),
            *(notes.describe_baselines(len(tuning)) if settings.baselines else ()),
        ),
    )


def _plan(
    dataset: Dataset, test: Dataset | None, settings: AssessmentSettings, seed: int
) -> tuple[Method, list[Split]]:
    if test is not None:
        return "test file", [(np.arange(len(dataset)), np.arange(len(test)))]
    few_groups = dataset.groups is not None and len(np.unique(dataset.groups)) < FEW_GROUPS
    small = len(dataset) <= SMALL_ROWS or few_groups
    if settings.method == "nested" or (settings.method == "auto" and small):
        return "nested", make_folds(dataset, settings.outer_folds, seed)
    return "holdout", [make_holdout(dataset, settings.test_fraction, seed)]


def _share_time(settings: StudySettings, n_studies: int) -> Iterator[StudySettings]:
    """Settings for each study in turn, with an equal share of the time that is left."""
    start = monotonic()
    for to_run in range(n_studies, 0, -1):
        if settings.time_limit is None:
            yield settings
        else:
            left = settings.time_limit - (monotonic() - start)
            yield settings.model_copy(update={"time_limit": max(left / to_run, MIN_SECONDS)})


def _answer(
    tuning: Dataset,
    queries: NDArray[np.float64],
    study: StudyResult,
    study_settings: StudySettings,
    settings: AssessmentSettings,
) -> Answers:
    """Predict with the study's winner and its rivals. The queries' labels never come here."""
    answers = {
        name: fit_model(tuning, trial.candidate, study_settings.n_jobs).probabilities(queries)
        for name, trial in ((WINNER, study.best), (TEXTBOOK, study.trials[0]))
    }
    if settings.baselines:
        answers |= baseline_probabilities(
            tuning,
            queries,
            balanced=study_settings.scoring in PER_CLASS,
            seed=study_settings.seed,
            n_jobs=study_settings.n_jobs,
        )
    return answers


def _pool(
    source: Dataset, tested: NDArray[np.intp], parts: list[NDArray[np.float64]]
) -> Predictions:
    """One model's answers from all splits, in the file's order."""
    order = tested.argsort()
    probabilities = np.concatenate(parts)[order]
    only_in_test = len(source.classes) - probabilities.shape[1]
    return Predictions(
        source.classes,
        source.rows[tested[order]],
        source.labels[tested[order]],
        np.pad(probabilities, ((0, 0), (0, only_in_test))),
    )
