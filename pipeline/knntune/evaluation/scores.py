"""Scores at every k, from sums over the validation rows. Each equals scikit-learn's.

In a sample, `worths` say how many rows each stands for. Rows of one class are worth the same.
"""

from dataclasses import dataclass, fields
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from knntune.halting import checkpoint

Floats = NDArray[np.float64]
Codes = NDArray[np.integer]

Scoring = Literal["accuracy", "balanced_accuracy", "f1_macro", "roc_auc", "log_loss"]
SCORINGS: tuple[str, ...] = get_args(Scoring)
# The scores that call for class weights, and the weights nearest to their own view of the classes.
PER_CLASS = {"balanced_accuracy": "balanced", "f1_macro": "sqrt"}


def gain(scoring: str, value: Floats | float) -> Floats | float:
    """The score with the sign that makes larger better."""
    return -value if scoring == "log_loss" else value


def score(scoring: str, truth: Codes, probabilities: Floats) -> float:
    """One model's score, averaged over the classes that occur. NaN if it is undefined."""
    if scoring == "log_loss":
        return float(log_loss(probabilities[np.arange(len(truth)), truth]))
    if scoring == "roc_auc":
        return float(roc_auc(truth, probabilities[:, None])[0])
    winners = probabilities.argmax(axis=1)[:, None]
    return float(getattr(Confusion.count(truth, winners, probabilities.shape[1]), scoring)[0])


@dataclass(frozen=True)
class Confusion:
    """For each k (rows) and class (columns): its rows, the rows given to it, and those in both."""

    support: Codes
    claims: Codes
    hits: Codes

    @classmethod
    def count(
        cls, truth: Codes, winners: Codes, classes: int, worths: Floats | None = None
    ) -> "Confusion":
        ks = winners.shape[1]
        cells = (winners + np.arange(ks) * classes) * 2 + (winners == truth[:, None])
        each = None if worths is None else worths.repeat(ks)
        counts = np.bincount(cells.ravel(), each, ks * classes * 2).reshape(ks, classes, 2)
        support = np.bincount(truth, worths, classes)
        return cls(np.tile(support, (ks, 1)), counts.sum(axis=2), counts[..., 1])

    def __add__(self, other: "Confusion") -> "Confusion":
        return Confusion(*(getattr(self, f.name) + getattr(other, f.name) for f in fields(self)))

    @property
    def accuracy(self) -> Floats:
        return self.hits.sum(axis=1) / self.support.sum(axis=1)

    @property
    def balanced_accuracy(self) -> Floats:
        return _mean_ratio(self.hits, self.support)

    @property
    def f1_macro(self) -> Floats:
        return _mean_ratio(2 * self.hits, self.support + self.claims)


def log_loss(true_probabilities: Floats, worths: Floats | None = None) -> Floats:
    tiny = np.finfo(np.float64).eps
    return -np.average(np.log(true_probabilities.clip(tiny, 1 - tiny)), 0, worths)


def roc_auc(truth: Codes, probabilities: Floats, worths: Floats | None = None) -> Floats:
    """Each class against the rest, from (rows, ks, classes) probabilities."""
    present = np.unique(truth)
    if len(present) < 2:
        return np.full(probabilities.shape[1], np.nan)
    worths = np.ones(len(truth)) if worths is None else worths
    areas = []
    for label in present[-1:] if probabilities.shape[2] == 2 else present:
        checkpoint()
        inside, shares = truth == label, probabilities[:, :, label].T.copy()
        members, others, rest = np.sort(shares[:, inside]), shares[:, ~inside], worths[~inside]
        losses = [
            ((own.searchsorted(theirs) + own.searchsorted(theirs, "right")) * rest).sum()
            for own, theirs in zip(members, others, strict=True)
        ]
        areas.append(1 - np.divide(losses, 2 * members.shape[1] * rest.sum()))
    return np.mean(areas, axis=0)


def _mean_ratio(parts: Codes, wholes: Codes) -> Floats:
    return (parts / np.maximum(wholes, 1)).sum(axis=1) / (wholes > 0).sum(axis=1)
