"""Folds and the holdout.

Rows are dealt out in units: groups, or else records with their copies. With times or places, they
are cut in order instead, with a gap beside the tested rows. Groups and copies that still lie on
both sides are then separated.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from knntune.datasets.dataset import Dataset
from knntune.errors import UserError

Floats = NDArray[np.float64]
Rows = NDArray[np.intp]
Split = tuple[Rows, Rows]

# Folds in time test only the later half of the rows: a model trained on less says little about
# the one that ships, and the smallest training set limits k.
TESTED_SHARE_OF_TIME = 0.5
# A run of one class is cut by itself if it has this share of the class, and this many rows.
_SECTION_SHARE, _SECTION_ROWS = 0.3, 10
_WIDEST_GAP = 0.1  # Of a section, to each side of its tested rows.


def make_folds(dataset: Dataset, n_folds: int, seed: int | None) -> list[Split]:
    """Training and validation positions for up to `n_folds` folds.

    No row is validated twice. Some are never validated: a class's only record, which always
    trains, interpolated rows, and the earlier half of a table with times.
    """

    def cut(real: Dataset) -> list[Split]:
        if real.times is not None:
            return _cut_in_time(real, real.times, TESTED_SHARE_OF_TIME, n_folds)
        if real.places is not None:
            return _cut_in_order(real, real.places, np.linspace(0, 1, n_folds + 1))
        turns = _deal(real, np.random.default_rng(seed))
        count = min(n_folds, turns.max() + 1)
        return [_sides((turns >= 0) & (turns % count == fold)) for fold in range(count)]

    return _split(dataset, cut)


def make_holdout(dataset: Dataset, fraction: float, seed: int | None) -> Split:
    """Tuning and test positions, with about `fraction` of the rows tested, by the folds' rules."""

    def cut(real: Dataset) -> list[Split]:
        if real.times is not None:
            return _cut_in_time(real, real.times, fraction, 1)
        if real.places is not None:
            return _cut_in_order(real, real.places, np.array([1 - fraction, 1]))
        rng = np.random.default_rng(seed)
        turns = _deal(real, rng)
        n_units = turns.max() + 1
        n_tested = max(1, min(round(fraction * n_units), n_units - 2))
        evenly_spaced = (np.arange(n_tested) + rng.random()) * n_units / n_tested
        return [_sides(np.isin(turns, evenly_spaced.astype(int)))]

    return _split(dataset, cut)[0]


def _split(dataset: Dataset, cut: Callable[[Dataset], list[Split]]) -> list[Split]:
    """Cut the real rows. An interpolated row then trains wherever both of its parents do."""
    real = dataset.take(rows := dataset.real)
    splits = [(rows[train], rows[test]) for train, test in _separated(real, cut(real))]
    if dataset.parents is None or dataset.records is None:
        return splits
    parents, records = dataset.parents, dataset.records
    return [
        (np.union1d(train, np.flatnonzero(np.isin(parents, records[train]).all(axis=1))), test)
        for train, test in splits
    ]


def _sides(tested: NDArray[np.bool_]) -> Split:
    return np.flatnonzero(~tested), np.flatnonzero(tested)


def _deal(dataset: Dataset, rng: np.random.Generator) -> Rows:
    """Each row's turn, in an order of units where any evenly spaced choice is stratified.

    Units are sorted by their rarest stratum, then by size, then at random. Turn -1 is never tested.
    """
    units = np.arange(len(dataset)) if dataset.units is None else pd.factorize(dataset.units)[0]
    sizes = np.bincount(units)
    rarity = np.bincount(dataset.strata).argsort(kind="stable").argsort()
    strata = np.full(len(sizes), len(rarity))
    np.minimum.at(strata, units, rarity[dataset.strata])

    order = rng.permutation(len(sizes))
    order = order[np.lexsort((sizes[order], strata[order]))]
    if dataset.groups is None:
        # A class's only record could never be predicted, as nothing would be left to learn from.
        some_unit = np.zeros(len(rarity), np.intp)
        some_unit[dataset.strata] = units
        elsewhere = np.bincount(dataset.strata, units != some_unit[dataset.strata])
        testable = order[~np.isin(order, units[elsewhere[dataset.strata] == 0])]
        order = testable if len(testable) else order
    turns = np.full(len(sizes), -1)
    turns[order] = np.arange(len(order))
    return turns[units]


def _cut_in_time(dataset: Dataset, times: Floats, tested_share: float, n_folds: int) -> list[Split]:
    """Consecutive windows at the end of the table, each trained on all that came before it."""
    moments = np.unique(times)
    shares = np.linspace(1 - tested_share, 1, n_folds, endpoint=False)
    # Where it can, training keeps two moments, so that it can be cut again for tuning.
    earliest = moments[min(2, len(moments) - 1)]
    starts = np.unique(np.quantile(times, shares, method="higher").clip(earliest))
    splits = []
    for start, end in zip(starts, [*starts[1:], np.inf], strict=True):
        train, test = times < start, (start <= times) & (times < end)
        if dataset.places is not None:
            train &= _clear_of(dataset.places, test)
        splits.append((np.flatnonzero(train), np.flatnonzero(test)))
    return splits


def _cut_in_order(dataset: Dataset, places: Floats, shares: Floats) -> list[Split]:
    """Stretches of rows between successive `shares` of the table, each trained on the others."""
    sides = np.zeros((len(shares) - 1, 2, len(places)), bool)
    for rows in _sections(dataset.strata, places.argsort(kind="stable")):
        turns = shares.searchsorted((np.arange(len(rows)) + 0.5) / len(rows)) - 1
        for turn, (train, test) in enumerate(sides):
            test[rows] = turns == turn
            train[rows] = _clear_of(places[rows], turns == turn)
    return [(np.flatnonzero(train), np.flatnonzero(test)) for train, test in sides]


def _sections(strata: NDArray[np.int32], order: Rows) -> list[Rows]:
    """The parts of a table that are cut separately: where it is sorted by class, each class."""
    starts = np.r_[0, np.flatnonzero(np.diff(strata[order])) + 1]
    lengths = np.diff(starts, append=len(order))
    is_long = (
        lengths
        >= np.maximum(_SECTION_SHARE * np.bincount(strata), _SECTION_ROWS)[strata[order[starts]]]
    )
    long = [order[at : at + n] for at, n in zip(starts[is_long], lengths[is_long], strict=True)]
    return [rows for rows in (*long, order[~is_long.repeat(lengths)]) if len(rows)]


def _clear_of(places: Floats, tested: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The rows that are not tested, less those so near the tested ones that they resemble them."""
    if not tested.any():
        return ~tested
    gap = min(1, _WIDEST_GAP * np.ptp(places))
    return ~tested & (
        (places <= places[tested].min() - gap) | (places >= places[tested].max() + gap)
    )


def _separated(dataset: Dataset, splits: list[Split]) -> list[Split]:
    """The splits with no group or record on both sides, less any that has an empty side."""
    records = None if dataset.records is None else pd.factorize(dataset.records)[0]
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
