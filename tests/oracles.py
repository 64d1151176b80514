"""Each score beside scikit-learn's, which takes the truth, the estimates and sample weights."""

import numpy as np
from sklearn import metrics

from knntune.scores import SCORES
from knntune.tasks.task import Predictions

POSITIVE = 1


def _of_classes(metric, **options):
    return lambda y, shares, w: metric(y, shares.argmax(axis=1), sample_weight=w, **options)


def _of_numbers(metric):
    return lambda y, estimates, w: metric(y, estimates[:, 0], sample_weight=w)


ORACLES = {
    "accuracy": _of_classes(metrics.accuracy_score),
    "balanced_accuracy": _of_classes(metrics.balanced_accuracy_score),
    "f1": _of_classes(metrics.f1_score, labels=[POSITIVE], average="macro"),
    "average_precision": lambda y, shares, w: metrics.average_precision_score(
        y == POSITIVE, shares[:, POSITIVE], sample_weight=w
    ),
    "f1_macro": _of_classes(metrics.f1_score, average="macro"),
    "roc_auc": lambda y, shares, w: metrics.roc_auc_score(
        y, shares if shares.shape[1] > 2 else shares[:, 1], multi_class="ovr", sample_weight=w
    ),
    "log_loss": lambda y, shares, w: metrics.log_loss(y, shares, sample_weight=w),
    "rmse": _of_numbers(metrics.root_mean_squared_error),
    "mae": _of_numbers(metrics.mean_absolute_error),
    "r2": _of_numbers(metrics.r2_score),
}


def scorings_of(task):
    return [name for name, score in SCORES.items() if score.task is task]


def predictions(task, truth, estimates, weights=None):
    weights = np.ones(len(truth)) if weights is None else weights
    return Predictions(task, np.arange(len(truth)) + 1, truth, weights, estimates)


def recalls(test):
    return metrics.recall_score(test.truth, test.predicted, average=None, zero_division=0)


def not_repetition(estimator):
    """The one check of scikit-learn's that every estimator is expected to fail, on any input."""
    reason = "A sample weight multiplies a row's vote, and k still counts rows."
    kinds = "dense", "sparse"
    return {f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in kinds}
