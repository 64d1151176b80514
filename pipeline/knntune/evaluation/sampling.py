"""The rows that trials use, when a table has too many to use them all."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from knntune.datasets.dataset import Dataset
from knntune.evaluation.splits import Rows, Split
from knntune.learners.lineage import MOST_LEARNED

# Each fold costs a fit and an index, which a fold with fewer scored rows than this does not repay.
ROWS_PER_FOLD = 5000


class Sample(NamedTuple):
    """The most rows that a trial scores over all folds, and that a fold learns a metric from."""

    scored: float = math.inf
    learned: int = MOST_LEARNED
    folds: int | None = None  # That a sample is spread over. By default, as many as it repays.


class Fold(NamedTuple):
    train: Rows
    valid: Rows
    scored: Rows  # All of `valid`, or a sample.


def sample_folds(
    splits: Sequence[Split], strata: NDArray[np.int32], sample: Sample, keep_all: bool = False
) -> list[Fold]:
    """Folds that score about the sample between them. The same splits give the same sample.

    Unless `keep_all`, only some of the folds are kept.
    """
    total, most_rows = sum(len(valid) for _, valid in splits), sample.scored
    if total <= most_rows:
        return [Fold(train, valid, valid) for train, valid in splits]
    needed = math.ceil(most_rows / min(ROWS_PER_FOLD, total / len(splits)))
    # In time, the last ones are most like the future.
    kept = splits if keep_all else splits[-(sample.folds or max(2, needed)) :]
    share = most_rows / sum(len(valid) for _, valid in kept)
    return [Fold(train, valid, valid[sample_rows(strata[valid], share)]) for train, valid in kept]


def scored_weights(fold: Fold, dataset: Dataset) -> NDArray[np.float64]:
    """Each scored row's sample weight, times the validation rows that it stands for."""
    weights = dataset.weights_at(fold.scored)
    if len(fold.scored) == len(fold.valid):
        return weights
    own = dataset.strata[fold.scored]
    return weights * np.bincount(dataset.strata[fold.valid])[own] / np.bincount(own)[own]


def sample_rows(strata: NDArray[np.int32], share: float, favour_rare: bool = True) -> Rows:
    """That share of each stratum. A rare one would be lost so, and gets half an equal part."""
    sizes, rng = np.bincount(strata), np.random.default_rng(0)
    least = math.ceil(share * len(strata) / (2 * np.count_nonzero(sizes))) if favour_rare else 1
    members = np.split(strata.argsort(kind="stable"), sizes.cumsum()[:-1])
    drawn = [rng.permutation(rows)[: max(least, round(share * len(rows)))] for rows in members]
    return np.sort(np.concatenate(drawn))
