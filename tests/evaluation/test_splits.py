from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from knntune.datasets.loading import make_dataset
from knntune.errors import UserError
from knntune.evaluation.dependence import as_given
from knntune.evaluation.splits import make_folds, make_holdout


def table(labels, **columns):
    X = np.random.default_rng(0).normal(size=(len(labels), 3))
    return make_dataset(X, labels, **columns)


def with_copies(dataset):
    return as_given(dataset, "").dataset


def all_splits(dataset, seed=0):
    return [*make_folds(dataset, 5, seed), make_holdout(dataset, 0.2, seed)]


def apart(keys, train, test):
    return set(keys[train]).isdisjoint(keys[test])


def validated(folds):
    return sorted(np.concatenate([valid for _, valid in folds]))


def test_folds_and_holdout_are_stratified():
    dataset = table(np.repeat([0, 1, 2], [200, 50, 10]))
    for train, test in all_splits(dataset):
        assert np.bincount(dataset.targets[test]).tolist() == [40, 10, 2]
        assert sorted([*train, *test]) == list(range(260))
    assert validated(make_folds(dataset, 5, 0)) == list(range(260))


def test_the_seed_decides_the_shuffle():
    dataset = table(np.arange(100) % 2)
    first, again, other = (np.hstack([t for _, t in all_splits(dataset, s)]) for s in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).any()


def test_a_class_with_one_row_always_trains():
    assert all(10 in train for train, _ in all_splits(table(list("aaaaabbbbbc"))))


@pytest.mark.parametrize(("labels", "n_folds"), [("ab", 2), ("aab", 2), ("aabb", 4), ("abc", 3)])
def test_a_tiny_table_gets_fewer_folds(labels, n_folds):
    assert len(make_folds(table(list(labels)), 5, 0)) == n_folds


def test_copies_stay_together():
    record = np.arange(600) % 200
    dataset = with_copies(table(np.arange(200) % 2).take(record))
    assert all(apart(record, *split) for split in all_splits(dataset))
    assert validated(make_folds(dataset, 5, 0)) == list(range(600))


def test_a_huge_block_of_identical_rows_leaves_the_folds_even():
    dataset = with_copies(table(np.arange(1000) % 2).take(np.r_[np.zeros(500, int), 1:501]))
    assert {len(test) for _, test in all_splits(dataset)} == {200}


def test_groups_stay_together_and_spread_a_rare_class():
    groups = np.arange(400) // 10
    dataset = table(np.isin(np.arange(400), [0, 11, 22, 33, 44]), groups=groups)
    for train, test in all_splits(dataset):
        assert apart(groups, train, test)
        assert (len(test), dataset.targets[test].sum()) == (80, 1)


def test_a_copy_in_another_group_is_not_trained_on():
    record = np.r_[:180, :20]
    dataset = replace(table(np.arange(180) % 2).take(record), groups=np.arange(200) // 20)
    dataset = with_copies(dataset)
    assert all(apart(record, *split) for split in all_splits(dataset))
    assert validated(make_folds(dataset, 5, 0)) == list(range(200))


def test_time_trains_on_all_of_the_past_and_nothing_else():
    times = np.random.default_rng(0).integers(30, size=300)
    dataset = table(np.arange(300) % 2, times=times)
    splits = all_splits(dataset)
    assert len(splits) == 6
    for train, test in splits:
        assert train.tolist() == np.flatnonzero(times < times[test].min()).tolist()
    assert len(splits[-1][1]) == pytest.approx(60, abs=15)


@pytest.mark.parametrize(
    "labels", [np.arange(500) % 2, np.arange(500) // 250], ids=["mixed", "sorted"]
)
def test_places_are_cut_into_stretches_with_a_gap_and_every_class(labels):
    dataset = replace(table(labels), places=np.arange(500) / 10)
    for train, test in all_splits(dataset):
        assert np.bincount(labels[test]).tolist() == [50, 50]
        for label in (0, 1):
            own, tested = train[labels[train] == label], test[labels[test] == label]
            assert np.abs(own[:, None] - tested).min() >= 10
        assert len(train) >= 500 - 100 - 4 * 10
    assert validated(make_folds(dataset, 5, 0)) == list(range(500))


def test_times_with_places_leave_a_gap_before_the_tested_rows():
    dataset = replace(table(np.arange(300) % 2, times=np.arange(300)), places=np.arange(300) / 8)
    assert {test.min() - train.max() for train, test in all_splits(dataset)} == {8}


def test_groups_seen_at_all_times_are_split_by_both():
    groups, times = np.arange(400) % 20, np.arange(400) // 20
    for train, test in all_splits(table(np.arange(400) % 3, groups=groups, times=times)):
        assert apart(groups, train, test)
        assert times[train].max() < times[test].min()
        assert len(set(groups[train])) == len(set(groups[test])) == 10


@pytest.mark.parametrize(("column", "cause"), [("groups", "groups"), ("times", "different times")])
def test_one_group_or_moment_cannot_be_split(column, cause):
    dataset = replace(table(np.arange(20) % 2), **{column: np.zeros(20, int)})
    with pytest.raises(UserError, match=f"too few {cause}"):
        make_folds(dataset, 5, 0)
    with pytest.raises(UserError, match=f"too few {cause}"):
        make_holdout(dataset, 0.2, 0)


@settings(deadline=None, derandomize=True)
@given(
    rows=st.lists(st.tuples(*[st.integers(0, 5)] * 3), max_size=40),
    by=st.sampled_from([None, "groups", "times"]),
    seed=st.integers(0, 9),
)
def test_any_small_table_is_split_soundly(rows, by, seed):
    labels, groups, times = np.array([(0, 0, 0), (1, 1, 1), *rows]).T
    columns = {"groups": groups, "times": times}
    dataset = replace(table(labels), **({by: columns[by]} if by else {}))
    folds = make_folds(dataset, 5, seed)
    assert len(set(validated(folds))) == len(validated(folds))
    for train, test in all_splits(dataset, seed):
        assert min(len(train), len(test)) > 0
        assert apart(columns[by] if by else dataset.rows, train, test)
