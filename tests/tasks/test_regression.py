"""Studies of a number, and studies with sample weights, from Python."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import KFold, cross_val_score
from sklearn.neighbors import KNeighborsRegressor

from knntune import TunedKNNClassifier, TunedKNNRegressor
from knntune.datasets.loading import make_dataset
from knntune.evaluation.baselines import baseline_estimates
from knntune.tasks import Classification, Regression

pytestmark = pytest.mark.filterwarnings("ignore::knntune.StudyWarning")

RAW = {"scaler": ["none"], "weights": ["uniform"], "metric_learning": ["none"]}


def noisier_to_the_right(rows, seed=0):
    rng = np.random.default_rng(seed)
    points = rng.random((rows, 8))
    return points, np.sin(5 * points[:, 1]) + rng.normal(0, 0.03 + 0.5 * points[:, 0] ** 2)


def test_useless_columns_are_dropped_and_intervals_hold_and_widen_with_the_noise():
    model = TunedKNNRegressor(n_trials=5).fit(*noisier_to_the_right(1500))
    assert model.feature_weights_[2:].max() < 0.2 and model.feature_weights_[1] == 1
    space = {"metric_learning": "none", "p": 2, "scaler": "none"}
    points, y = noisier_to_the_right(1500)
    model = TunedKNNRegressor(space=space).fit(points[:, :2], y)
    points, y = noisier_to_the_right(4000, seed=1)
    (low, high), predicted = model.predict_interval(points[:, :2]).T, model.predict(points[:, :2])
    assert ((low <= predicted) & (predicted <= high)).all()
    calm, covered = points[:, 0] < 0.5, (low <= y) & (y <= high)
    assert 0.87 < covered.mean() < 0.93 and min(covered[calm].mean(), covered[~calm].mean()) > 0.8
    assert 2 * (high - low)[calm].mean() < (high - low)[~calm].mean()


@pytest.mark.parametrize(
    "scoring", ["neg_root_mean_squared_error", "neg_mean_absolute_error", "r2"]
)
def test_the_best_score_is_scikit_learns_on_the_same_folds(scoring):
    points, y = noisier_to_the_right(120)
    model = TunedKNNRegressor(scoring=scoring, cv=KFold(4), space=RAW | {"p": [1, 3]}).fit(
        points, y
    )
    twin = KNeighborsRegressor(model.best_params_["k"], p=model.best_params_["p"])
    expected = cross_val_score(twin, points, y, cv=KFold(4), scoring=scoring).mean()
    assert model.best_score_ == pytest.approx(expected)


@pytest.mark.parametrize(("offset", "scale"), [(1e9, 1), (-1e12, 1), (0, 2.0**-60)])
def test_neither_an_offset_nor_a_unit_changes_the_study(offset, scale):
    points, y = noisier_to_the_right(300)
    y = (2 * y).round()
    plain, moved = (TunedKNNRegressor(n_trials=5).fit(points, t) for t in (y, y * scale + offset))
    assert moved.best_params_ == plain.best_params_
    errors = moved.cv_results_["cv_error"] / scale
    np.testing.assert_allclose(errors, plain.cv_results_["cv_error"], rtol=1e-6)
    one, other = (
        baseline_estimates(make_dataset(points, t, task=Regression), points, seed=0, n_jobs=1)
        for t in (y, y * scale + offset)
    )
    for name, estimates in one.items():
        np.testing.assert_allclose((other[name] - offset) / scale, estimates, atol=1e-3)


def test_an_interval_of_amounts_never_goes_below_zero():
    points, y = noisier_to_the_right(300)
    model = TunedKNNRegressor(n_trials=2).fit(points, y.clip(0))
    assert model.predict_interval(points).min() == 0


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"scoring": "accuracy"}, "Choose from rmse"),
        ({"space": {"class_weight": "sqrt"}}, "not apply"),
    ],
)
def test_settings_for_classes_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        TunedKNNRegressor(**settings).fit(*noisier_to_the_right(50))


@pytest.mark.parametrize("kind", [TunedKNNClassifier, TunedKNNRegressor])
def test_a_row_of_weight_0_is_absent_from_a_study(kind):
    points, y = noisier_to_the_right(240)
    frame, y, weights = pd.DataFrame(points).add_prefix("v"), y.round(), np.arange(240) % 3
    whole = kind(n_trials=4).fit(frame, y, sample_weight=weights)
    kept = weights > 0
    without = kind(n_trials=4).fit(frame[kept], y[kept], sample_weight=weights[kept])
    np.testing.assert_array_equal(whole.cv_results_["cv_error"], without.cv_results_["cv_error"])
    np.testing.assert_array_equal(whole.predict(frame), without.predict(frame))


@pytest.mark.parametrize("task", [Classification, Regression])
@pytest.mark.parametrize("heavy", [0, 1])
def test_the_heavy_rows_decide_what_is_learned(task, heavy):
    """Half of the rows follow the first column, and half the second."""
    points, follows = np.random.default_rng(0).random((800, 2)), np.arange(800) % 2
    y, weights = 1 * (points[np.arange(800), follows] > 0.5), np.where(follows == heavy, 50.0, 1)
    kind = TunedKNNRegressor if task is Regression else TunedKNNClassifier
    model = kind(n_trials=2, space={"metric_learning": "weights"})
    model.fit(points, y, sample_weight=weights)
    assert model.feature_weights_[1 - heavy] < 0.3
    dataset = make_dataset(points, y, weights=weights, task=task)
    rivals = baseline_estimates(dataset, points[:0:-1], seed=0, n_jobs=1)
    guesses = dataset.task.decide(rivals[task.linear_rival]) > 0.5
    assert np.mean(guesses == (points[:0:-1, heavy] > 0.5)) > 0.95
