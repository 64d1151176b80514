"""`KNNRegressor`, and sample weights in both plain estimators."""

import pickle
from itertools import permutations

import numpy as np
import pytest
from sklearn.neighbors import KNeighborsRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

import naive
from knntune import KNNClassifier, KNNRegressor
from knntune.neighbors.index import ALGORITHMS
from knntune.neighbors.votes import TAPERS
from oracles import not_repetition


@parametrize_with_checks(
    [KNNRegressor(), KNNRegressor(metric="precomputed")], expected_failed_checks=not_repetition
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("k", [1, 2])
@pytest.mark.parametrize("rows", list(permutations([(-1, 10), (1, 20), (1, 40)])))
def test_tied_rows_share_the_mean(rows, k):
    places, targets = np.array(rows).T
    assert KNNRegressor(k).fit(places[:, None], targets).predict([[0]]) == [70 / 3]


def grid(seed, rows=300):
    rng = np.random.default_rng(seed)
    points = rng.integers(-1, 2, (rows, 3)).astype(float)
    return points, rng.normal(size=rows), rng.lognormal(size=rows), rng.integers(-2, 3, (30, 3)) / 2


@pytest.mark.parametrize("vote", TAPERS)
@pytest.mark.parametrize("k", [1, 4, 45])
def test_weighted_votes_match_the_naive_count_among_many_ties(k, vote):
    points, targets, weights, queries = grid(k, 70)
    labels = (targets > 0) + 1 * (targets > 1)
    regressor = KNNRegressor(k, weights=vote, p=1).fit(points, targets, weights)
    classifier = KNNClassifier(k, weights=vote, p=1).fit(points, labels, weights)
    others = naive.minkowski(points, points, 1) + np.diag(np.full(70, np.inf))
    for given, distances in ((queries, naive.minkowski(points, queries, 1)), (None, others)):
        means = naive.means(distances, targets, weights, k, vote)
        np.testing.assert_allclose(regressor.predict(given), means, atol=1e-12)
        shares = naive.shares(distances, labels, k, vote, sample_weight=weights)
        np.testing.assert_allclose(classifier.predict_proba(given), shares, atol=1e-12)


@pytest.mark.parametrize("vote", TAPERS)
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_neither_row_order_nor_the_back_end_moves_a_digit(algorithm, vote):
    *rows, queries = grid(0)
    shuffled = [each[np.random.default_rng(1).permutation(300)] for each in rows]

    def answers(points, targets, weights, **settings):
        regressor = KNNRegressor(40, weights=vote, **settings).fit(points, targets, weights)
        classifier = KNNClassifier(40, weights=vote, **settings).fit(points, targets > 0, weights)
        return np.c_[regressor.predict(queries), classifier.predict_proba(queries)]

    np.testing.assert_array_equal(answers(*shuffled, algorithm=algorithm), answers(*rows, n_jobs=1))


@pytest.mark.parametrize("vote", ["uniform", "distance", np.reciprocal])
def test_agrees_with_scikit_learn_where_nothing_ties(vote):
    rng = np.random.default_rng(1)
    points, targets = rng.normal(size=(700, 5)), rng.lognormal(0, 5, 400)
    ours, theirs = (
        kind(7, weights=vote).fit(points[:400], targets)
        for kind in (KNNRegressor, KNeighborsRegressor)
    )
    ours = pickle.loads(pickle.dumps(ours))
    np.testing.assert_allclose(ours.predict(points[400:]), theirs.predict(points[400:]), 1e-12)


@pytest.mark.parametrize("offset", [0, 1e9, -1e9])
def test_one_neighbour_gives_its_very_target(offset):
    targets = np.random.default_rng(0).lognormal(0, 3, 50) + offset
    points = np.arange(50.0)[:, None]
    np.testing.assert_array_equal(KNNRegressor(1).fit(points, targets).predict(points), targets)


def test_a_weight_multiplies_the_vote_and_k_still_counts_rows():
    points, weights = [[1], [2], [3], [4]], [3, 1, 1, 1]
    assert KNNRegressor(3).fit(points, [10, 20, 50, 999], weights).predict([[0]]) == [20]
    shares = KNNClassifier(3).fit(points, list("abbb"), weights).predict_proba([[0]])
    np.testing.assert_allclose(shares, [[0.6, 0.4]])


@pytest.mark.parametrize("metric", ["minkowski", "precomputed"])
@pytest.mark.parametrize("kind", [KNNRegressor, KNNClassifier])
def test_a_row_of_weight_0_is_absent(kind, metric):
    rng = np.random.default_rng(0)
    points, y, weights = rng.random((60, 2)), rng.integers(0, 3, 60), rng.integers(0, 3, 60)
    kept = np.flatnonzero(weights)
    among_kept = points
    if metric == "precomputed":
        among_kept = (points := naive.minkowski(points, points, 2))[:, kept]
    whole = kind(metric=metric).fit(points, y, weights)
    without = kind(metric=metric).fit(among_kept[kept], y[kept], weights[kept])
    np.testing.assert_array_equal(whole.predict(points), expected := without.predict(among_kept))
    np.testing.assert_array_equal(
        whole.kneighbors(points)[1], kept[without.kneighbors(among_kept)[1]]
    )
    expected[kept] = without.predict(None)
    np.testing.assert_array_equal(whole.predict(None), expected)


@pytest.mark.parametrize(
    ("weights", "message"),
    [([1, -1], "is -1"), ([1, np.nan], "is blank"), ([0, 0], "are zero"), ([1], "each of 2 rows")],
)
def test_bad_weights_are_named(weights, message):
    with pytest.raises(ValueError, match=message):
        KNNRegressor(1).fit([[0], [1]], [0, 1], weights)
