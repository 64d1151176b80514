"""One contract for every back end: the neighbours of a naive float64 search."""

from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import naive
from knntune import KNNClassifier, kneighbors
from knntune.neighbors.index import ALGORITHMS, Index
from knntune.neighbors.votes import Ballots

POWERS = [1, 2, np.inf, 1.5, 2.7, 0.5, 0.05, 100, 1e6]


def normal(rng, rows, columns):
    return rng.normal(size=(rows, columns))


TABLES = {
    "normal": normal,
    "grid": lambda rng, *shape: rng.integers(0, 4, shape).astype(float),
    "binary": lambda rng, *shape: (rng.random(shape) < 0.3).astype(float),
    "decimals": lambda rng, *shape: normal(rng, *shape).round(1),
    "offset": lambda rng, *shape: normal(rng, *shape) + 1.7e12,
    "huge": lambda rng, *shape: normal(rng, *shape) * 1e200,
    "tiny": lambda rng, *shape: normal(rng, *shape) * 1e-200,
    "mixed scales": lambda rng, *shape: normal(rng, *shape) * np.logspace(-9, 9, shape[1]),
    "heavy tails": lambda rng, *shape: rng.standard_cauchy(shape) ** 3,
    "far clusters": lambda rng, *shape: (
        normal(rng, *shape) + 1e9 * rng.integers(0, 3, (shape[0], 1))
    ),
    "near misses": lambda rng, *shape: rng.integers(0, 2, shape) + normal(rng, *shape) * 1e-9,
    "copies": lambda rng, *shape: normal(rng, *shape) * (rng.random((shape[0], 1)) < 0.4),
    "sorted": lambda rng, *shape: np.sort(normal(rng, *shape), axis=0),
}


def assert_exact(references, queries, k, p, found):
    distances, indices = found
    everything = naive.minkowski(references, queries, p)
    expected, order = naive.nearest(everything, k)
    tolerance = 1e-13 / min(p, 1)
    np.testing.assert_allclose(distances, expected, rtol=tolerance)
    np.testing.assert_allclose(np.take_along_axis(everything, indices, 1), expected, rtol=tolerance)
    gaps = np.diff(distances)
    assert ((gaps > 0) | ((gaps == 0) & (np.diff(indices) > 0))).all()
    if p in (1, np.inf):
        np.testing.assert_array_equal(indices, order)


@pytest.mark.parametrize("p", POWERS)
@pytest.mark.parametrize("table", TABLES)
def test_every_back_end_gives_the_naive_answer(table, p):
    rng = np.random.default_rng(0)
    for rows, columns, k in [(1, 1, 1), (40, 2, 40), (700, 3, 9), (1500, 17, 60), (300, 70, 1)]:
        points = TABLES[table](rng, rows + 9, columns)
        references, queries = points[9:], points[:13]
        answers = [kneighbors(references, queries, k, p, algorithm=name) for name in ALGORITHMS]
        assert_exact(references, queries, k, p, answers[0])
        for answer in answers[1:]:
            np.testing.assert_array_equal(answer, answers[0])


@settings(derandomize=True, deadline=None, max_examples=300, database=None)
@given(st.data(), st.sampled_from(POWERS), st.sampled_from(ALGORITHMS), st.integers(1, 9))
def test_any_numbers(data, p, algorithm, columns):
    sizes = st.floats(1e-100, 1e100) | st.integers(0, 3).map(float)
    cells = sizes | sizes.map(lambda size: -size)
    references = data.draw(arrays(float, (data.draw(st.integers(1, 60)), columns), elements=cells))
    queries = data.draw(arrays(float, (3, columns), elements=cells))
    k = data.draw(st.integers(1, len(references)))
    assert_exact(
        references, queries, k, p, kneighbors(references, queries, k, p, algorithm=algorithm)
    )


@pytest.mark.parametrize("p", [1, 2, np.inf])
@pytest.mark.parametrize("columns", [2, 33, 600])
def test_opposite_corners_do_not_overflow_the_integer_screen(p, columns):
    rng = np.random.default_rng(1)
    corners = rng.choice([-1.0, 0, 1], (300, 1)) * rng.uniform(0.99, 1, (300, columns))
    queries = np.vstack([corners[:6] * scale for scale in (1, 1.1, 1.2, 1e30)])
    assert_exact(corners, queries, 250, p, kneighbors(corners, queries, 250, p, algorithm="brute"))


@pytest.mark.parametrize("p", [1, 2, np.inf, 3])
def test_an_order_of_rows_that_defeats_the_scans_bet(p):
    from knntune.neighbors.scan import scattered_order

    references = np.empty((5000, 1))
    references[scattered_order(5000), 0] = np.arange(5000)  # The nearest are all scanned first.
    found = kneighbors(references, [[0.0]], 200, p, algorithm="brute")
    assert found[0][0].tolist() == list(range(200))


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("p", [1, 2, np.inf])
@pytest.mark.parametrize(("table", "columns"), [("grid", 3), ("binary", 30), ("copies", 4)])
def test_ties_are_all_counted_by_class(table, columns, p, algorithm):
    rng = np.random.default_rng(2)
    references, labels = TABLES[table](rng, 4000, columns), rng.integers(0, 3, 4000)
    weights = rng.lognormal(size=(4000, 1))
    tally = Ballots(labels.astype(np.int32), weights).tally
    found = Index(references, tally, p=p, algorithm=algorithm).search(references[:20], 15)
    everything = naive.minkowski(references, references[:20], p)
    tied = everything == np.sort(everything)[:, [14]]
    np.testing.assert_array_equal(found.ties[..., 0], tied @ np.eye(3)[labels])
    by_class = tied @ (np.eye(3)[labels] * weights)
    np.testing.assert_allclose(found.ties[..., 1:].sum(axis=2), by_class, rtol=1e-13)
    np.testing.assert_array_equal(found.indices, naive.nearest(everything, 15)[1])


@pytest.mark.parametrize("leaf_size", [1, 30, 100, 10**9])
@pytest.mark.parametrize("algorithm", ["kd_tree", "ball_tree"])
def test_deep_trees_built_by_several_threads(algorithm, leaf_size):
    points = normal(np.random.default_rng(3), 20_001, 2)
    index = Index(points, algorithm=algorithm, leaf_size=leaf_size, threads=2)
    assert_exact(points, points[:20], 7, 2, index.search(points[:20], 7, threads=2)[:2])


def test_threads_and_batches_change_nothing():
    points = TABLES["decimals"](np.random.default_rng(4), 9000, 4)
    together = kneighbors(points, points[:3000], 11)
    np.testing.assert_array_equal(kneighbors(points, points[:3000], 11, n_jobs=1), together)
    np.testing.assert_array_equal(kneighbors(points, points[2999:3000], 11)[1], together[1][-1:])


def test_gaps_in_another_order_are_exactly_tied():
    rng = np.random.default_rng(5)
    references = rng.permuted(np.tile(rng.random(40), (30, 1)), axis=1)
    distances, indices = kneighbors(references, np.zeros((1, 40)), 30, p=1.37)
    assert len(np.unique(distances)) == 1
    assert indices[0].tolist() == list(range(30))


@pytest.mark.parametrize(("setting", "sign"), [("metric", 1), ("similarity", -1)])
def test_a_function_need_not_be_hashable(setting, sign):
    @dataclass
    class Gap:
        factor: float

        def __call__(self, a, b):
            return self.factor * np.abs(a - b).sum()

    model = KNNClassifier(1, **{setting: Gap(2 * sign)}).fit([[0], [10]], ["near", "far"])
    assert model.kneighbors([[3]])[0].tolist() == [[6]]
    assert model.predict([[3]]).tolist() == ["near"]


def test_no_queries():
    assert kneighbors([[0.0], [1.0]], np.empty((0, 1)), 2)[0].shape == (0, 2)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"k": 3}, "only 2 rows"),
        ({"k": 0}, "whole number"),
        ({"k": 1.0}, "whole number"),
        ({"p": 0}, "above 0"),
        ({"p": np.nan}, "above 0"),
        ({"p": 1e-4}, "exceed float64"),
        ({"algorithm": "fast"}, "kd_tree"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"queries": [[0, 0, 0]]}, "same columns"),
        ({"queries": [0, 0]}, "rows and columns"),
        ({"queries": [["a", "b"]]}, "real numbers"),
        ({"queries": [[np.inf, 0]]}, "queries hold NaN"),
        ({"references": [[np.nan, 0], [1, 1]]}, "references hold NaN"),
        ({"references": [[np.inf, 0], [1, 1]]}, "references hold NaN"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        kneighbors(**{"references": [[1, 1], [2, 2]], "queries": [[0, 0]], "k": 1} | change)
