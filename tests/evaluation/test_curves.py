"""Every point of a curve is the score of a model fitted at exactly that point."""

import numpy as np
import pytest
from sklearn import metrics
from sklearn.preprocessing import MinMaxScaler, StandardScaler

import naive
from knntune.evaluation.curves import Evaluator
from knntune.evaluation.scores import SCORINGS, score
from knntune.evaluation.splits import make_folds
from knntune.model.candidate import Geometry, Similarity
from knntune.model.fitted import fit_model
from knntune.model.votes import TAPERS
from knntune.tables.dataset import make_dataset

KS = list(range(1, 40, 2))
VOTES = [(weights, "none") for weights in TAPERS] + [("uniform", "balanced")]
ORACLES = {
    "accuracy": lambda y, shares: metrics.accuracy_score(y, shares.argmax(axis=1)),
    "balanced_accuracy": lambda y, shares: metrics.balanced_accuracy_score(
        y, shares.argmax(axis=1)
    ),
    "f1_macro": lambda y, shares: metrics.f1_score(y, shares.argmax(axis=1), average="macro"),
    "roc_auc": lambda y, shares: metrics.roc_auc_score(
        y, shares if shares.shape[1] > 2 else shares[:, 1], multi_class="ovr"
    ),
    "log_loss": metrics.log_loss,
}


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
            dataset.labels[train],
        )
        for curve, (weights, class_weight) in zip(curves, VOTES, strict=True):
            weights = "similarity" if similar and weights == "distance" else weights
            balance = 1 / np.bincount(labels) if class_weight == "balanced" else None
            shares = (naive.shares(distances, labels, k, weights, balance) for k in KS)
            wrong = [naive.winners(distances, labels, s) != dataset.labels[valid] for s in shares]
            np.testing.assert_allclose(curve.fold_errors[fold], np.mean(wrong, axis=1), atol=1e-12)
    for curve in curves:
        np.testing.assert_allclose(
            curve.scores["error"], curve.fold_errors.mean(axis=0), atol=1e-11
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


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("scoring", SCORINGS)
def test_each_score_is_scikit_learns_for_the_model_at_that_point(scoring, classes):
    dataset = table(5, False, classes)
    folds, votes = make_folds(dataset, 3, 0), [("uniform", "none"), ("distance", "sqrt")]
    for curve in Evaluator(dataset, folds, votes, scoring, 2).curves(Geometry(), KS):
        for point in (0, 1, 7, 19):
            expected = []
            for train, valid in folds:
                model = fit_model(dataset.take(train), curve.at(point))
                truth, shares = dataset.labels[valid], model.probabilities(dataset.values[valid])
                expected.append(ORACLES[scoring](truth, shares))
                assert score(scoring, truth, shares) == pytest.approx(expected[-1])
            assert curve.scores[scoring][point] == pytest.approx(np.mean(expected), abs=1e-10)
