"""The rows that trials use, when a table has too many to use them all."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from knntune.evaluation.splits import Rows, Split
from knntune.model.learning import MOST_LEARNED

# Each fold costs a fit and an index, which a fold with fewer scored rows than this does not repay.
ROWS_PER_FOLD = 5000


class Sample(NamedTuple):
    """The most rows that a trial scores over all folds, and that a fold learns a metric from."""

    scored: float = math.inf
    learned: int = MOST_LEARNED


class Fold(NamedTuple):
    train: Rows
    valid: Rows
    scored: Rows  # All of `valid`, or a sample.


def sample_folds(
    splits: Sequence[Split], labels: NDArray[np.int32], most_rows: float, keep_all: bool = False
) -> list[Fold]:
    """Folds that score about `most_rows` between them. The same splits give the same sample.

    Unless `keep_all`, only as many folds are kept as so many rows repay.
    """
    total = sum(len(valid) for _, valid in splits)
    if total <= most_rows:
        return [Fold(train, valid, valid) for train, valid in splits]
    needed = math.ceil(most_rows / min(ROWS_PER_FOLD, total / len(splits)))
    # In time, the last ones are most like the future.
    kept = splits if keep_all else splits[-max(2, needed) :]
    share = most_rows / sum(len(valid) for _, valid in kept)
    return [Fold(train, valid, valid[sample_rows(labels[valid], share)]) for train, valid in kept]


def worths(fold: Fold, labels: NDArray[np.int32]) -> NDArray[np.float64] | None:
    """How many validation rows each scored row stands for; None if all are scored."""
    if len(fold.scored) == len(fold.valid):
        return None
    truth = labels[fold.scored]
    return np.bincount(labels[fold.valid])[truth] / np.bincount(truth)[truth]


def sample_rows(labels: NDArray[np.int32], share: float) -> Rows:
    """That share of each class. A rare class would be lost so, and gets half an equal part."""
    sizes, rng = np.bincount(labels), np.random.default_rng(0)
    least = math.ceil(share * len(labels) / (2 * np.count_nonzero(sizes)))
    members = np.split(labels.argsort(kind="stable"), sizes.cumsum()[:-1])
    drawn = [rng.permutation(rows)[: max(least, round(share * len(rows)))] for rows in members]
    return np.sort(np.concatenate(drawn))
