"""A geometry's score at every k and for every vote, from one search of each fold."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from knntune.evaluation.sampling import Sample, sample_folds, worths
from knntune.evaluation.scores import PER_CLASS, Confusion, log_loss, roc_auc
from knntune.evaluation.splits import Split
from knntune.model.candidate import Candidate, ClassWeight, Geometry, Weights
from knntune.model.embedding import Embedding
from knntune.model.fitted import embed, make_voters
from knntune.model.learning import Learner, Step
from knntune.model.votes import Count, balance, count_votes
from knntune.neighbors.records import Neighbors
from knntune.tables.dataset import Dataset
from knntune.threads import one_blas_thread, spread

Floats = NDArray[np.float64]
FoldScores = list[dict[str, Floats]]  # For each way of voting, each score at each k.

# The shares of probability that may be spread evenly over the classes. Each k takes the one with
# the least log loss if that is the score, or else the least Brier score.
SMOOTHINGS = np.array([0.001, 0.003, 0.01, 0.03, 0.06, 0.1, 0.15, 0.2, 0.3, 0.45, 0.6, 0.8])
_DIGITS = 12  # Scores that are equal on paper must compare equal.


@dataclass(frozen=True, eq=False)
class Curve:
    """One geometry and one way of voting, at each of `ks`. Scores are means over the folds."""

    candidate: Candidate  # Its k and smoothing are those of no point in particular.
    ks: list[int]
    scores: dict[str, Floats]  # "error", "accuracy", and the study's scoring.
    brier: Floats
    smoothing: Floats
    fold_errors: Floats  # (folds, ks)

    def at(self, point: int) -> Candidate:
        return replace(self.candidate, k=self.ks[point], smoothing=float(self.smoothing[point]))


class _Sums(NamedTuple):
    """What is kept of a block of validation rows, for one way of voting."""

    confusion: Confusion
    true_shares: Floats
    squares: Floats
    log_losses: Floats  # (smoothings, ks), if that is the score.
    probabilities: Floats  # (rows, ks, classes), if the score is ROC AUC.


class Evaluator:
    """Scores geometries on fixed folds. Whatever it fits sees a fold's training rows alone.

    `embeddings` and `curves` do all the work here. A cluster instead calls `learners` and
    `score_fold` on its workers, and `average` on what they send back.
    """

    def __init__(
        self,
        dataset: Dataset,
        splits: Sequence[Split],
        votes: Sequence[tuple[Weights, ClassWeight]],
        scoring: str,
        threads: int,
        sample: Sample | None = None,
        keep_all_folds: bool = False,
    ) -> None:
        self._dataset, self._votes, self._scoring, self._threads = dataset, votes, scoring, threads
        scored, learned = sample or Sample()
        self.folds = sample_folds(splits, dataset.labels, scored, keep_all_folds)
        self.learners = [Learner(dataset, fold.train, learned) for fold in self.folds]

    def expect(self, geometries: Sequence[Geometry], ks: list[int]) -> None:
        """These curves will be asked for next. One process has no cores to spare for them."""

    def embeddings(self, geometry: Geometry) -> list[Embedding]:
        """Each fold's embedding. They are fitted once, and kept for later trials."""
        step = Step.of(geometry)
        with one_blas_thread(step.learning != "none"):
            return spread(lambda learner: learner.fit(step).embedding, self.learners, self._threads)

    def curves(self, geometry: Geometry, ks: list[int]) -> list[Curve]:
        folds = [
            self.score_fold(number, geometry, embedding, ks, self._threads)
            for number, embedding in enumerate(self.embeddings(geometry))
        ]
        return self.average(geometry, ks, folds)

    def score_fold(
        self, number: int, geometry: Geometry, embedding: Embedding, ks: list[int], threads: int
    ) -> FoldScores:
        dataset, fold, classes = self._dataset, self.folds[number], len(self._dataset.classes)
        voters = make_voters(dataset.take(fold.train), geometry, embedding, threads)
        votes = [
            voters.vote(weights, balance(voters.labels, classes, class_weight))
            for weights, class_weight in self._votes
        ]
        truth, worth = dataset.labels[fold.scored], worths(fold, dataset.labels)

        # The Brier score weighs the classes as the study's score does.
        stakes = balance(dataset.labels[fold.valid], classes, PER_CLASS.get(self._scoring, "none"))
        stakes = stakes[truth] * (1 if worth is None else worth)
        stakes /= stakes.sum()

        def read(found: Neighbors, block: slice) -> list[_Sums]:
            keep, at = self._scoring == "roc_auc", np.array(ks)
            counts = (count_votes(found, voters.labels, v, at, truth[block], keep) for v in votes)
            own = None if worth is None else worth[block]
            return [self._sum(count, truth[block], stakes[block], own) for count in counts]

        values, references = dataset.values[fold.scored], dataset.rows[fold.train]
        queries = embed(values, geometry, embedding, references, threads)
        blocks = voters.poll(queries, ks[-1], read, threads)
        return [self._score(sums, truth, worth) for sums in zip(*blocks, strict=True)]

    def average(self, geometry: Geometry, ks: list[int], folds: list[FoldScores]) -> list[Curve]:
        candidates = [
            Candidate(**vars(geometry), weights=weights, class_weight=class_weight)
            for weights, class_weight in self._votes
        ]
        return [
            self._average(candidate, ks, scores)
            for candidate, *scores in zip(candidates, *folds, strict=True)
        ]

    def _sum(
        self, count: Count, truth: NDArray[np.int32], stakes: Floats, worth: Floats | None
    ) -> _Sums:
        classes, shares = len(self._dataset.classes), count.true_shares
        smoothings = SMOOTHINGS if self._scoring == "log_loss" else ()
        log_losses = [log_loss(shares * (1 - s) + s / classes, worth) for s in smoothings]
        return _Sums(
            Confusion.count(truth, count.winners, classes, worth),
            np.einsum("i,ij->j", stakes, shares),
            np.einsum("i,ij->j", stakes, count.squares),
            np.array(log_losses) * stakes.sum(),
            count.probabilities() if self._scoring == "roc_auc" else count.votes,
        )

    def _score(
        self, blocks: Sequence[_Sums], truth: NDArray[np.int32], worth: Floats | None
    ) -> dict[str, Floats]:
        confusions, shares, squares, log_losses, probabilities = zip(*blocks, strict=True)
        confusion = reduce(add, confusions)
        kept, even = 1 - SMOOTHINGS[:, None], 1 / len(self._dataset.classes)
        brier = kept**2 * (sum(squares) - even) - 2 * kept * (sum(shares) - even)
        scores = {"accuracy": confusion.accuracy, "brier": brier + 1 - even}
        if self._scoring == "log_loss":
            return scores | {"log_loss": np.sum(log_losses, axis=0)}
        if self._scoring == "roc_auc":
            return scores | {"roc_auc": roc_auc(truth, np.concatenate(probabilities), worth)}
        return scores | {self._scoring: getattr(confusion, self._scoring)}

    def _average(
        self, candidate: Candidate, ks: list[int], folds: list[dict[str, Floats]]
    ) -> Curve:
        # ROC AUC is undefined on a fold of one class. If all are, no point is better than chance.
        means = {
            name: np.ma.masked_invalid([fold[name] for fold in folds]).mean(axis=0).filled(0.5)
            if name == "roc_auc"
            else np.mean([fold[name] for fold in folds], axis=0)
            for name in folds[0]
        }
        chosen = means.get("log_loss", means["brier"]).round(_DIGITS).argmin(axis=0)
        scores = {
            name: (mean[chosen, np.arange(len(ks))] if mean.ndim == 2 else mean).round(_DIGITS)
            for name, mean in {"error": 1 - means["accuracy"], **means}.items()
        }
        brier, errors = scores.pop("brier"), np.array([1 - fold["accuracy"] for fold in folds])
        return Curve(candidate, ks, scores, brier, SMOOTHINGS[chosen], errors)
