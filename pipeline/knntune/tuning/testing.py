"""Predict the test rows with each study's winner and its rivals, for as long as time allows."""

import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from knntune.evaluation.baselines import TEXTBOOK, baseline_probabilities, baseline_seconds
from knntune.evaluation.design import Design
from knntune.evaluation.predictions import Predictions
from knntune.evaluation.scores import PER_CLASS
from knntune.evaluation.splits import Rows
from knntune.tables.dataset import Dataset
from knntune.tuning.budget import Budget
from knntune.tuning.result import StudyResult

Floats = NDArray[np.float64]
Answers = dict[str, Floats]  # Each model's probabilities for some test rows.

WINNER = "tuned k-NN"
# Rows are predicted in random order: the first whatever the time, and the rest so many at once.
_FIRST_ROWS, _BLOCK_ROWS = 1000, 2000
_REFIT_SHARE = 0.3  # Of a split's time, for each model.
_BASELINE_SHARE = 0.2  # Of a time limit. If the baselines would need more, they are left out.
# To compare the models on a test row and write it out, for each class; ROC AUC ranks it too.
_CELL_SECONDS, _RANKING_SECONDS = 1.5e-6, 1.1e-5


def predict_test_rows(
    design: Design, studies: list[StudyResult], budget: Budget
) -> tuple[Rows, dict[str, Predictions]]:
    """The positions that were tested, ascending, and the answers of each model that finished."""
    studies, promised = studies[-len(design.splits) :], seconds_for_baselines(design, budget)
    with_baselines = 0 < promised < budget.spare()
    tested: list[Rows] = []
    parts: list[Answers] = []
    budget.kept += promised * with_baselines
    for study, (_, offered) in zip(studies, design.splits, strict=True):
        order = np.random.default_rng(study.settings.seed).permutation(offered)
        wanted = order[: math.ceil(len(offered) * design.to_test / design.set_aside)]
        share = 1 / (len(studies) - len(parts))
        parts.append(_by_neighbours(design.source, wanted, study, budget, share))
        tested.append(wanted[: len(parts[-1][WINNER])])
    if with_baselines:
        budget.kept -= promised
        with budget.share(1):
            parts = [
                part | _by_baselines(design.source.values[rows], study)
                for part, rows, study in zip(parts, tested, studies, strict=True)
            ]
    rows = np.concatenate(tested)
    pooled = {name: _pool(design.source, rows, (part[name] for part in parts)) for name in parts[0]}
    return np.sort(rows), pooled


def seconds_for_baselines(design: Design, budget: Budget) -> float:
    """0 if they are not wanted, or would take too much of the time."""
    dataset, sizes = design.dataset, [len(training) for training, _ in design.splits]
    seconds = baseline_seconds(sizes, dataset.values.shape[1], len(dataset.classes))
    return seconds * (design.baselines and seconds <= _BASELINE_SHARE * (budget.limit or math.inf))


def _by_neighbours(
    source: Dataset, wanted: Rows, study: StudyResult, budget: Budget, share: float
) -> Answers:
    """For as many of `wanted` as this share of the time allows. Their labels are never read."""
    trials = {WINNER: study.best, TEXTBOOK: study.trials[0]}
    models = [study.model(t, study.rows, budget, share * _REFIT_SHARE) for t in trials.values()]
    row_seconds = _CELL_SECONDS + _RANKING_SECONDS * (study.settings.scoring == "roc_auc")
    row_seconds *= len(source.classes)

    def predict(rows: Rows) -> list[Floats]:
        budget.kept += len(rows) * row_seconds
        return [model.probabilities(source.values[rows]) for model in models]

    blocks = [predict(wanted[:_FIRST_ROWS])]
    with budget.share(share):
        for start in range(_FIRST_ROWS, len(wanted), _BLOCK_ROWS):
            blocks.append(predict(wanted[start : start + _BLOCK_ROWS]))
    return dict(zip(trials, map(np.concatenate, zip(*blocks, strict=True)), strict=True))


def _by_baselines(queries: Floats, study: StudyResult) -> Answers:
    settings = study.settings
    return baseline_probabilities(
        study.dataset.take(study.rows),
        queries,
        balanced=settings.scoring in PER_CLASS,
        seed=settings.seed,
        n_jobs=settings.n_jobs,
    )


def _pool(source: Dataset, tested: Rows, parts: Iterable[Floats]) -> Predictions:
    """One model's answers from all splits, in the file's order."""
    order = tested.argsort()
    probabilities = np.concatenate(list(parts))[order]
    only_in_test = len(source.classes) - probabilities.shape[1]
    return Predictions(
        np.array(source.class_names, object),
        source.rows[tested[order]],
        source.labels[tested[order]],
        np.pad(probabilities, ((0, 0), (0, only_in_test))),
    )
