"""A geometry's score at every k and for every vote, from one search of each fold."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Any

import numpy as np
from numpy.typing import NDArray

from knntune.datasets.dataset import Dataset
from knntune.evaluation.sampling import Sample, sample_folds, scored_weights
from knntune.evaluation.splits import Split
from knntune.learners.embedding import Embedding
from knntune.learners.lineage import Lineage, Step
from knntune.model.candidate import Candidate, Geometry
from knntune.model.fitted import Member
from knntune.neighbors.records import Neighbors
from knntune.neighbors.votes import Poll
from knntune.scores import scorecard
from knntune.scores.score import Score
from knntune.threads import one_blas_thread, spread

Floats = NDArray[np.float64]
FoldScores = list[dict[str, Floats]]  # For each way of voting, each score at each k.

_SMOOTH = "smooth"  # Beside the names of the curves.


@dataclass(frozen=True, eq=False)
class Curve:
    """One geometry and one way of voting, at each of `ks`. Scores are means over the folds."""

    candidate: Candidate  # Its k and smoothing are those of no point in particular.
    ks: list[int]
    scores: dict[str, Floats]  # The scorecard's curves.
    smooth: Floats  # Its smooth score.
    smoothing: Floats
    by_fold: dict[str, Floats]  # The same, as (folds, ks).

    def at(self, point: int) -> Candidate:
        return replace(self.candidate, k=self.ks[point], smoothing=float(self.smoothing[point]))


class Evaluator:
    """Scores geometries on fixed folds. Whatever it fits sees a fold's training rows alone.

    `embeddings` and `score` do all the work here. A cluster instead calls `lineages` and
    `score_fold` on its workers, and `average` on what they send back.
    """

    def __init__(
        self,
        dataset: Dataset,
        splits: Sequence[Split],
        votes: Sequence[tuple[str, str]],
        scoring: str | Score,
        threads: int,
        sample: Sample | None = None,
        keep_all_folds: bool = False,
    ) -> None:
        """Each of `votes` is a kind of vote and a class weight."""
        self._dataset, self._votes, self._scoring, self._threads = dataset, votes, scoring, threads
        sample = sample or Sample()
        self.folds = sample_folds(splits, dataset.strata, sample, keep_all_folds)
        self.lineages = [Lineage(dataset, fold.train, sample.learned) for fold in self.folds]
        self._expected: list[Step] = []

    def expect(self, searches: Sequence[tuple[Geometry, list[int]]]) -> None:
        """These curves will be asked for next."""
        self._expected = [geometry.step for geometry, _ in searches]

    def embeddings(self, geometry: Geometry, folds: slice = slice(None)) -> list[Embedding]:
        """These folds' embeddings. They are fitted once, and kept for later trials."""
        step, own = geometry.step, self.lineages[folds]
        needed = [(each, step) for each in own if not each.has(step)]

        def fit(task: tuple[Lineage, Step]) -> None:
            if not all(each.has(step) for each in own):
                task[0].fit(task[1])

        with one_blas_thread(step.learning != "none"):
            spread(fit, needed + self._ahead(step) * bool(needed), self._threads)
            return [each.fit(step).embedding for each in own]

    def _ahead(self, step: Step) -> list[tuple[Lineage, Step]]:
        """For cores that are idle while this step is learned: the first fold of those to come."""
        first, taken, found = self.lineages[0], {step.learning, "none"}, []
        for later in self._expected if step.before else ():
            is_ready = later.before and (first.has(later.before) or not later.before.before)
            if later.learning not in taken and is_ready and not first.has(later):
                found.append((first, later))
            taken.add(later.learning)  # A lineage may keep only the latest fit of a learner.
        return found

    def score(self, geometry: Geometry, ks: list[int], folds: slice) -> list[FoldScores]:
        fitted = zip(range(len(self.folds))[folds], self.embeddings(geometry, folds), strict=True)
        return [self.score_fold(at, geometry, each, ks, self._threads) for at, each in fitted]

    def curves(self, geometry: Geometry, ks: list[int]) -> list[Curve]:
        return self.average(geometry, ks, self.score(geometry, ks, slice(None)))

    def score_fold(
        self, number: int, geometry: Geometry, embedding: Embedding, ks: list[int], threads: int
    ) -> FoldScores:
        dataset, fold, card = self._dataset, self.folds[number], scorecard(self._scoring)
        training, task, at = dataset.take(fold.train), dataset.task, np.array(ks)
        member = Member.of(training, Candidate(**vars(geometry)), embedding, threads)
        voters = member.voters
        # Class weights bear on decisions alone. All other scores hear the plain vote.
        ways = list(dict.fromkeys([*self._votes, *((vote, "none") for vote, _ in self._votes)]))
        votes = [voters.vote(*way) for way in ways]
        scores = self._scores
        truth, weights = dataset.targets[fold.scored], scored_weights(fold, dataset)

        def parts(poll: Poll, block: slice) -> dict[str, Any]:
            answers = task.count(poll, at, truth[block], weights[block], card.chosen.ranks_rows)
            return {name: score.part(answers) for name, score in scores.items()}

        def read(found: Neighbors, block: slice) -> list[dict[str, Any]]:
            return [parts(poll, block) for poll in voters.ballots.polls(found, votes)]

        queries = member.embed(dataset.inputs[fold.scored], threads)
        blocks = zip(*voters.query(queries, ks[-1], read, threads), strict=True)
        heard = dict(zip(ways, blocks, strict=True))

        def total(name: str, vote: str, class_weight: str) -> Floats:
            own = heard[vote, class_weight if scores[name].counts_decisions else "none"]
            return scores[name].total(reduce(add, (part[name] for part in own)))

        return [{name: total(name, *way) for name in scores} for way in self._votes]

    def average(self, geometry: Geometry, ks: list[int], folds: list[FoldScores]) -> list[Curve]:
        candidates = [
            Candidate(**vars(geometry), vote=vote, class_weight=class_weight)
            for vote, class_weight in self._votes
        ]
        return [
            self._average(candidate, ks, scores)
            for candidate, *scores in zip(candidates, *folds, strict=True)
        ]

    @property
    def _scores(self) -> dict[str, Score]:
        card = scorecard(self._scoring)
        return card.curves | {_SMOOTH: card.smooth}

    def _average(
        self, candidate: Candidate, ks: list[int], folds: list[dict[str, Floats]]
    ) -> Curve:
        """Each k takes the best smoothing: for the study's score, or else for the smooth one."""
        scores, task = self._scores, self._dataset.task
        by_fold = {name: np.array([fold[name] for fold in folds]) for name in scores}
        means = {name: mean_over_folds(by_fold[name], score) for name, score in scores.items()}
        chosen = scorecard(self._scoring).chosen.name
        judge = chosen if len(means[chosen]) > 1 else _SMOOTH
        best = scores[judge].gain(means[judge]).argmax(axis=0)
        curves = {name: _at(each[None], best)[0] for name, each in means.items()}
        smooth, kept = curves.pop(_SMOOTH), {n: _at(by_fold[n], best) for n in curves}
        return Curve(candidate, ks, curves, smooth, task.smoothings[best], kept)


def _at(folds: Floats, smoothings: NDArray[np.intp]) -> Floats:
    """(folds, ks): a score that is given for each smoothing, at the one that each k takes."""
    if folds.ndim == 2:
        return folds
    return folds[:, smoothings.clip(max=folds.shape[1] - 1), np.arange(len(smoothings))]


def mean_over_folds(folds: Floats, score: Score) -> Floats:
    """(smoothings or 1, ks), over the folds on which the score is defined."""
    defined = np.count_nonzero(folds == folds, axis=0)
    means = np.where(defined, np.nansum(folds, axis=0) / defined.clip(1), score.when_undefined)
    return score.settled(np.atleast_2d(means))
