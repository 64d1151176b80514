from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from knntune.datasets.loading import make_dataset
from knntune.evaluation import intervals
from knntune.evaluation.intervals import find_clusters, paired_margins
from knntune.tables.schema import Column
from knntune.tasks import Classification, Regression
from oracles import predictions


def error_interval(wrong, clusters, weights=None):
    task = Classification(np.arange(2), ("0", "1"))
    test = predictions(task, np.zeros(len(wrong), int), np.eye(2)[wrong * 1], weights)
    return intervals.error_interval(test, clusters)


def test_a_few_heavy_rows_are_worth_a_few_rows():
    wrong, rows = np.arange(400) % 4 == 0, np.arange(400)
    heavy = error_interval(wrong, rows, np.where(rows < 40, 1e9, 1))
    assert heavy == pytest.approx(error_interval(wrong[:40], rows[:40]), abs=0.01)
    assert error_interval(wrong, rows, np.where(rows < 1, 1e6, 1)) == (0, 1)


@pytest.mark.parametrize(("draw", "rmse"), [("standard_normal", 1), ("laplace", 2**0.5)])
def test_the_interval_covers_the_rmse(draw, rmse):
    rng, task, covered = np.random.default_rng(0), Regression(Column("y", "numeric")), 0
    for _ in range(400):
        test = predictions(task, getattr(rng, draw)(size=300), np.zeros((300, 1)))
        low, high = intervals.error_interval(test, np.arange(300))
        covered += low <= rmse <= high
    assert 365 <= covered <= 392


@pytest.mark.parametrize("n_wrong", [0, 1, 40, 500])
def test_independent_rows_get_wilsons_interval(n_wrong):
    wilson = stats.binomtest(n_wrong, 500).proportion_ci(method="wilson")
    interval = error_interval(np.arange(500) < n_wrong, np.arange(500))
    assert interval == pytest.approx(tuple(wilson), abs=2e-4)


@pytest.mark.parametrize("n_wrong", [0, 30])
def test_copies_do_not_narrow_the_interval(n_wrong):
    wrong, records = np.arange(100) < n_wrong, np.arange(100)
    tripled = error_interval(wrong.repeat(3), records.repeat(3))
    assert tripled == pytest.approx(error_interval(wrong, records))


def test_the_interval_covers_the_error_when_groups_differ():
    rng = np.random.default_rng(0)
    groups = np.arange(600) // 40
    covered = 0
    for _ in range(300):
        low, high = error_interval(rng.random(600) < rng.beta(2, 6, 15)[groups], groups)
        covered += low <= 0.25 <= high
    assert 270 <= covered < 300


def test_one_cluster_says_nothing():
    assert error_interval(np.array([True, False]), np.zeros(2, int)) == (0, 1)


def test_clusters_are_groups_or_stretches_of_time_or_records():
    rows = np.arange(100)
    X, y = np.random.default_rng(0).normal(size=(50, 2)).repeat(2, axis=0), rows // 50
    assert (find_clusters(replace(make_dataset(X, y), records=rows // 2), rows) == rows // 2).all()
    assert (find_clusters(replace(make_dataset(X, y), places=rows / 3), rows) == rows // 10).all()
    assert (find_clusters(make_dataset(X, y, groups=rows % 7), rows) == rows % 7).all()
    assert (find_clusters(make_dataset(X, y, times=rows), rows) == rows // 10).all()


def test_the_margin_of_a_mean_is_that_of_a_paired_t_test():
    differences = np.random.default_rng(0).normal(size=12)
    margins = paired_margins(lambda rows: {"a": differences[rows].mean()}, np.arange(12))
    low, high = stats.ttest_1samp(differences, 0).confidence_interval()
    assert margins["a"] == pytest.approx((high - low) / 2)
