"""A study that has ended, and the models that come of it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import optuna
from numpy.typing import NDArray

from knntune.datasets.dataset import Dataset
from knntune.errors import UserError
from knntune.evaluation.blending import blended, held_out, out_of_fold, score_blend
from knntune.evaluation.curves import Evaluator
from knntune.evaluation.sampling import Fold
from knntune.evaluation.splits import Rows, make_folds
from knntune.learners.embedding import Embedding
from knntune.learners.lineage import MOST_LEARNED, MOST_SCALED
from knntune.learners.stack import Stack
from knntune.model.candidate import Candidate, Geometry, describe_blend
from knntune.model.fitted import Member, Model, Origin, average_folds, embedder
from knntune.tasks.task import Floats, Predictions, Task
from knntune.threads import count_threads
from knntune.tuning.budget import FINAL_REFIT, Budget, usual_sample
from knntune.tuning.study_settings import StudySettings
from knntune.tuning.trials import Trial

RUSHED = "No time was left to learn the metric again after tuning, so a fold's was used."


@dataclass(frozen=True, eq=False)
class Blend:
    """Trials whose votes, in these shares, beat the winner's on the folds."""

    members: list[tuple[Trial, float]]  # The winner comes first.
    metrics: dict[str, float]
    averages: list[Floats]  # For each fold's scored rows.


@dataclass(frozen=True, eq=False)
class Refit:
    """All that is fitted for a model. Unlike the model, it takes little memory."""

    members: list[tuple[Candidate, Embedding | Stack, float]]
    rows: Rows
    task: Task
    is_rushed: bool


@dataclass(frozen=True, eq=False)
class StudyResult:
    dataset: Dataset
    rows: Rows  # Those that the study saw.
    settings: StudySettings
    study: optuna.Study
    trials: list[Trial]  # The first is the textbook setting.
    best: Trial
    blend: Blend | None  # It ships in place of the winner.
    averages: list[Floats] | None  # Of what ships, for each fold's scored rows, if at hand.
    had_time_to_blend: bool
    cut_short: bool  # By the time limit, or a stop.
    folds: list[Fold]
    offered: int  # Validation rows, of which the folds may have scored a sample.
    learned: int | None  # The rows that each fold learned a metric from, if that was a sample.
    fold_embeddings: dict[Geometry, list[Embedding]]  # Of each trial that led its learned metric.

    @property
    def members(self) -> list[tuple[Trial, float]]:
        """Of the model that ships, with their shares."""
        return self.blend.members if self.blend else [(self.best, 1.0)]

    @property
    def complete(self) -> list[Trial]:
        """The trials that were scored on all folds, so that they can be compared."""
        return [trial for trial in self.trials if not trial.pruned]

    def describe(self) -> str:
        return describe_blend([(trial.candidate, share) for trial, share in self.members])

    @property
    def fold_weights(self) -> NDArray[np.float64]:
        """(folds, used columns): the column weights of what ships."""
        weights = np.sum(
            [[share * e.column_weights for e in self._in_folds(t)] for t, share in self.members], 0
        )
        return weights / weights.max(axis=1, keepdims=True)

    def final_refit(self, budget: Budget) -> Refit:
        """What ships, on all rows."""
        return self.refit(np.arange(len(self.dataset)), budget, FINAL_REFIT)

    def refit(self, rows: Rows, budget: Budget, share: float, only: Trial | None = None) -> Refit:
        """What ships, or `only` one trial, on the study's rows or on all."""
        chosen, start = [(only, 1.0)] if only else self.members, budget.now()
        embed = embedder(training := self.dataset.take(rows))

        def fit(trial: Trial) -> Embedding | Stack | None:
            if self.learned and trial.candidate.metric_learning != "none":
                return self._in_folds(trial)[-1]  # More rows would teach it no more.
            stack = average_folds(training, trial.candidate, lambda: self._in_folds(trial))
            return stack or budget.within(share, lambda: embed(trial.candidate), start)

        fits = [fit(trial) for trial, _ in chosen]
        members = [
            (trial.candidate, fitted or self._in_folds(trial)[-1], part)
            for (trial, part), fitted in zip(chosen, fits, strict=True)
        ]
        return Refit(members, rows, self._with_rule(only) if only else self.task, None in fits)

    @cached_property
    def task(self) -> Task:
        """Of what ships: calibrated, and with its decision rule."""
        aim = self.settings.aim(self.best.candidate)
        return self.dataset.task.calibrated(self._held_out(self.best, self.averages), aim)

    def _with_rule(self, trial: Trial) -> Task:
        """A rival's votes stay as they are, but it decides as fairly as the winner."""
        task, aim = self.dataset.task, self.settings.aim(trial.candidate)
        return task.with_rule(self._held_out(trial), aim) if task.has_rule(aim) else task

    def _held_out(self, trial: Trial, averages: list[Floats] | None = None) -> Predictions:
        on, embeddings = (self.dataset, self.folds), self._in_folds(trial)
        return held_out(
            *on, averages or out_of_fold(*on, embeddings, trial.candidate, self._threads)
        )

    def model(self, refit: Refit) -> Model:
        training = self.dataset.take(refit.rows)
        members = (Member.of(training, c, e, self._threads, share) for c, e, share in refit.members)
        origin = Origin.of(training, self.settings.for_refit())
        return Model(training.schema, refit.task, tuple(members), origin, self.settings.n_jobs)

    def _in_folds(self, trial: Trial) -> list[Embedding]:
        return self.fold_embeddings[trial.candidate.geometry]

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
        if not self.had_time_to_blend:
            yield "No time was left to blend trials, so the model is the best one alone."
        if len(self.dataset) > MOST_SCALED:
            yield f"Scalers were fitted on a sample of at most {MOST_SCALED:,} rows."
        if self.learned and self.best.candidate.metric_learning != "none":
            yield f"The metric was learned on a sample of {self.learned:,} rows."


def fit_members(
    dataset: Dataset, rows: Rows, members: list[tuple[Candidate, float]], settings: StudySettings
) -> tuple[Model, dict[str, float]]:
    """What a study of `rows` would make of these settings, and its scores on the folds."""
    threads, settings = count_threads(settings.n_jobs), settings.for_task(dataset.task)
    own = make_folds(dataset.take(rows), settings.folds, settings.seed)
    splits = [(rows[train], rows[valid]) for train, valid in own]
    if (k := max(each.k for each, _ in members)) > (fewest := min(len(t) for t, _ in splits)):
        raise UserError(
            f"The model's k is {k}, and a fold of this table has only {fewest:,} rows. Give more "
            "rows, or tune anew."
        )
    learns = any(each.metric_learning != "none" for each, _ in members)
    sample = usual_sample(sum(len(valid) for _, valid in own), settings, learns)
    evaluator = Evaluator(dataset, splits, [], dataset.task.default_score, threads, sample)
    on, relearns = (dataset, evaluator.folds), len(splits[-1][0]) < MOST_LEARNED

    embed = embedder(dataset)

    def fit(candidate: Candidate, share: float) -> Member:
        in_folds = partial(evaluator.embeddings, candidate)
        stack = average_folds(dataset, candidate, in_folds) if relearns else None
        return Member.of(dataset, candidate, stack or embed(candidate), threads, share)

    fitted, aim = tuple(fit(*member) for member in members), settings.aim(members[0][0])
    each = [out_of_fold(*on, evaluator.embeddings(c), c, threads) for c, _ in members]
    averages = blended(each, [share for _, share in members])
    task = dataset.task.calibrated(held_out(*on, averages), aim)
    model = Model(
        dataset.schema, task, fitted, Origin.of(dataset, settings.for_refit()), settings.n_jobs
    )
    return model, score_blend(*on, averages, settings.scorecard, aim)
