"""A study that has ended, and the models that come of it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import optuna
from numpy.typing import NDArray

from knntune.datasets.dataset import Dataset
from knntune.evaluation.calibration import calibrate
from knntune.evaluation.sampling import Fold
from knntune.evaluation.splits import Rows
from knntune.learners.embedding import Embedding
from knntune.learners.lineage import MOST_SCALED
from knntune.model.candidate import Candidate, Geometry
from knntune.model.fitted import Member, Model, fit_embedding
from knntune.tasks.task import Task
from knntune.threads import count_threads
from knntune.tuning.budget import FINAL_REFIT, Budget
from knntune.tuning.study_settings import StudySettings
from knntune.tuning.trials import Trial

RUSHED = "No time was left to learn the metric again after tuning, so a fold's was used."


@dataclass(frozen=True, eq=False)
class Refit:
    """All that is fitted for a trial's model. Unlike the model, it takes little memory."""

    candidate: Candidate
    rows: Rows
    embedding: Embedding
    task: Task  # Calibrated.
    is_rushed: bool


@dataclass(frozen=True, eq=False)
class StudyResult:
    dataset: Dataset
    rows: Rows  # Those that the study saw.
    settings: StudySettings
    study: optuna.Study
    trials: list[Trial]  # The first is the textbook setting.
    best: Trial
    cut_short: bool  # By the time limit, or a stop.
    folds: list[Fold]
    offered: int  # Validation rows, of which the folds may have scored a sample.
    learned: int | None  # The rows that each fold learned a metric from, if that was a sample.
    fold_embeddings: dict[Geometry, list[Embedding]]  # Of each trial that took the lead.

    @property
    def fold_weights(self) -> NDArray[np.float64]:
        """(folds, used columns): the winner's column weights."""
        embeddings = self.fold_embeddings[self.best.candidate.geometry]
        return np.array([embedding.column_weights for embedding in embeddings])

    def final_refit(self, budget: Budget) -> Refit:
        """The winner, on all rows."""
        return self.refit(self.best, np.arange(len(self.dataset)), budget, FINAL_REFIT)

    def refit(self, trial: Trial, rows: Rows, budget: Budget, share: float) -> Refit:
        """On the study's rows or on all. Where a refit has no gain or no time, a fold's serves."""
        candidate, in_folds = trial.candidate, self.fold_embeddings[trial.candidate.geometry]
        task = calibrate(self.dataset, self.folds, in_folds.__getitem__, candidate, self._threads)
        if self.learned and candidate.metric_learning != "none":
            return Refit(candidate, rows, in_folds[-1], task, is_rushed=False)
        embedding = budget.within(share, lambda: fit_embedding(self.dataset.take(rows), candidate))
        return Refit(candidate, rows, embedding or in_folds[-1], task, embedding is None)

    def model(self, refit: Refit) -> Model:
        training = self.dataset.take(refit.rows)
        member = Member.of(training, refit.candidate, refit.embedding, self._threads)
        return Model(training.schema, refit.task, (member,), self.settings.n_jobs)

    @property
    def _threads(self) -> int:
        return count_threads(self.settings.n_jobs)

    def notes(self) -> Iterator[str]:
        """What was sampled or cut short."""
        if self.cut_short:
            limit = self.settings.time_limit
            under = f", under a time limit of {limit:g} seconds" if limit else ""
            yield f"The study was cut short after {len(self.trials)} trial(s){under}."
        if (scored := sum(len(fold.scored) for fold in self.folds)) < self.offered:
            yield (
                f"Every trial scored the same sample of {scored:,} of the {self.offered:,} "
                f"validation rows, in {len(self.folds)} folds, against all of each "
                "fold's training rows."
            )
        if len(self.dataset) > MOST_SCALED:
            yield f"Scalers were fitted on a sample of at most {MOST_SCALED:,} rows."
        if self.learned and self.best.candidate.metric_learning != "none":
            yield f"The metric was learned on a sample of {self.learned:,} rows."
