from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import approx_fprime

from knntune import TunedKNNClassifier
from knntune.datasets.loading import make_dataset
from knntune.learners import LEARNERS, descent
from knntune.model.candidate import Candidate
from knntune.model.fitted import fit_model
from knntune.tasks import Classification, Regression
from knntune.tasks.classification import CHANCE_FLOOR


def mixed(rows, seed=0):
    """The label follows `size` and `kind`. `code` has a thousand categories and means nothing."""
    rng = np.random.default_rng(seed)
    size, kind = rng.lognormal(size=rows), rng.integers(0, 60, rows)
    frame = pd.DataFrame(
        {
            "size": np.where(rng.random(rows) < 0.02, np.nan, size),
            "kind": [f"k{i}" for i in kind],
            "code": [f"c{i}" for i in rng.integers(0, 1000, rows)],
            "flag": rng.choice(["on", "off"], rows),
            "noise": rng.normal(size=rows),
        }
    )
    return frame, np.log(size) > kind % 2 * 2 - 1


@pytest.mark.parametrize("task", [Classification, Regression])
def test_the_loss_and_its_gradient_match_the_definition(task):
    rng = np.random.default_rng(0)
    points, groups = rng.normal(size=(150, 2)), np.arange(150) // 3
    dataset, weights = make_dataset(points, rng.integers(0, 3, 150), task=task), rng.random(150)
    batch = next(descent.batches(dataset.task, dataset.targets, weights, groups))
    y, groups, weights = (each[batch.rows] for each in (dataset.targets, groups, weights))

    def loss(flat):
        rows = flat.reshape(points.shape)
        odds = np.exp(-np.square(rows[:, None] - rows).sum(axis=2)) * (groups[:, None] != groups)
        picks = odds * weights / (odds @ weights)[:, None]
        if task is Regression:
            return np.log(np.average((picks @ y - y) ** 2, weights=weights) / y.var() + 1e-3) / 2
        chances = (picks * (y[:, None] == y)).sum(axis=1)
        return np.average(-np.log(chances + CHANCE_FLOOR), weights=weights)

    value, gradient = batch.loss(points.astype(np.float32))
    assert value == pytest.approx(loss(points), abs=1e-3)
    np.testing.assert_allclose(gradient.ravel(), approx_fprime(points.ravel(), loss), atol=1e-4)


def test_the_default_study_finds_xor_among_noise():
    points = np.random.default_rng(0).random((5700, 32))
    labels = (points[:, 3] > 0.5) ^ (points[:, 20] > 0.5)
    model = TunedKNNClassifier().fit(points[:700], labels[:700])
    assert model.feature_weights_[[3, 20]].min() > 0.7
    assert np.delete(model.feature_weights_, [3, 20]).max() < 0.15
    assert np.count_nonzero(model.feature_weights_ > 0.01) <= 5
    assert model.score(points[700:], labels[700:]) > 0.96


def test_a_linear_map_finds_an_oblique_direction():
    points = np.random.default_rng(0).normal(size=(1500, 12))
    dataset = make_dataset(points[:500], points[:500].sum(axis=1) > 0)
    errors = {
        learning: np.mean(
            fit_model(dataset, Candidate(k=15, metric_learning=learning)).predict(points[500:])
            != (points[500:].sum(axis=1) > 0)
        )
        for learning in ("weights", "linear")
    }
    assert errors["linear"] < errors["weights"] / 2


def test_categories_are_placed_by_their_labels_and_rare_ones_earn_no_weight():
    model = fit_model(make_dataset(*mixed(3000)), Candidate(k=9, metric_learning="weights"))
    weights = dict(zip(model.schema.names, model.column_weights, strict=True))
    assert weights["code"] < 0.2 * min(weights["size"], weights["kind"])
    frame, labels = mixed(500, seed=1)
    assert np.mean(model.predict(frame) != labels) < 0.03


@pytest.mark.parametrize("learning", ["none", *LEARNERS])
@pytest.mark.parametrize("task", [Classification, Regression])
def test_neither_row_order_nor_batch_size_changes_a_prediction(learning, task):
    (frame, labels), queries = mixed(400), mixed(40, seed=1)[0]
    weights = np.random.default_rng(0).integers(1, 4, 400) / 3
    dataset = make_dataset(frame, labels, weights=weights, task=task)
    candidate = Candidate(k=7, vote="distance", metric_learning=learning)
    expected = fit_model(dataset, candidate).estimate(dataset.schema.encode(queries))
    shuffled = fit_model(
        dataset.take(np.random.default_rng(0).permutation(400)), candidate, n_jobs=1
    )
    singly = [shuffled.estimate(shuffled.encode(queries[i : i + 1]))[0] for i in range(40)]
    np.testing.assert_array_equal(singly, expected)


@pytest.mark.parametrize("learning", LEARNERS)
@pytest.mark.parametrize("scaler", ["standard", "none", "rank"])
@pytest.mark.parametrize(
    "values",
    [
        np.zeros((6, 2)),
        np.array([[0.0], [1], [2], [3], [4], [1e200]]),
        np.array([[np.nan, 1e-200 * i] for i in range(6)]),
        np.eye(6, 200),
    ],
)
@pytest.mark.parametrize("task", [Classification, Regression])
def test_degenerate_training_rows(task, values, scaler, learning):
    dataset = replace(make_dataset(np.eye(*values.shape), [0, 1] * 3, task=task), values=values)
    for rows in ([0, 1, 2, 3, 4, 5], [0, 2, 4], [1]):
        model = fit_model(dataset.take(rows), Candidate(scaler=scaler, metric_learning=learning))
        first = model.estimate(values)[:, 0]  # A probability, or a mean of 0s and 1s.
        assert ((first >= 0) & (first <= 1 + 1e-15)).all()
        assert model.column_weights.max() == 1
