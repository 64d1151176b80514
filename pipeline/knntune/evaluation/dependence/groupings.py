"""The groupings that a table's columns and its order suggest. The probe decides between them.

Each says which columns may count as evidence for it. A column never testifies for itself, as rows
of one shop are near each other in `shop` whether or not they depend on each other. The exceptions
are values that new rows will not have: a date, and a key of a few rows with one label.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from knntune.evaluation.dependence.probe import (
    FEWEST_UNITS,
    LEAST_RISE,
    Codes,
    Floats,
    Grouping,
    Probe,
    View,
    draw_stand_ins,
    group_size,
    makes_groups,
)
from knntune.tables.exclusions import RISING, ROWS_PER_CATEGORY
from knntune.tables.keys import as_names, key_codes, read_aside, stems
from knntune.tables.numbers import is_whole

# Groups up to this size are too small to be categories that new rows will come from.
SMALL_GROUP = 25
# See `_bars`.
_FEATURE_RISE, _FEATURE_AFFINITY, _SUBJECT_AFFINITY, _CATEGORY_AFFINITY = 0.1, 0.2, 0.6, 0.85
# In one column alone, even a smooth effect on the label gives some rise.
_ALONE_RISE = 0.3
_LARGEST_SUBJECT = 100  # Rows. A larger, scattered group of mixed labels is a category.
_OUTSIZE = 8  # Times the usual size of a group.
_MANY_NAMES = 20_000
_FEATURES_TRIED = 3  # Each costs a search.
# A key has one label if its rows disagree this seldom, as a share of chance, and if chance would
# have made so many disagree.
_PURE, _FEWEST_DISAGREEMENTS = 0.04, 15
# A number is a measure if neighbours have the next value this often, against the same value.
_SMOOTH = 0.2
# The shares of the rows that dependence may reach over: along an order, in a date alone, and in a
# date that the table is sorted by.
_LONGEST_REACH, _LONGEST_ALONE, _LONGEST_TREND = 1 / 15, 1 / 30, 1 / 4
# The control for an order moves a row by up to this many times the longest reach. So a table that
# is merely sorted into a few large parts, by something that it does not show, raises no alarm.
_LOCAL_CONTROL = 2
_NEARLY_ALL_THE_RISE = 0.9
_MOST_BLANK_TIMES = 0.1
_TRENDING = 0.8  # The correlation with the order from which a column is as good as sorted.
_SORTED_ROWS, _FEWEST_STEPS, _CLOCK_VALUES = 5000, 5, 30


def propose(probe: Probe, numbers: dict[str, Floats]) -> Iterator[Grouping]:
    """`numbers` are the record numbers that have been taken out of the features."""
    dataset, numbers = probe.dataset, dict(numbers)
    for name, cells in () if dataset.aside is None else dataset.aside.items():
        column, values = read_aside(cells) or (None, None)
        if column and values is not None and column.kind == "datetime":
            yield from by_time(probe, name, values)
        elif values is not None:
            yield from _by_key(probe, name, key_codes(pd.Series(values)), values)
            numbers[name] = values
        else:
            yield from _by_names(probe, name, as_names(cells))
    yield from _by_features(probe)
    for at, column in enumerate(dataset.schema.used):
        if column.kind == "datetime":
            yield from by_time(probe, column.name, dataset.values[:, at])
            yield from _alone_in_time(probe, column.name, dataset.values[:, at])
    yield from _by_order(probe, None, np.arange(len(dataset)))
    for name, values in numbers.items():  # A shuffled file may still have its old row numbers.
        order = values.argsort(kind="stable")
        if is_whole(values) and np.diff(values[order]).all() and (np.diff(order) < 0).any():
            yield from _by_order(probe, name, order)


def by_time(probe: Probe, name: str | None, times: Floats) -> Iterator[Grouping]:
    """What follows the time, as an age does a date of birth, is no evidence."""
    if (places := _moments(times)) is not None:
        trending = _trending(probe.dataset.values[_spaced(places.argsort(kind="stable"))])
        if view := _less(probe, trending):
            yield _reaching(probe, Grouping("time", places, view, name), _LONGEST_REACH)


def _alone_in_time(probe: Probe, name: str, times: Floats) -> Iterator[Grouping]:
    if (places := _moments(times)) is not None:
        alone = Grouping("time", places, probe.along(places), name, least_rise=_ALONE_RISE)
        yield (near := _reaching(probe, alone, _LONGEST_ALONE))
        # Rows that were written down as time passed will be followed by later ones.
        steps = np.sign(np.diff(places))
        is_sorted = abs(steps.sum()) > RISING * np.abs(steps).sum()
        if is_sorted and probe.dataset.task.has_order and not probe.weigh(near).matters:
            # A trend makes each stratum a stretch of time, so the control draws from all rows.
            anywhere = draw_stand_ins(0 * places, 0 * places, 0)
            yield _reaching(
                probe, replace(alone, is_trend=True, stand_ins=anywhere), _LONGEST_TREND
            )


def _moments(times: Floats) -> Codes | None:
    """How many rows are earlier than each. Those without a time come first, and so only train."""
    places = pd.Series(times).rank(method="min", na_option="top").to_numpy(int) - 1
    usable = np.isnan(times).mean() <= _MOST_BLANK_TIMES
    return places if usable and group_size(places) * FEWEST_UNITS <= len(times) else None


def _reaching(probe: Probe, grouping: Grouping, longest: float) -> Grouping:
    """The grouping at the shortest reach that gives nearly all of the rise."""
    most = max(1, int(longest * len(grouping.places)))
    reaches = [*(2**power for power in range((most - 1).bit_length())), most]
    weights = [probe.weigh(replace(grouping, reach=reach)) for reach in reaches]
    rises = np.array([weight.rise * weight.matters for weight in weights])
    return replace(grouping, reach=reaches[np.argmax(rises >= _NEARLY_ALL_THE_RISE * rises.max())])


def widened(grouping: Grouping) -> int:
    """The reach to split by. What is left of the rise lies beyond the one that was measured."""
    return max(1, min(2 * grouping.reach, int(_LONGEST_REACH * len(grouping.places))))


def _by_names(probe: Probe, name: str, names: pd.Series) -> Iterator[Grouping]:
    """In a long table, a stem is worth cutting only if some neighbours share it."""
    yield from _by_key(probe, name, key_codes(names))
    is_long = len(names) > _MANY_NAMES
    pairs = np.c_[probe.queries, probe.nearest(probe.everything)[1][:, 0]]
    sample = names.iloc[pairs.ravel()] if is_long else names
    for cut in stems(sample):
        shared = np.diff(key_codes(cut(sample))) == 0  # By neighbours and by strangers, in turn.
        if not is_long or shared[::2].mean() - shared[1::2].mean() > 2 * LEAST_RISE:
            for grouping in _by_key(probe, name, key_codes(cut(names))):
                yield replace(grouping, by_stem=True)


def _by_key(
    probe: Probe, name: str, codes: Codes, numbers: Floats | None = None
) -> Iterator[Grouping]:
    """For a column that is no feature in any case."""
    if makes_groups(codes):
        yield Grouping("group", codes, probe.everything, name)
        yield from _alone_as_key(probe, name, codes, numbers, SMALL_GROUP)


def _alone_as_key(
    probe: Probe, name: str, codes: Codes, numbers: Floats | None, most_rows: int
) -> Iterator[Grouping]:
    if _usual_size(codes) <= most_rows and _has_one_label(codes, probe.dataset.strata):
        line = np.random.default_rng(0).random(len(codes))[codes] if numbers is None else numbers
        yield Grouping("group", codes, probe.along(line), name, least_rise=_ALONE_RISE)


def _by_features(probe: Probe) -> Iterator[Grouping]:
    """Categories and whole numbers may be keys, whatever they are called."""
    dataset, queries = probe.dataset, probe.queries
    values, used = dataset.values, dataset.schema.used
    own = values[queries]
    kinds = np.array([column.kind for column in used])
    whole = ~(own % 1 > 0).any(axis=0) & (kinds != "datetime")
    columns = np.flatnonzero(whole & (probe.n_values >= FEWEST_UNITS)).tolist()
    if not columns or len(used) < 2:
        return
    keys = {at: codes for at in columns if makes_groups(codes := _codes(probe, at))}
    for at, codes in keys.items():
        numbers = values[:, at] if kinds[at] == "numeric" else None
        yield from _alone_as_key(probe, used[at].name, codes, numbers, ROWS_PER_CATEGORY)

    # With the column itself in the search, neighbours share it at least as often as without.
    nearest = probe.nearest(probe.everything)[1][:, 0]
    shared = {
        at: np.mean(codes[queries] == codes[nearest]) - _bars(codes, dataset.strata)[0]
        for at, codes in keys.items()
        if kinds[at] != "numeric"
        or not _is_smooth(values[:, at], queries, nearest)
        or _has_one_label(codes, dataset.strata)
    }
    for at in sorted(shared, key=shared.__getitem__, reverse=True)[:_FEATURES_TRIED]:
        if shared[at] > 0 and (view := _less(probe, [at, *_aliases(probe, keys[at])])):
            affinity, rise = _bars(keys[at], dataset.strata)
            key = Grouping("group", keys[at], view, used[at].name)
            yield replace(key, least_affinity=affinity, least_rise=rise)


def _codes(probe: Probe, at: int) -> Codes:
    cells = pd.Series(probe.dataset.values[:, at])
    blank_is_zero = probe.dataset.schema.used[at].blank_is_category
    return key_codes(cells.mask(cells == 0) if blank_is_zero else cells)


def _usual_size(codes: Codes) -> float:
    """The size of the median row's group, which a value such as `unknown` does not sway."""
    return float(np.median(np.bincount(codes)[codes]))


def _bars(codes: Codes, strata: Codes) -> tuple[float, float]:
    """The affinity and the rise that it takes to call a feature a key, which costs that feature.

    The more its groups look like those of a category, the higher they are.
    """
    size, has_one_label = _usual_size(codes), _has_one_label(codes, strata)
    in_runs = np.count_nonzero(np.diff(codes)) <= 2 * codes.max()
    if size <= SMALL_GROUP or in_runs:
        return (0, LEAST_RISE) if has_one_label else (_FEATURE_AFFINITY, _FEATURE_RISE)
    if has_one_label:
        return _SUBJECT_AFFINITY, _FEATURE_RISE
    return _CATEGORY_AFFINITY if size <= _LARGEST_SUBJECT else np.inf, _FEATURE_RISE


def _leaders(codes: Codes) -> Codes:
    """For each row, one row of its group: the same for all of them."""
    leaders = np.empty(codes.max() + 1, int)
    leaders[codes] = np.arange(len(codes))
    return leaders[codes]


def _has_one_label(codes: Codes, strata: Codes) -> bool:
    """An outsize group, such as that of `unknown`, is not heard."""
    leaders, shares = _leaders(codes), np.bincount(strata) / len(strata)
    outsize = np.bincount(codes)[codes] > _OUTSIZE * _usual_size(codes)
    leaders[outsize] = np.flatnonzero(outsize)
    by_chance = np.count_nonzero(leaders != np.arange(len(codes))) * (1 - shares @ shares)
    disagreements = np.count_nonzero(strata != strata[leaders])
    return bool(by_chance >= _FEWEST_DISAGREEMENTS and disagreements <= _PURE * by_chance)


def _is_smooth(numbers: Floats, queries: Codes, nearest: Codes) -> bool:
    """Whether the next value is nearly as good as the same one, as for a measure."""
    own, theirs = numbers[queries], numbers[nearest]
    distinct = np.unique(np.concatenate([own, theirs]))
    steps = np.abs(distinct.searchsorted(own) - distinct.searchsorted(theirs))
    return bool(np.mean((steps == 1) | (steps == 2)) > _SMOOTH * np.mean(steps == 0))


def _aliases(probe: Probe, codes: Codes) -> list[int]:
    """The columns that only describe a category, such as a shop's town, and so prove nothing.

    Those that describe a subject with one label do: they would let a model recognise it.
    """
    dataset = probe.dataset
    if _has_one_label(codes, dataset.strata):
        return []
    own, leader = dataset.values[probe.queries], dataset.values[_leaders(codes)[probe.queries]]
    return np.flatnonzero(~(np.abs(own - leader) > 0).any(axis=0)).tolist()


def _by_order(probe: Probe, name: str | None, order: Codes) -> Iterator[Grouping]:
    """Runs of rows. What the table is sorted by is no evidence, and is kept in the control."""
    dataset = probe.dataset
    spaced = _spaced(order)
    values, used = dataset.values[spaced], dataset.schema.used
    steps = np.sign(np.diff(dataset.targets[spaced]))
    if np.count_nonzero(steps) > dataset.strata.max() and abs(steps.sum()) == np.abs(steps).sum():
        return  # It is sorted by a target that is finer than the strata, so no control would hold.
    sorted_by = _sort_columns(values, dataset.strata[spaced], dataset.schema.n_categories > 0)
    strata = dataset.strata
    for at in sorted_by:
        distinct = np.unique(values[:, at])
        is_clock = len(distinct) >= _CLOCK_VALUES and used[at].kind != "categorical"
        if not is_clock:
            codes = pd.factorize(dataset.values[:, at], use_na_sentinel=False)[0]
            strata = pd.factorize(codes * len(dataset) + strata)[0]
    if view := _less(probe, [*sorted_by, *_trending(values)]):
        places = np.empty(len(order), int)
        places[order] = np.arange(len(order))
        stand_ins = draw_stand_ins(strata, places, _LOCAL_CONTROL * _LONGEST_REACH * len(order))
        runs = Grouping("order", places, view, name, stand_ins=stand_ins)
        yield _reaching(probe, runs, _LONGEST_REACH)


def _sort_columns(values: Floats, strata: Codes, categorical: NDArray[np.bool_]) -> list[int]:
    """The columns that the rows are sorted by: each within the ties of those before it."""
    table = np.column_stack([strata, values])
    steps, unordered = np.sign(np.diff(table, axis=0)), np.r_[True, categorical]
    changes = np.abs(steps) > 0
    ties = np.ones(len(steps), bool)
    found: list[int] = []
    while ties.sum() > len(ties) / 4:
        ups, downs = (steps[ties] > 0).sum(axis=0), (steps[ties] < 0).sum(axis=0)
        is_sorted = (np.minimum(ups, downs) == 0) & (ups + downs >= (_FEWEST_STEPS if found else 1))
        # Categories may have been sorted by another spelling: it is enough that none comes back.
        runs = np.r_[0, np.cumsum(~ties)]
        for at in np.flatnonzero(unordered & ~is_sorted & (ups + downs > 0)):
            pairs = len(pd.unique(runs * (np.nanmax(table[:, at]) + 1) + table[:, at]))
            is_sorted[at] = pairs == runs[-1] + 1 + ups[at] + downs[at] < len(table) / 2
        if not is_sorted.any():
            break
        found += np.flatnonzero(is_sorted).tolist()
        coarsest = min(np.flatnonzero(is_sorted), key=(ups + downs).__getitem__)
        ties &= ~changes[:, coarsest]
    return sorted({at - 1 for at in found if at})


def _trending(values: Floats) -> list[int]:
    """The columns that all but follow the order, as a radius does in a file sorted by area."""
    ranks = pd.DataFrame(values).rank(pct=True).fillna(0.5).to_numpy() - 0.5
    line = np.linspace(-1, 1, len(values))
    bound = _TRENDING * np.linalg.norm(ranks, axis=0) * np.linalg.norm(line)
    return np.flatnonzero(np.abs(np.einsum("i,ij->j", line, ranks)) > bound).tolist()


def _spaced(order: Codes) -> Codes:
    return order[:: -(-len(order) // _SORTED_ROWS)]


def _less(probe: Probe, columns: list[int]) -> View:
    return tuple(sorted(set(probe.everything) - set(columns)))
