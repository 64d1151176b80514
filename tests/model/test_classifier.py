import pickle
from itertools import permutations, product

import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import KNeighborsClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

import naive
from knntune import KNNClassifier
from knntune.neighbors.index import ALGORITHMS
from knntune.neighbors.votes import TAPERS
from oracles import not_repetition


def on_a_line(rows, k=1, **settings):
    """A classifier for rows written as "2:b 3:a"."""
    places, labels = zip(*(row.split(":") for row in rows.split()), strict=True)
    return KNNClassifier(k, **settings).fit(np.array(places, float)[:, None], labels)


def assert_shares(model, query, expected):
    np.testing.assert_allclose(model.predict_proba([np.atleast_1d(query)])[0], expected, rtol=1e-14)


@parametrize_with_checks(
    [KNNClassifier(), KNNClassifier(metric="precomputed")], expected_failed_checks=not_repetition
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("rows", list(permutations(["-2:a", "2:b", "3:b"])))
def test_row_order_decides_no_tie(rows):
    model = on_a_line(" ".join(rows))
    assert model.predict_proba([[0]]).tolist() == [[np.nextafter(0.5, 1), 0.5]]
    assert model.predict([[0]]) == ["a"]


def test_a_tied_vote_goes_to_the_nearest_row():
    assert on_a_line("1:c 2:b 3:a", 3).predict([[0]]) == ["c"]


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_back_ends_agree_on_a_chessboard(algorithm):
    board = np.array(list(product(range(8), repeat=2)))
    model = KNNClassifier(3, algorithm=algorithm).fit(board, board.sum(axis=1) % 2)
    np.testing.assert_allclose(
        model.predict_proba(list(product(np.arange(7) + 0.5, repeat=2))), 0.5
    )


def test_tied_rows_share_the_remaining_votes():
    assert_shares(on_a_line("-1:a 1:b -1:a 1:b 0:a", 3), 0, [2 / 3, 1 / 3])


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_more_ties_than_a_buffer_holds(algorithm):
    assert_shares(on_a_line("0:a " * 800 + "0:b " * 1200, 5, algorithm=algorithm), 0, [0.4, 0.6])


def test_exact_matches_take_the_whole_inverse_distance_vote():
    assert_shares(on_a_line("5:b 5:b 5:a 5.1:a 5.2:a", 5, weights="distance"), 5, [1 / 3, 2 / 3])


@pytest.mark.parametrize("weights", [*TAPERS, lambda d: np.exp(-(d**2))])
def test_far_neighbours_still_vote(weights):
    model = on_a_line("100:b 101:a", 2, weights=weights)
    assert model.predict([[0]]) == ["b"]
    assert model.predict_proba([[0]]).sum() == pytest.approx(1)


@pytest.mark.parametrize("p", [1, 2, 1.5, np.inf])
def test_k_above_the_row_count(p):
    with pytest.raises(ValueError, match="is 9, but there are only 4 rows"):
        on_a_line("0:a 1:b 2:b 3:b", 9, p=p).predict([[0]])


@pytest.mark.parametrize("columns", [1, 16])
def test_large_offsets_do_not_cancel(columns):
    rows = np.full((3, columns), 1.7e9)
    rows[:, 0] += [0, 3, 2]
    model = KNNClassifier(1).fit(rows[:2], ["a", "b"])
    assert (model.predict(rows[2:]), model.kneighbors(rows[2:])[0]) == (["b"], [[1]])


def test_large_p_does_not_overflow():
    model = KNNClassifier(1, p=100).fit([[9000, 0], [5000, 0]], ["a", "b"])
    assert (model.predict([[0, 0]]), model.kneighbors([[0, 0]])[0]) == (["b"], [[5000]])


@pytest.mark.parametrize(("p", "label"), [(0.5, "b"), (1, "a"), (2, "a"), (np.inf, "a")])
def test_p_below_one(p, label):
    assert KNNClassifier(1, p=p).fit([[1, 1], [3, 0]], ["a", "b"]).predict([[0, 0]]) == [label]


@pytest.mark.parametrize("p", [0.5, 1, 2, 3, np.inf])
def test_feature_weights(p):
    model = KNNClassifier(1, p=p, feature_weights=[1, 0]).fit([[1, 50], [2, 0]], ["a", "b"])
    assert model.predict([[0, 0]]) == ["a"]


def test_class_weights_let_a_rare_class_win():
    rows = [f"{x}:common" for x in range(97)] + [f"{x}:rare" for x in (200, 201, 202)]
    assert_shares(on_a_line(" ".join(rows), 7, class_weight="balanced"), 201, [4 / 101, 97 / 101])


def test_a_twin_does_not_let_a_row_see_itself():
    model = on_a_line("0:a 0:b 5:c 6:c")
    assert model.predict(None).tolist() == ["b", "a", "c", "c"]
    assert model.kneighbors()[1].tolist() == [[1], [0], [3], [2]]
    assert model.score(None, ["a", "b", "c", "c"]) == 0.5


def canberra(a, b):
    return np.sum(np.abs(a - b) / (np.abs(a) + np.abs(b) + 1))


METRICS = {
    "manhattan": ({"metric": "manhattan"}, lambda x, q: naive.minkowski(x, q, 1)),
    "l1": ({"metric": "l1"}, lambda x, q: naive.minkowski(x, q, 1)),
    "euclidean": ({"metric": "euclidean", "p": 1}, lambda x, q: naive.minkowski(x, q, 2)),
    "chebyshev": ({"metric": "chebyshev"}, lambda x, q: naive.minkowski(x, q, np.inf)),
    "function": ({"metric": canberra}, lambda x, q: naive.pairwise(canberra, x, q)),
    "similarity": ({"similarity": np.dot}, lambda x, q: -naive.pairwise(np.dot, x, q)),
}


@pytest.mark.parametrize("weights", TAPERS)
@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("k", [1, 4, 25])
def test_votes_match_the_naive_count_among_many_ties(k, metric, weights):
    rng = np.random.default_rng(k)
    rows, labels = rng.integers(-1, 2, (70, 3)).astype(float), rng.integers(0, 4, 70)
    queries = rng.integers(-2, 3, (30, 3)) / 2
    settings, measure = METRICS[metric]
    model = KNNClassifier(k, weights=weights, **settings).fit(rows, labels)
    if (metric, weights) == ("similarity", "distance"):
        weights = "similarity"
    others = measure(rows, rows) + np.diag(np.full(70, np.inf))
    for given, distances in ((queries, measure(rows, queries)), (None, others)):
        shares = naive.shares(distances, labels, k, weights)
        np.testing.assert_allclose(model.predict_proba(given), shares, atol=1e-12)
        np.testing.assert_array_equal(model.predict_proba(given).argmax(1), model.predict(given))
        np.testing.assert_array_equal(
            model.predict(given), naive.winners(distances, labels, shares)
        )
        np.testing.assert_array_equal(model.kneighbors(given)[1], naive.nearest(distances, k)[1])


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_cosine_with_zero_and_orthogonal_rows(algorithm):
    rng = np.random.default_rng(0)
    points = rng.random((340, 12)) * (rng.random((340, 12)) < 0.2)
    points = points[np.count_nonzero(points, axis=1) != 1]  # Parallel rows tie only on paper.
    rows, queries, labels = points[40:], points[:40], rng.integers(0, 3, len(points) - 40)
    distances = naive.cosine(rows, queries)
    for k in (3, 200):
        model = KNNClassifier(k, metric="cosine", algorithm=algorithm).fit(rows, labels)
        np.testing.assert_allclose(
            model.kneighbors(queries)[0], np.sort(distances)[:, :k], atol=1e-14
        )
        np.testing.assert_allclose(model.predict_proba(queries), naive.shares(distances, labels, k))


@pytest.mark.parametrize("weights", ["uniform", "distance", lambda d: np.exp(-d)])
@pytest.mark.parametrize("metric", ["minkowski", "cosine", "precomputed"])
def test_agrees_with_scikit_learn_where_nothing_ties(metric, weights):
    rng = np.random.default_rng(1)
    points, labels = rng.normal(size=(700, 5)), rng.choice(["no", "yes"], 400)
    if metric == "precomputed":
        points = naive.minkowski(points[:400], points, 2)
    ours, theirs = (
        kind(7, weights=weights, metric=metric, p=3).fit(points[:400], labels)
        for kind in (KNNClassifier, KNeighborsClassifier)
    )
    np.testing.assert_allclose(ours.predict_proba(points[400:]), theirs.predict_proba(points[400:]))
    np.testing.assert_array_equal(ours.kneighbors()[1], theirs.kneighbors()[1])


def test_a_frames_columns_must_match_by_name():
    frame = pd.DataFrame({"x": [0, 10], "y": [5.0, 0.0]})
    model = KNNClassifier(1).fit(frame, ["a", "b"])
    assert model.predict(frame).tolist() == ["a", "b"]
    assert model.predict(frame[["y", "x"]]).tolist() == ["a", "b"]
    numbered = frame.set_axis([0, 1], axis=1)
    assert KNNClassifier(1).fit(numbered, [0, 1]).predict(numbered[[1, 0]]).tolist() == [0, 1]
    with pytest.raises(ValueError, match="yet now missing"):
        model.predict(frame[["y"]])


def test_later_changes_to_the_training_array_do_not_reach_the_model():
    rows = np.array([[0.0], [10.0]])
    model = KNNClassifier(1).fit(rows, ["a", "b"])
    rows[:] = rows[::-1].copy()
    assert pickle.loads(pickle.dumps(model)).predict([[1]]) == model.predict([[1]]) == ["a"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"metric": "cosin"}, "Did you mean 'cosine'"),
        ({"metric": "dice"}, "Choose from"),
        ({"weights": "distanse"}, "Did you mean 'distance'"),
        ({"feature_weights": [1, 2]}, "1 finite weights"),
        ({"class_weight": {"a": -1}}, "none below 0"),
        ({"leaf_size": 0}, "leaf_size"),
        ({"metric": "cosine", "similarity": np.dot}, "not both"),
        ({"metric": "precomputed"}, "square"),
        ({"metric": lambda a, b: -1.0}, "similarity"),
        ({"similarity": lambda a, b: np.nan}, "NaN"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        on_a_line("0:a 1:b", **settings).predict([[0]])
