"""Predict the test rows with each study's winner and its rivals, for as long as time allows."""

import math
from collections.abc import Iterable
from typing import NamedTuple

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

WINNER = "tuned k-NN"
# Rows are predicted in random order: the first whatever the time, and the rest so many at once.
_FIRST_ROWS, _BLOCK_ROWS = 1000, 4000
# Of a split's time: the most for refitting one model, and the most kept back for the baselines.
_REFIT_SHARE, _BASELINE_SHARE = 0.3, 0.8
_IMPORT_SECONDS = 1.0  # Of scikit-learn.


class _Answers(NamedTuple):
    tested: Rows
    by_model: dict[str, Floats]


def predict_test_rows(
    design: Design, studies: list[StudyResult], budget: Budget
) -> tuple[Rows, dict[str, Predictions]]:
    """The positions that were tested, ascending, and the answers of each model that finished."""
    splits, parts = design.splits, []
    for number, study in enumerate(studies[-len(splits) :]):
        offered = splits[number][1]
        order = np.random.default_rng(study.settings.seed).permutation(offered)
        wanted = order[: math.ceil(len(offered) * design.to_test / design.set_aside)]
        parts.append(_answer(design, study, wanted, budget, 1 / (len(splits) - number)))
    tested = np.concatenate([part.tested for part in parts])
    finished = [name for name in parts[0].by_model if all(name in p.by_model for p in parts)]
    return np.sort(tested), {
        name: _pool(design.source, tested, (part.by_model[name] for part in parts))
        for name in finished
    }


def _answer(
    design: Design, study: StudyResult, wanted: Rows, budget: Budget, share: float
) -> _Answers:
    """Within this share of the spare time. The test rows' labels never come here."""
    tuning, settings = design.dataset.take(study.rows), study.settings
    answers = _by_neighbours(design, study, tuning, wanted, budget, share)
    if design.baselines:
        with budget.share(share):
            answers.by_model.update(
                baseline_probabilities(
                    tuning,
                    design.source.values[answers.tested],
                    balanced=settings.scoring in PER_CLASS,
                    seed=settings.seed,
                    n_jobs=settings.n_jobs,
                )
            )
    return answers


def _by_neighbours(
    design: Design, study: StudyResult, tuning: Dataset, wanted: Rows, budget: Budget, share: float
) -> _Answers:
    trials = {WINNER: study.best, TEXTBOOK: study.trials[0]}
    models = [study.model(t, tuning, budget, share * _REFIT_SHARE) for t in trials.values()]

    def predict(rows: Rows) -> list[Floats]:
        return [model.probabilities(design.source.values[rows]) for model in models]

    blocks = [predict(wanted[:_FIRST_ROWS])]
    for_baselines = design.baselines * (_IMPORT_SECONDS + baseline_seconds(*tuning.values.shape))
    kept = min(_BASELINE_SHARE, for_baselines / max(share * budget.spare(), 1e-9))
    with budget.share(share * (1 - kept)):
        for start in range(_FIRST_ROWS, len(wanted), _BLOCK_ROWS):
            blocks.append(predict(wanted[start : start + _BLOCK_ROWS]))
    by_model = dict(zip(trials, map(np.concatenate, zip(*blocks, strict=True)), strict=True))
    return _Answers(wanted[: len(by_model[WINNER])], by_model)


def _pool(source: Dataset, tested: Rows, parts: Iterable[Floats]) -> Predictions:
    """One model's answers from all splits, in the file's order."""
    order = tested.argsort()
    probabilities = np.concatenate(list(parts))[order]
    only_in_test = len(source.classes) - probabilities.shape[1]
    return Predictions(
        source.classes,
        source.rows[tested[order]],
        source.labels[tested[order]],
        np.pad(probabilities, ((0, 0), (0, only_in_test))),
    )
