"""Folds and the holdout.

Rows are dealt out in units: the user's groups, or else records with their copies. With times, the
rows are cut in order instead. Groups and copies that still lie on both sides are then separated.
"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from knntune.errors import UserError
from knntune.evaluation.copies import find_repeats
from knntune.tables.dataset import Dataset

Rows = NDArray[np.intp]
Split = tuple[Rows, Rows]

# Folds in time test only the later half of the rows: a model trained on less says little about
# the one that ships, and the smallest training set limits k.
TESTED_SHARE_OF_TIME = 0.5


def make_folds(dataset: Dataset, n_folds: int, seed: int | None) -> list[Split]:
    """Training and validation positions for up to `n_folds` shuffled, stratified folds.

    No row is validated twice. Some are never validated: a class's only record, which always
    trains, and the earlier half of a table with times.
    """
    records = find_repeats(dataset).records
    if dataset.times is not None:
        splits = _cut_in_time(dataset.times, TESTED_SHARE_OF_TIME, n_folds)
    else:
        turns = _deal(dataset, records, np.random.default_rng(seed))
        n_folds = min(n_folds, turns.max() + 1)
        folds = np.where(turns < 0, -1, turns % n_folds)
        splits = [_sides(folds == fold) for fold in range(n_folds)]
    return _separated(dataset, records, splits)


def make_holdout(dataset: Dataset, fraction: float, seed: int | None) -> Split:
    """Tuning and test positions, with about `fraction` of the rows tested, by the folds' rules."""
    records = find_repeats(dataset).records
    if dataset.times is not None:
        splits = _cut_in_time(dataset.times, fraction, 1)
    else:
        rng = np.random.default_rng(seed)
        turns = _deal(dataset, records, rng)
        n_units = turns.max() + 1
        n_tested = max(1, min(round(fraction * n_units), n_units - 2))
        evenly_spaced = (np.arange(n_tested) + rng.random()) * n_units / n_tested
        splits = [_sides(np.isin(turns, evenly_spaced.astype(int)))]
    return _separated(dataset, records, splits)[0]


def _sides(tested: NDArray[np.bool_]) -> Split:
    return np.flatnonzero(~tested), np.flatnonzero(tested)


def _deal(dataset: Dataset, records: Rows, rng: np.random.Generator) -> Rows:
    """Each row's turn, in an order of units where any evenly spaced choice is stratified.

    Units are sorted by their rarest class, then by size, then at random. Turn -1 is never tested.
    """
    units = records if dataset.groups is None else pd.factorize(dataset.groups)[0]
    sizes = np.bincount(units)
    rarity = np.bincount(dataset.labels).argsort(kind="stable").argsort()
    strata = np.full(len(sizes), len(rarity))
    np.minimum.at(strata, units, rarity[dataset.labels])

    order = rng.permutation(len(sizes))
    order = order[np.lexsort((sizes[order], strata[order]))]
    if dataset.groups is None:
        # A class's only record could never be predicted, as nothing would be left to learn from.
        some_unit = np.zeros(len(rarity), np.intp)
        some_unit[dataset.labels] = units
        elsewhere = np.bincount(dataset.labels, units != some_unit[dataset.labels])
        testable = order[~np.isin(order, units[elsewhere[dataset.labels] == 0])]
        order = testable if len(testable) else order
    turns = np.full(len(sizes), -1)
    turns[order] = np.arange(len(order))
    return turns[units]


def _cut_in_time(times: NDArray[np.float64], tested_share: float, n_folds: int) -> list[Split]:
    """Consecutive windows at the end of the table, each trained on all that came before it."""
    moments = np.unique(times)
    shares = np.linspace(1 - tested_share, 1, n_folds, endpoint=False)
    # Where it can, training keeps two moments, so that it can be cut again for tuning.
    earliest = moments[min(2, len(moments) - 1)]
    starts = np.unique(np.quantile(times, shares, method="higher").clip(earliest))
    return [
        (np.flatnonzero(times < start), np.flatnonzero((start <= times) & (times < end)))
        for start, end in zip(starts, [*starts[1:], np.inf], strict=True)
    ]


def _separated(dataset: Dataset, records: Rows, splits: list[Split]) -> list[Split]:
    """The splits with no group or record on both sides, less any that has an empty side."""
    for units in (dataset.groups, records):
        if units is not None:
            splits = [_separate(units, *split) for split in splits]
    splits = [(train, test) for train, test in splits if len(train) and len(test)]
    if not splits:
        raise UserError(_too_few(dataset))
    return splits


def _separate(units: NDArray[np.integer], train: Rows, test: Rows) -> Split:
    """Drop shared units from the training side, up to half of it, and the rest from the test."""
    tested = np.zeros(units.max() + 1, bool)
    tested[units[test]] = True
    shared = tested[units[train]]
    if not shared.any():
        return train, test
    lost = np.bincount(units[train[shared]], minlength=len(tested))
    tested &= (lost == 0) | (lost.cumsum() <= len(train) / 2)
    return train[~tested[units[train]]], test[tested[units[test]]]


def _too_few(dataset: Dataset) -> str:
    needs = {"groups": dataset.groups, "different times": dataset.times}
    kind = " or ".join(name for name, given in needs.items() if given is not None)
    remedy = "Add rows, or split by another column" if kind else "Add rows"
    return (
        f"There are too few {kind or 'different rows'} to split: training, tuning and testing "
        f"each need their own. {remedy}."
    )
