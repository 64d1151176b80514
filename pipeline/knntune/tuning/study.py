"""One study, a trial at a time.

Optuna proposes a geometry, one search of each fold gives its curves over k, and the best point on
them becomes the trial. So k and the vote cost no search. Only trial 0 has its k and vote fixed, at
the textbook's, and trial 1 is then the best other point of that search. The pruner may stop any
later trial after its first folds.

What comes next follows from the stored trials alone, so a resumed study is the study that would
have been.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from time import monotonic, time

import numpy as np

from knntune.datasets.dataset import Dataset
from knntune.evaluation.blending import blended, choose_shares, out_of_fold, score_blend
from knntune.evaluation.curves import Evaluator, FoldScores
from knntune.evaluation.sampling import Sample
from knntune.evaluation.splits import Rows, Split
from knntune.halting import attempt
from knntune.learners.embedding import Embedding
from knntune.model.candidate import Geometry
from knntune.tasks.task import Floats
from knntune.threads import count_threads
from knntune.tuning.budget import BLENDING, Budget, choose_sample
from knntune.tuning.cluster import Scorer
from knntune.tuning.journal import Journal
from knntune.tuning.proposals import Proposer, make_sampler
from knntune.tuning.pruning import Pruner, rungs
from knntune.tuning.result import Blend, StudyResult
from knntune.tuning.selection import Selector
from knntune.tuning.space import make_scope
from knntune.tuning.study_settings import StudySettings
from knntune.tuning.trials import SELECTION_SCORE, Point, Trial, from_optuna, ranked, to_optuna

_SAMPLE = "sample"  # Among the study's attributes: a new time limit must not change it.
_MOST_CONSIDERED = 4  # For a blend. Each costs one more search.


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
        self._offered = sum(len(valid) for _, valid in folds)
        if _SAMPLE not in store.user_attrs:
            chosen = choose_sample(dataset, settings, scope, smallest, self._offered, n_studies)
            store.set_user_attr(_SAMPLE, chosen)
        self._sample = sample = Sample(*store.user_attrs[_SAMPLE])
        threads = count_threads(settings.n_jobs)
        self.evaluator = Evaluator(
            dataset, folds, scope.votes, score, threads, sample, keep_all_folds
        )
        self.scored = [len(fold.scored) for fold in self.evaluator.folds]
        # A fold with a full sample to learn from has a metric as good as any refit's.
        self.relearns = len(folds[-1][0]) < sample.learned

        self._selector = Selector(settings, scope.learns, dataset.strata[rows])
        self.trials = [from_optuna(stored) for stored in store.get_trials(deepcopy=False)]
        self._rungs = rungs(len(self.scored)) if settings.prune and scope.learns else []
        pruner = Pruner(self._selector, self.scored)
        self._proposer = Proposer(scope, settings, store, self.trials, pruner)
        store.sampler = make_sampler(settings, 0)
        self._scorer: Scorer = self.evaluator
        self._upcoming: list[Geometry] = []
        self._textbook_folds: list[FoldScores] = []
        self._embeddings: dict[Geometry, list[Embedding]] = {}

    @property
    def best(self) -> Trial:
        return ranked(self.trials)[0]

    @property
    def done(self) -> bool:
        return not self._upcoming

    @property
    def has_winner(self) -> bool:
        """Whether it has a trial, and no better point that would cost nothing to add."""
        return bool(self.trials) and not self._repeats_textbook

    def begin(self, scorer: Scorer, is_late: Callable[[], bool]) -> None:
        self._scorer = scorer
        self._look_ahead()
        for trial in (self.trials[0], self.best) if self.trials else ():
            self._keep_embeddings(trial.candidate.geometry)
        for trial in self._leaders():
            attempt(partial(self._keep_embeddings, trial.candidate.geometry), is_late)

    def advance(self, is_late: Callable[[], bool]) -> None:
        """Add a trial, unless time runs out. Until there is a winner, it is added all the same."""
        start, may_halt = monotonic(), self.has_winner
        search = partial(self._search, self._upcoming[0], is_late)
        if trial := attempt(search, lambda: may_halt and is_late()):
            self._record(trial, monotonic() - start)
            if not self.is_provisional:
                self._look_ahead()

    def result(self, budget: Budget, share: float) -> StudyResult:
        """This `share` of the time for blending is the study's."""
        self._scorer.expect([])
        leaders = [t for t in self._leaders() if t.candidate.geometry in self._embeddings]
        blend = budget.within(share * BLENDING, partial(self._blend, leaders))
        return StudyResult(
            dataset=self._dataset,
            rows=self._rows,
            settings=self._settings,
            study=self._store,
            trials=self.trials,
            best=self.best,
            blend=blend if blend and len(blend.members) > 1 else None,
            averages=blend.averages if blend else None,
            had_time_to_blend=blend is not None or len(leaders) < 2,
            cut_short=self.is_provisional or not self.done,
            folds=self.evaluator.folds,
            offered=self._offered,
            learned=None if self.relearns else self._sample.learned,
            fold_embeddings=self._embeddings,
        )

    @property
    def _repeats_textbook(self) -> bool:
        return len(self.trials) == 1 and self._upcoming[:1] == [self.trials[0].candidate.geometry]

    def _search(self, geometry: Geometry, is_late: Callable[[], bool]) -> Trial:
        ks, selector = self.scope.ks_for(geometry), self._selector
        textbook = self.trials[0].candidate if self._repeats_textbook else None
        folds = self._textbook_folds if textbook else []
        average = partial(self.evaluator.average, geometry)
        early_values = {}
        for rung in [*self._rungs, len(self.scored)]:
            folds = folds + self._scorer.score(geometry, ks, slice(len(folds), rung))
            curves = average(ks, folds[:rung])
            point = selector.best(curves, textbook)
            if rung in self._rungs:
                early_values[rung] = point.value
                if self.has_winner and self._proposer.prunes(geometry, rung, point.value):
                    return Trial(**vars(point), pruned=True, early_values=early_values)

        if self._leads(point, geometry.metric_learning):
            self._keep_embeddings(geometry)
        if not self.trials:
            self._textbook_folds = folds
            point = selector.point(curves[0], ks.index(self.scope.textbook_k))
            return Trial(**vars(point), early_values=early_values)
        while self._wins_at_the_top(point):
            ks = self.scope.allowed[: 2 * len(point.ks)]
            if not (
                longer := attempt(partial(self._scorer.score, geometry, ks, slice(None)), is_late)
            ):
                break
            point = selector.best(average(ks, longer), textbook)
        self.is_provisional = self._wins_at_the_top(point)
        return Trial(**vars(point), provisional=self.is_provisional, early_values=early_values)

    def _wins_at_the_top(self, point: Point) -> bool:
        return point.candidate.k == point.ks[-1] < self.scope.allowed[-1] and self._leads(point)

    def _leads(self, point: Point, learning: str | None = None) -> bool:
        """Whether it beats all trials, or all with one learned metric."""
        rivals = (t for t in ranked(self.trials) if learning in (None, t.candidate.metric_learning))
        return all(point.value > trial.value for trial in rivals)

    def _leaders(self) -> list[Trial]:
        """What a blend chooses from: the best trial of each learned metric, the winner first."""
        leaders: dict[str, Trial] = {}
        for trial in ranked(self.trials):
            leaders.setdefault(trial.candidate.metric_learning, trial)
        return list(leaders.values())[: _MOST_CONSIDERED if self._settings.max_members > 1 else 1]

    def _blend(self, trials: list[Trial]) -> Blend:
        """It is the winner alone, unless a mix beats that on the folds."""
        on, card = (self._dataset, self.evaluator.folds), self._settings.scorecard
        threads = count_threads(self._settings.n_jobs)
        members = [
            out_of_fold(*on, self._embeddings[t.candidate.geometry], t.candidate, threads)
            for t in trials
        ]
        shares = choose_shares(*on, members, self._settings.max_members).tolist()

        def judged(chosen: list[tuple[Trial, float]], averages: list[Floats]) -> Blend:
            metrics = score_blend(*on, averages, card, self._settings.aim(trials[0].candidate))
            metrics[SELECTION_SCORE] = self._selector.value(metrics)
            return Blend(chosen, metrics, averages)

        # Judged like a blend, the winner has a finer rule than its trial had.
        alone = judged([(trials[0], 1.0)], members[0])
        if np.count_nonzero(shares) < 2:
            return alone
        mix = judged(
            [p for p in zip(trials, shares, strict=True) if p[1]], blended(members, shares)
        )
        to_beat = max(alone.metrics[SELECTION_SCORE], self.best.value)
        return mix if mix.metrics[SELECTION_SCORE] > to_beat else alone

    def _look_ahead(self) -> None:
        to_run = self._settings.trials - len(self.trials)
        self._upcoming = self._proposer.upcoming(len(self.trials))[:to_run] if to_run > 0 else []
        new = self._upcoming[self._repeats_textbook :]
        self._scorer.expect([(geometry, self.scope.ks_for(geometry)) for geometry in new])

    def _keep_embeddings(self, geometry: Geometry) -> None:
        """Fetched now, so that a model needs neither more time nor a cluster."""
        if geometry not in self._embeddings:
            self._embeddings[geometry] = self._scorer.embeddings(geometry)

    def _record(self, trial: Trial, seconds: float) -> None:
        trial = replace(trial, number=len(self.trials), seconds=seconds, ended=time())
        if not (trial.provisional and self._resumable):
            self._store.add_trial(to_optuna(trial, *self._proposer.as_stored(trial)))
        self._proposer.tell(trial)
        self.trials.append(trial)
