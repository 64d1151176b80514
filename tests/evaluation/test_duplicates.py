import numpy as np
import pytest

from knntune.datasets.fingerprints import fingerprints
from knntune.datasets.loading import make_dataset
from knntune.evaluation.dependence import find_dependence
from knntune.evaluation.dependence.duplicates import find_records


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize(
    ("n_columns", "levels"), [(1, None), (4, None), (300, None), (10, 2), (4, 4), (2, 20)]
)
@pytest.mark.parametrize("times", [2, 3, 15])
def test_a_table_stacked_on_itself_has_copies(rng, n_columns, levels, times):
    shape = (200, n_columns)
    X = rng.integers(levels, size=shape) if levels else rng.normal(size=shape)
    y = rng.integers(2, size=200)
    dataset = make_dataset(np.tile(X, (times, 1)), np.tile(y, times))
    records = find_records(dataset)
    assert (records.reshape(times, 200) == records[:200]).all()
    assert records.max() + 1 == len(np.unique(X, axis=0))


def test_an_oversampled_class_has_copies(rng):
    rows = np.r_[:400, np.repeat(np.arange(400, 410), 40)]
    dataset = make_dataset(rng.normal(size=(410, 3))[rows], rows >= 400)
    assert len(set(find_records(dataset))) == 410


@pytest.mark.parametrize(("n_columns", "levels"), [(1, 30), (2, 2), (2, 6), (4, 3), (10, 2)])
@pytest.mark.parametrize("noise", [0, 0.2])
def test_repeats_in_a_coarse_table_are_observations(rng, n_columns, levels, noise):
    X = rng.integers(levels, size=(500, n_columns))
    found = find_dependence(make_dataset(X, (X.sum(axis=1) + (rng.random(500) < noise)) % 2))
    assert (found.by, found.relations) == ("random", {})


def test_columns_that_depend_on_each_other_do_not_make_copies(rng):
    X = rng.integers(3, size=(400, 5))
    dataset = make_dataset(np.c_[X, X[:, :3] + 1, X[:, :3] * 2], X[:, 0])
    assert find_records(dataset) is None


def test_a_huge_block_is_a_common_state_while_other_repeats_are_copies(rng):
    X = rng.normal(size=(1000, 4))
    X[:300] = 0
    X[-5:] = X[-10:-5]
    records = find_records(make_dataset(X, np.arange(1000) % 5))
    assert records.tolist() == [*range(995), *range(990, 995)]


def test_fingerprints_follow_equality():
    rows = [[0.0, np.nan], [-0.0, -np.nan], [np.nan, 0], [1, -1], [-1, 1], [1, 1], [-1, -1]]
    hashes = fingerprints(np.array(rows))
    assert hashes[0] == hashes[1]
    assert len(set(hashes)) == 6
