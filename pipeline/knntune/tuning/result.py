"""A study that has ended, and the models that come of it."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import optuna
from numpy.typing import NDArray

from knntune.evaluation.splits import Rows
from knntune.model.candidate import Geometry
from knntune.model.embedding import Embedding
from knntune.model.fitted import Model, fit_embedding, make_model
from knntune.model.learning import MOST_SCALED
from knntune.tables.dataset import Dataset
from knntune.tuning.budget import Budget
from knntune.tuning.study_settings import StudySettings
from knntune.tuning.trials import Trial

_REFIT_SHARE = 0.5  # Of the spare time, for the model that ships. Its test needs the rest.


@dataclass(frozen=True, eq=False)
class StudyResult:
    dataset: Dataset
    rows: Rows  # Those that the study saw.
    settings: StudySettings
    study: optuna.Study
    trials: list[Trial]  # The first is the textbook setting.
    best: Trial
    cut_short: bool  # By the time limit, or a stop.
    scored: int  # The validation rows that each trial scored,
    offered: int  # of so many.
    learned: int | None  # The rows that each fold learned a metric from, if that was a sample.
    fold_embeddings: dict[Geometry, list[Embedding]]  # Of each trial that took the lead.
    # By geometry and number of rows. None where there was no time to refit.
    _refits: dict[tuple[Geometry, int], Embedding | None] = field(default_factory=dict)

    @property
    def fold_weights(self) -> NDArray[np.float64]:
        """(folds, used columns): the winner's column weights."""
        embeddings = self.fold_embeddings[self.best.candidate.geometry]
        return np.array([embedding.column_weights for embedding in embeddings])

    def final_model(self, budget: Budget) -> Model:
        """The winner, on all rows."""
        return self.model(self.best, np.arange(len(self.dataset)), budget, _REFIT_SHARE)

    def model(self, trial: Trial, rows: Rows, budget: Budget, share: float) -> Model:
        """On the study's rows or on all. Where a refit has no gain or no time, a fold's serves."""
        geometry, training = trial.candidate.geometry, self.dataset.take(rows)
        key, gains = (geometry, len(rows)), not self.learned or geometry.metric_learning == "none"
        if gains and key not in self._refits:
            self._refits[key] = None
            with budget.share(share):
                self._refits[key] = fit_embedding(training, geometry)
        embedding = self._refits.get(key) or self.fold_embeddings[geometry][-1]
        return make_model(training, trial.candidate, embedding, self.settings.n_jobs)

    def notes(self) -> Iterator[str]:
        """What was sampled or cut short."""
        if self.cut_short:
            limit = self.settings.time_limit
            under = f", under a time limit of {limit:g} seconds" if limit else ""
            yield f"The study was cut short after {len(self.trials)} trial(s){under}."
        if self.scored < self.offered:
            yield (
                f"Every trial scored the same sample of {self.scored:,} of the {self.offered:,} "
                f"validation rows, in {len(self.best.fold_errors)} folds, against all of each "
                "fold's training rows."
            )
        if len(self.dataset) > MOST_SCALED:
            yield f"Scalers were fitted on a sample of at most {MOST_SCALED:,} rows."
        if self.learned and self.best.candidate.metric_learning != "none":
            yield f"The metric was learned on a sample of {self.learned:,} rows."
        if None in self._refits.values():
            yield "No time was left to learn the metric again after tuning, so a fold's was used."
