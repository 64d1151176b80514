"""Every point of a curve is the score of a model fitted at exactly that point."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.preprocessing import MinMaxScaler, StandardScaler

import naive
from knntune.datasets.loading import make_dataset
from knntune.evaluation.curves import Evaluator
from knntune.evaluation.splits import make_folds
from knntune.model.candidate import Geometry, Similarity
from knntune.model.fitted import fit_model
from knntune.neighbors.votes import TAPERS
from knntune.scores import SCORES
from knntune.tasks import Classification, Regression
from oracles import ORACLES, POSITIVE, predictions

KS = list(range(1, 40, 2))
VOTES = [(weights, "none") for weights in TAPERS] + [("uniform", "balanced")]


def table(seed, ties, classes=3):
    rng = np.random.default_rng(seed)
    values = rng.integers(0, 3, (90, 3)) if ties else rng.lognormal(size=(90, 3)) * [1, 10, 100]
    labels = np.where(rng.random(90) < 0.5, values[:, 0] > 1, rng.integers(0, classes, 90))
    return make_dataset(values.astype(float), labels)


def assert_naive_errors(dataset, geometry, measure):
    folds, similar = make_folds(dataset, 3, 0), isinstance(geometry.metric, Similarity)
    curves = Evaluator(dataset, folds, VOTES, "accuracy", 2).curves(geometry, KS)
    for fold, (train, valid) in enumerate(folds):
        distances, labels = (
            measure(dataset.values[train], dataset.values[valid]),
            dataset.targets[train],
        )
        for curve, (weights, class_weight) in zip(curves, VOTES, strict=True):
            weights = "similarity" if similar and weights == "distance" else weights
            balance = 1 / np.bincount(labels) if class_weight == "balanced" else None
            shares = (naive.shares(distances, labels, k, weights, balance) for k in KS)
            wrong = [naive.winners(distances, labels, s) != dataset.targets[valid] for s in shares]
            np.testing.assert_allclose(
                curve.by_fold["error"][fold], np.mean(wrong, axis=1), atol=1e-12
            )
    for curve in curves:
        np.testing.assert_allclose(
            curve.scores["error"], curve.by_fold["error"].mean(axis=0), atol=1e-11
        )


@pytest.mark.parametrize("p", [1, 2, np.inf])
@pytest.mark.parametrize("seed", range(2))
def test_every_point_among_many_ties(seed, p):
    assert_naive_errors(
        table(seed, True), Geometry(p, "none"), lambda x, q: naive.minkowski(x, q, p)
    )


@pytest.mark.parametrize(
    ("scaler", "twin"), [("standard", StandardScaler), ("minmax", MinMaxScaler)]
)
def test_scalers_are_fitted_on_each_folds_training_rows(scaler, twin):
    def measure(rows, queries):
        scale = twin().fit(rows).transform
        return naive.minkowski(scale(rows), scale(queries), 1.5)

    assert_naive_errors(table(2, False), Geometry(1.5, scaler), measure)


def test_the_rank_scaler():
    def measure(rows, queries):
        def ranks(points):
            places, columns = np.arange(len(rows)), np.sort(rows, axis=0).T
            return np.array(
                [np.interp(x, c, places) for x, c in zip(points.T, columns, strict=True)]
            ).T

        return naive.minkowski(ranks(rows), ranks(queries), 2)

    assert_naive_errors(table(3, False), Geometry(2, "rank"), measure)


def hamming(a, b):
    return np.count_nonzero(a != b)


@pytest.mark.parametrize(
    ("metric", "ties", "measure"),
    [
        ("cosine", False, naive.cosine),
        (hamming, True, lambda x, q: naive.pairwise(hamming, x, q)),
        (Similarity(np.dot), True, lambda x, q: -naive.pairwise(np.dot, x, q)),
    ],
)
def test_other_metrics_see_unscaled_columns_as_they_are(metric, ties, measure):
    assert_naive_errors(table(4, ties), Geometry(scaler="none", metric=metric), measure)


def numbers(seed, ties):
    dataset, rng = table(seed, ties), np.random.default_rng(seed)
    values = dataset.values if ties else rng.random((90, 3))
    return make_dataset(values, values[:, 0] + rng.normal(size=90), task=Regression)


def weighted(dataset):
    """Their sums are exact, so probabilities that tie on paper also tie for ROC AUC."""
    return replace(dataset, weights=np.random.default_rng(9).integers(1, 40, len(dataset)) / 8)


@pytest.mark.parametrize("weigh", [lambda dataset: dataset, weighted])
@pytest.mark.parametrize(("p", "ties"), [(1, True), (2, True), (np.inf, True), (1.5, False)])
def test_every_point_of_a_regression(p, ties, weigh):
    dataset, votes = weigh(numbers(2, ties)), VOTES[:4]
    folds = make_folds(dataset, 3, 0)
    curves = Evaluator(dataset, folds, votes, "rmse", 2).curves(Geometry(p, "none"), KS)
    for fold, (train, valid) in enumerate(folds):
        distances = naive.minkowski(dataset.values[train], dataset.values[valid], p)
        for curve, (vote, _) in zip(curves, votes, strict=True):
            known = dataset.targets[train], dataset.weights_at(train)
            means = np.array([naive.means(distances, *known, k, vote) for k in KS])
            squares = np.average(
                (means - dataset.targets[valid]) ** 2, 1, dataset.weights_at(valid)
            )
            np.testing.assert_allclose(curve.by_fold["error"][fold], squares**0.5, rtol=1e-11)


@pytest.mark.parametrize("weigh", [lambda dataset: dataset, weighted])
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("scoring", SCORES)
def test_each_score_is_scikit_learns_for_the_model_at_that_point(scoring, classes, weigh):
    tables = {Classification: table(5, False, classes), Regression: numbers(classes, False)}
    dataset = weigh(tables[SCORES[scoring].task])
    folds, votes = make_folds(dataset, 3, 0), [("uniform", "none"), ("distance", "sqrt")]
    if SCORES[scoring].needs_positive:
        dataset = replace(dataset, task=replace(dataset.task, positive=POSITIVE))
    for curve in Evaluator(dataset, folds, votes, scoring, 2).curves(Geometry(), KS):
        for point in (0, 1, 7, 19):
            expected = []
            for train, valid in folds:
                own, candidate = dataset.take(train), curve.at(point)
                if SCORES[scoring].counts_decisions:  # Class weights then act as sample weights.
                    known = own.targets, own.weights, candidate.class_weight
                    factors = own.task.bin_weights(*known)[own.targets]
                    own = replace(own, weights=dataset.weights_at(train) * factors)
                estimates = fit_model(own, candidate).estimate(dataset.values[valid])
                tested = dataset.targets[valid], estimates, dataset.weights_at(valid)
                expected.append(ORACLES[scoring](*tested))
                own = SCORES[scoring].of(predictions(dataset.task, *tested))
                assert own == pytest.approx(expected[-1])
            assert curve.scores[scoring][point] == pytest.approx(np.mean(expected), abs=1e-10)
