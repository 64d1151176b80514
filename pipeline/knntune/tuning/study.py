"""One study, a trial at a time.

Optuna proposes a geometry, one search of each fold gives its curves over k, and the best point on
them becomes the trial. So k and the vote cost no search, and no better point is ever passed over.

What comes next follows from the stored trials alone, so a resumed study is the study that would
have been.
"""

from collections.abc import Callable, Sequence
from functools import partial
from time import monotonic, time

from optuna.distributions import CategoricalDistribution, IntDistribution

from knntune.datasets.dataset import Dataset
from knntune.evaluation.curves import Curve, Evaluator
from knntune.evaluation.sampling import Sample
from knntune.evaluation.splits import Rows, Split
from knntune.halting import attempt
from knntune.learners.embedding import Embedding
from knntune.model.candidate import Geometry
from knntune.threads import count_threads
from knntune.tuning.budget import choose_sample
from knntune.tuning.cluster import Scorer
from knntune.tuning.journal import Journal
from knntune.tuning.proposals import Proposer
from knntune.tuning.result import StudyResult
from knntune.tuning.selection import Selector
from knntune.tuning.space import make_scope
from knntune.tuning.study_settings import StudySettings
from knntune.tuning.trials import Point, Trial, from_optuna, to_optuna

_SAMPLE = "sample"  # Among the study's attributes: a new time limit must not change it.


class Study:
    def __init__(
        self,
        dataset: Dataset,
        rows: Rows,
        settings: StudySettings,
        journal: Journal,
        number: int,
        n_studies: int,
        folds: Sequence[Split],
        keep_all_folds: bool,
    ) -> None:
        """Tune on `rows`, by these folds of them, from where the journal stands."""
        store, self._resumable = journal.study(number), journal.outlasts_run
        # Once a search has been cut short, and so kept from the journal.
        self.is_provisional = False
        self._dataset, self._rows, self._settings, self._store = dataset, rows, settings, store
        score, smallest = settings.scorecard.chosen, min(len(train) for train, _ in folds)
        self.scope = scope = make_scope(dataset, settings.space, score, len(rows), smallest)
        if _SAMPLE not in store.user_attrs:
            chosen = choose_sample(dataset, settings, scope, smallest, n_studies)
            store.set_user_attr(_SAMPLE, chosen)
        self._sample = sample = Sample(*store.user_attrs[_SAMPLE])
        threads = count_threads(settings.n_jobs)
        self.evaluator = Evaluator(
            dataset, folds, scope.votes, score.name, threads, sample, keep_all_folds
        )
        self._offered = sum(len(valid) for _, valid in folds)
        self.scored = [len(fold.scored) for fold in self.evaluator.folds]
        # A fold with a full sample to learn from has a metric as good as any refit's.
        self.relearns = len(folds[-1][0]) < sample.learned

        shape = len(rows), dataset.values.shape[1]
        self._proposer = Proposer(
            scope.geometries, partial(journal.study, number), shape, settings.seed
        )
        self._selector = Selector(settings, scope.learns)
        self.trials = [from_optuna(stored) for stored in store.get_trials(deepcopy=False)]
        self._scorer: Scorer = self.evaluator
        self._upcoming: list[Geometry] = []
        self._embeddings: dict[Geometry, list[Embedding]] = {}

    @property
    def best(self) -> Trial:
        return max(self.trials, key=lambda trial: trial.value)

    @property
    def done(self) -> bool:
        return len(self.trials) >= self._settings.trials or not (self._upcoming or self._spare())

    @property
    def has_winner(self) -> bool:
        """Whether it has a trial, and no better point that would cost nothing to add."""
        return bool(self.trials) and (self.done or not self._leading_spare())

    def begin(self, scorer: Scorer) -> None:
        self._scorer = scorer
        self._look_ahead()
        for trial in (self.trials[0], self.best) if self.trials else ():
            self._keep_embeddings(trial.candidate.geometry)

    def advance(self, is_late: Callable[[], bool]) -> None:
        """Add a trial, unless time runs out. The first is added all the same."""
        start, spare = monotonic(), self._spare()
        points = (
            [spare]
            if spare
            else attempt(
                lambda: self._search(self._upcoming[0], is_late),
                lambda: bool(self.trials) and is_late(),
            )
        )
        if points:
            self._record(points[0], tuple(points[1:]), monotonic() - start)
        if points and not self.is_provisional:
            self._look_ahead()

    def result(self) -> StudyResult:
        self._scorer.expect([], [])
        return StudyResult(
            dataset=self._dataset,
            rows=self._rows,
            settings=self._settings,
            study=self._store,
            trials=self.trials,
            best=self.best,
            cut_short=self.is_provisional or not self.done,
            folds=self.evaluator.folds,
            offered=self._offered,
            learned=None if self.relearns else self._sample.learned,
            fold_embeddings=self._embeddings,
        )

    def _search(self, geometry: Geometry, is_late: Callable[[], bool]) -> list[Point]:
        """The trial's point, and then the spares."""
        curves, textbook = self._scorer.curves(geometry, self._ks()), []
        if not self.trials:
            textbook = [self._selector.point(curves[0], curves[0].ks.index(self.scope.textbook_k))]
        if self._leads(self._selector.best(curves)):
            self._keep_embeddings(geometry)
        while self._wins_at_the_top(curves, textbook):
            ks = self.scope.allowed[: 2 * len(curves[0].ks)]
            if not (longer := attempt(partial(self._scorer.curves, geometry, ks), is_late)):
                break
            curves = longer
        self.is_provisional = self._wins_at_the_top(curves, textbook)
        best, top = self._selector.best(curves), self._selector.top_scoring(curves)
        return [*textbook, best] if top.candidate == best.candidate else [*textbook, best, top]

    def _wins_at_the_top(self, curves: list[Curve], others: list[Point]) -> bool:
        point = self._selector.best(curves)
        at_the_top = point.candidate.k == point.ks[-1] < self.scope.allowed[-1]
        return at_the_top and self._leads(point, *others)

    def _spare(self) -> Point | None:
        """A spare that leads or, for the last trial, one with the best bare score."""
        if leader := self._leading_spare():
            return leader
        if len(self.trials) + 1 < self._settings.trials and self._upcoming:
            return None
        score = self._selector.score
        top = max(self._spares, key=score, default=None)
        return top if top and all(score(top) > score(trial) for trial in self.trials) else None

    def _leading_spare(self) -> Point | None:
        return next(filter(self._leads, self._spares), None)

    @property
    def _spares(self) -> list[Point]:
        return [spare for trial in self.trials for spare in trial.spares]

    def _leads(self, point: Point, *others: Point) -> bool:
        return all(point.value > other.value for other in (*self.trials, *others))

    def _ks(self) -> list[int]:
        points = (*self.trials, *self._spares)
        return max((point.ks for point in points), key=len, default=self.scope.ks)

    def _look_ahead(self) -> None:
        to_run = self._settings.trials - len(self.trials)
        searched = {trial.candidate.geometry for trial in self.trials}
        self._upcoming = self._proposer.upcoming(searched)[:to_run] if to_run > 0 else []
        self._scorer.expect(self._upcoming, self._ks())

    def _keep_embeddings(self, geometry: Geometry) -> None:
        """Fetched now, so that a winner's model needs neither more time nor a cluster."""
        self._embeddings[geometry] = self._scorer.embeddings(geometry)

    def _record(self, point: Point, spares: tuple[Point, ...], seconds: float) -> None:
        trial = Trial(
            **vars(point),
            number=len(self.trials),
            seconds=seconds,
            ended=time(),
            spares=spares,
            provisional=self.is_provisional,
        )
        distributions = self._proposer.distributions | {
            "k": IntDistribution(trial.ks[0], trial.ks[-1], step=2),
            **{name: CategoricalDistribution(each) for name, each in self.scope.choices.items()},
        }
        if not (trial.provisional and self._resumable):
            self._store.add_trial(to_optuna(trial, distributions))
        self.trials.append(trial)
