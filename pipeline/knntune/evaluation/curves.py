"""A geometry's score at every k and for every vote, from one search of each fold."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from knntune.evaluation.scores import PER_CLASS, Confusion, log_loss, roc_auc
from knntune.model.candidate import Candidate, ClassWeight, Geometry, Weights
from knntune.model.embedding import Embedding
from knntune.model.fitted import embed, make_voters
from knntune.model.learning import Learner, one_blas_thread
from knntune.model.votes import Count, balance, count_votes
from knntune.neighbors.records import Neighbors
from knntune.neighbors.threads import spread
from knntune.tables.dataset import Dataset

Floats = NDArray[np.float64]
Split = tuple[NDArray[np.intp], NDArray[np.intp]]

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
    """Scores geometries on fixed folds. Whatever it fits sees a fold's training rows alone."""

    def __init__(
        self,
        dataset: Dataset,
        folds: Sequence[Split],
        votes: Sequence[tuple[Weights, ClassWeight]],
        scoring: str,
        threads: int,
    ) -> None:
        self._dataset, self._folds, self._votes = dataset, folds, votes
        self._scoring, self._threads = scoring, threads
        self._learners = [Learner(dataset, train) for train, _ in folds]

    def embeddings(self, geometry: Geometry) -> list[Embedding]:
        """Each fold's embedding. They are fitted once, and kept for later trials."""
        with one_blas_thread(geometry):
            spread(
                lambda i: self._learners[i].fit(geometry), range(len(self._folds)), self._threads
            )
        return [learner.fit(geometry) for learner in self._learners]

    def curves(self, geometry: Geometry, ks: list[int]) -> list[Curve]:
        folds = [
            self._score_fold(geometry, embedding, *fold, np.array(ks))
            for embedding, fold in zip(self.embeddings(geometry), self._folds, strict=True)
        ]
        candidates = [
            Candidate(**vars(geometry), weights=weights, class_weight=class_weight)
            for weights, class_weight in self._votes
        ]
        return [
            self._average(candidate, ks, scores)
            for candidate, *scores in zip(candidates, *folds, strict=True)
        ]

    def _score_fold(
        self,
        geometry: Geometry,
        embedding: Embedding,
        train: NDArray[np.intp],
        valid: NDArray[np.intp],
        ks: NDArray[np.int64],
    ) -> list[dict[str, Floats]]:
        dataset, training = self._dataset, self._dataset.take(train)
        voters, truth = (
            make_voters(training, geometry, embedding, self._threads),
            dataset.labels[valid],
        )
        votes = [
            voters.vote(weights, balance(voters.labels, len(dataset.classes), class_weight))
            for weights, class_weight in self._votes
        ]

        # The Brier score weighs the classes as the study's score does.
        stakes = balance(truth, len(dataset.classes), PER_CLASS.get(self._scoring, "none"))[truth]
        stakes /= stakes.sum()

        def read(found: Neighbors, block: slice) -> list[_Sums]:
            keep = self._scoring == "roc_auc"
            counts = (count_votes(found, voters.labels, v, ks, truth[block], keep) for v in votes)
            return [self._sum(count, truth[block], stakes[block]) for count in counts]

        queries = embed(dataset.values[valid], geometry, embedding, training.rows, self._threads)
        blocks = voters.poll(queries, int(ks[-1]), read, self._threads)
        return [self._score(sums, truth) for sums in zip(*blocks, strict=True)]

    def _sum(self, count: Count, truth: NDArray[np.int32], stakes: Floats) -> _Sums:
        classes, shares = len(self._dataset.classes), count.true_shares
        smoothings = SMOOTHINGS if self._scoring == "log_loss" else ()
        return _Sums(
            Confusion.count(truth, count.winners, classes),
            np.einsum("i,ij->j", stakes, shares),
            np.einsum("i,ij->j", stakes, count.squares),
            np.array([log_loss(shares * (1 - s) + s / classes) * len(truth) for s in smoothings]),
            count.probabilities() if self._scoring == "roc_auc" else count.votes,
        )

    def _score(self, blocks: Sequence[_Sums], truth: NDArray[np.int32]) -> dict[str, Floats]:
        confusions, shares, squares, log_losses, probabilities = zip(*blocks, strict=True)
        confusion, rows = reduce(add, confusions), len(truth)
        kept, even = 1 - SMOOTHINGS[:, None], 1 / len(self._dataset.classes)
        brier = kept**2 * (sum(squares) - even) - 2 * kept * (sum(shares) - even)
        scores = {"accuracy": confusion.accuracy, "brier": brier + 1 - even}
        if self._scoring == "log_loss":
            return scores | {"log_loss": np.sum(log_losses, axis=0) / rows}
        if self._scoring == "roc_auc":
            return scores | {"roc_auc": roc_auc(truth, np.concatenate(probabilities))}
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
