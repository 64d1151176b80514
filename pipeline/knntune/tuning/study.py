"""Run a study.

Optuna proposes a geometry, one search of each fold gives its curves over k, and the best point on
them becomes the trial. So k and the vote cost no search, and no better point is ever passed over.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, product
from time import monotonic
from typing import Any, get_args

import numpy as np
import optuna
from numpy.typing import NDArray
from optuna.distributions import CategoricalDistribution, IntDistribution

from knntune.errors import UserError
from knntune.evaluation.curves import Curve, Evaluator, Split
from knntune.evaluation.scores import PER_CLASS
from knntune.evaluation.splits import make_folds
from knntune.model.candidate import Candidate, ClassWeight, Geometry, Weights
from knntune.neighbors.threads import count_threads
from knntune.tables.dataset import Dataset
from knntune.tuning.proposals import Proposer
from knntune.tuning.selection import Point, Selector
from knntune.tuning.settings import StudySettings

_LEAST_RANGE = 31  # Curves reach at least this k, as small tables often do best far above √N.


@dataclass(frozen=True, eq=False)
class Trial:
    number: int
    candidate: Candidate
    metrics: dict[str, float]  # At exactly the candidate's settings.
    ks: list[int]
    curves: dict[str, NDArray[np.float64]]
    fold_errors: NDArray[np.float64]  # (folds, ks)
    seconds: float

    @property
    def params(self) -> dict[str, Any]:
        return self.candidate.params


@dataclass(frozen=True, eq=False)
class StudyResult:
    trials: list[Trial]  # The first is the textbook setting.
    best: Trial
    study: optuna.Study
    fold_weights: NDArray[np.float64]  # (folds, used columns): the winner's column weights.


def run_study(
    dataset: Dataset,
    settings: StudySettings,
    on_trial: Callable[[Trial], None] | None = None,
    folds: Sequence[Split] | None = None,
) -> StudyResult:
    """Tune on all of `dataset`, by its own folds unless others are given."""
    search = _Search(dataset, settings, folds or make_folds(dataset, settings.folds, settings.seed))
    trials: list[Trial] = []
    start = monotonic()
    for point in islice(search.points(settings.trials), settings.trials):
        trials.append(search.record(point, monotonic() - start))
        if on_trial:
            on_trial(trials[-1])
        start = monotonic()
    best = trials[search.study.best_trial.number]
    embeddings = search.evaluator.embeddings(best.candidate)
    return StudyResult(trials, best, search.study, np.array([e.column_weights for e in embeddings]))


class _Search:
    def __init__(self, dataset: Dataset, settings: StudySettings, folds: Sequence[Split]) -> None:
        space, self._rows = settings.space, len(dataset)
        geometries = space.geometries(has_numbers=not dataset.schema.n_categories.all())
        _check_precomputed(dataset, geometries)
        usual = get_args(ClassWeight) if settings.scoring in PER_CLASS else ("none",)
        self._votes: dict[str, list[Any]] = {
            "weights": sorted(space.weights, key=get_args(Weights).index),
            "class_weight": sorted(space.class_weight or usual, key=get_args(ClassWeight).index),
        }
        self._deadline = monotonic() + (settings.time_limit or math.inf)

        smallest = min(len(train) for train, _ in folds)
        self._allowed = [k for k in space.k or range(1, smallest + 1, 2) if k <= smallest]
        if not self._allowed:
            raise UserError(
                f"Every k in the space is above the {smallest} rows of a fold. Lower k."
            )
        reach = math.inf if space.k else max(_LEAST_RANGE, math.sqrt(self._rows) + 2)
        self._ks = [k for k in self._allowed if k <= reach]

        votes, threads = list(product(*self._votes.values())), count_threads(settings.n_jobs)
        self.evaluator = Evaluator(dataset, folds, votes, settings.scoring, threads)
        self.study = _create_study(settings.seed)
        self._proposer = Proposer(geometries, self.study, dataset.values.shape)
        self._selector = Selector(settings, any(g.metric_learning != "none" for g in geometries))
        self._tried: list[Point] = []
        self._top_scoring: list[Point] = []

    def points(self, budget: int) -> Iterator[Point]:
        """The points to try, in order. Each must be recorded before the next is asked for."""
        cost = 0.0
        while not self._tried or monotonic() + cost < self._deadline:
            if len(self._tried) == budget - 1 and self._unclaimed():
                break
            start, geometry = monotonic(), self._proposer.propose()
            if geometry is None:
                break
            curves, first = self.evaluator.curves(geometry, self._ks), not self._tried
            cost = monotonic() - start
            if first:
                textbook = min(self._ks, key=lambda k: abs(k - math.sqrt(self._rows) / 2))
                yield self._selector.point(curves[0], self._ks.index(textbook))
            point = self._best_point(geometry, curves)
            if not first or self._leads(point):
                yield point
        if unclaimed := self._unclaimed():
            yield unclaimed

    def _best_point(self, geometry: Geometry, curves: list[Curve]) -> Point:
        """Double the range of k for as long as the winner would sit at its top."""
        point = self._selector.best(curves)
        while point.candidate.k == self._ks[-1] < self._allowed[-1] and self._leads(point):
            self._ks = self._allowed[: 2 * len(self._ks)]
            curves = self.evaluator.curves(geometry, self._ks)
            point = self._selector.best(curves)
        self._top_scoring.append(self._selector.top_scoring(curves))
        return point

    def _leads(self, point: Point) -> bool:
        return all(point.value > tried.value for tried in self._tried)

    def _unclaimed(self) -> Point | None:
        """The point with the best bare score, if the robust choice has passed it over."""
        top = max(self._top_scoring, key=lambda point: point.score, default=None)
        return top if top and all(top.score > tried.score for tried in self._tried) else None

    def record(self, point: Point, seconds: float) -> Trial:
        """Make the point a trial, in Optuna and as our own record."""
        distributions = self._proposer.distributions | {
            "k": IntDistribution(self._ks[0], self._ks[-1], step=2),
            **{name: CategoricalDistribution(choices) for name, choices in self._votes.items()},
        }
        self.study.enqueue_trial(point.candidate.params, user_attrs=point.metrics)
        trial = self.study.ask(distributions)
        self.study.tell(trial, point.value)
        self._tried.append(point)
        curve = point.curve
        return Trial(
            trial.number,
            point.candidate,
            point.metrics,
            curve.ks,
            curve.scores,
            curve.fold_errors,
            seconds,
        )


def _create_study(seed: int) -> optuna.Study:
    sampler = optuna.samplers.TPESampler(n_startup_trials=0, seed=seed, constant_liar=False)
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)  # It would announce each new study.
    try:
        return optuna.create_study(direction="maximize", sampler=sampler)
    finally:
        optuna.logging.set_verbosity(verbosity)


def _check_precomputed(dataset: Dataset, geometries: list[Geometry]) -> None:
    if any(geometry.metric == "precomputed" for geometry in geometries):
        if len(geometries) > 1:
            raise UserError("Precomputed distances go with no other metric. Give it alone.")
        if dataset.schema.n_categories.any() or dataset.values.shape[1] < dataset.rows.max():
            raise UserError("Precomputed distances must be square: a number for each pair of rows.")
