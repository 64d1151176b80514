from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_wine
from sklearn.model_selection import GroupKFold, StratifiedKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

import naive
from knntune import TunedKNNClassifier, TunedKNNRegressor
from oracles import not_repetition

RAW = {"scaler": ["none"], "weights": ["uniform"], "metric_learning": ["none"]}
RNG = np.random.default_rng(0)
ROWS, QUERIES = RNG.normal(size=(80, 3)) + 1, RNG.normal(size=(30, 3)) + 1
LABELS = (ROWS[:, 0] + RNG.normal(size=80) / 2 > ROWS[:, 1]).astype(int)


@parametrize_with_checks(
    [TunedKNNClassifier(n_trials=3), TunedKNNRegressor(n_trials=3)],
    expected_failed_checks=not_repetition,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_a_raw_frame_and_no_file_written(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame, labels = load_wine(return_X_y=True, as_frame=True)
    frame = frame.assign(shade=np.where(frame["hue"] > 1, "pale", None), same=1).mask(frame > 1400)
    model = TunedKNNClassifier().fit(frame, labels.map(dict(enumerate("abc"))))
    results = pd.DataFrame(model.cv_results_)
    assert model.best_params_ == results["params"][model.best_index_]
    for params, trial in zip(results["params"], model.study_.trials, strict=True):
        assert trial.params == params or (params["p"], trial.params["metric"]) == (
            np.inf,
            "chebyshev",
        )
    assert model.study_.best_trial.number == model.best_index_
    assert results["rank_test_score"][model.best_index_] == 1
    assert model.best_score_ > 0.95
    assert (model.feature_weights_.shape, model.feature_weights_[-1]) == ((15,), 0)
    assert model.predict(frame.iloc[[0, -1], ::-1]).tolist() == ["a", "c"]
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("folds", [StratifiedKFold(4), GroupKFold(3)])
def test_the_best_score_is_scikit_learns_on_the_same_folds(folds):
    groups = np.arange(80) % 7 if isinstance(folds, GroupKFold) else None
    model = TunedKNNClassifier(cv=folds, space=RAW | {"p": [1, 3]}).fit(ROWS, LABELS, groups)
    twin = KNeighborsClassifier(model.best_params_["k"], p=model.best_params_["p"])
    scores = cross_val_score(twin, ROWS, LABELS, groups=groups, cv=folds)
    assert model.best_score_ == pytest.approx(scores.mean())


def lopsided(a, b):
    return np.abs(a - b) @ [1, 2, 0]


@dataclass
class Unhashable:
    def __call__(self, a, b):
        return lopsided(a, b)


@pytest.mark.parametrize(
    ("space", "distances"),
    [
        ({"metric": [Unhashable()]}, naive.pairwise(lopsided, ROWS, QUERIES)),
        (RAW | {"metric": ["cosine"]}, naive.cosine(ROWS, QUERIES)),
        ({"metric": [lopsided]}, naive.pairwise(lopsided, ROWS, QUERIES)),
        (
            {"metric": [lambda a, b: 1, lambda a, b: lopsided(a, b)]},
            naive.pairwise(lopsided, ROWS, QUERIES),
        ),
        ({"similarity": [np.dot]}, -naive.pairwise(np.dot, ROWS, QUERIES)),
    ],
)
def test_tunes_and_predicts_with_other_metrics(space, distances):
    model = TunedKNNClassifier(space={"weights": ["uniform"]} | space).fit(ROWS, LABELS)
    shares = naive.shares(distances, LABELS, model.best_params_["k"])
    np.testing.assert_array_equal(model.predict(QUERIES), naive.winners(distances, LABELS, shares))


def test_precomputed_distances_give_the_same_study():
    folds = StratifiedKFold(4)
    direct = TunedKNNClassifier(cv=folds, space=RAW | {"p": [1]}).fit(ROWS, LABELS)
    given = TunedKNNClassifier(cv=folds, space=RAW | {"metric": ["precomputed"]})
    given.fit(naive.minkowski(ROWS, ROWS, 1), LABELS)
    np.testing.assert_array_equal(
        given.cv_results_["curve_error"], direct.cv_results_["curve_error"]
    )
    shares = given.predict_proba(naive.minkowski(ROWS, QUERIES, 1))
    np.testing.assert_array_equal(shares, direct.predict_proba(QUERIES))


def test_one_miss_cannot_ruin_log_loss():
    model = TunedKNNClassifier(cv=[([0, 1, 3], [2]), ([1, 2, 3], [0])], space=RAW | {"k": [3]})
    assert 0 < model.fit([[0], [1], [2], [9]], list("aaab")).predict_proba([[3]])[0, 1] < 0.5


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"space": {"scalar": ["none"]}}, "Did you mean 'scaler'"),
        ({"space": {"scaler": ["standrd"]}}, "Did you mean 'standard'"),
        ({"space": {"k": [2]}}, "odd"),
        ({"space": {"k": [999]}}, "Lower k"),
        ({"space": {"p": [0]}}, "space.p"),
        ({"space": {"p": []}}, "at least one"),
        ({"space": {"metric": ["precomputed"]}}, "square"),
        ({"n_trials": 0}, "n_trials"),
        ({"cv": 1}, "cv"),
        ({"scoring": "f2"}, "f1_macro"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        TunedKNNClassifier(**settings).fit(ROWS, LABELS)
