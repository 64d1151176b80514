"""How far a figure from the test rows can be trusted.

Related rows tend to be right or wrong together, so variances are taken between clusters of them.
"""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from knntune.datasets.dataset import Dataset
from knntune.evaluation.splits import Rows
from knntune.scores.score import Score
from knntune.tasks.task import MeanLoss, Predictions, effective_rows

UPPER_QUANTILE = 0.975
# Few enough stretches of rows that one says little about the next, enough to give a variance.
STRETCHES = 10
# A comparison is recomputed this often. More would narrow its margin by at most 7%.
JACKKNIFE_PARTS = 20


def find_clusters(dataset: Dataset, tested: Rows) -> Rows:
    """A code from 0 for each tested row: its group, else its stretch of rows, else its record."""
    order = dataset.places if dataset.times is None else dataset.times
    if dataset.groups is not None and np.ptp(dataset.groups[tested]) > 0:
        clusters = dataset.groups[tested]
    elif order is not None and np.ptp(order[tested]) > 0:
        clusters = order[tested].argsort(kind="stable").argsort() * STRETCHES // len(tested)
    else:
        clusters = tested if dataset.records is None else dataset.records[tested]
    return pd.factorize(clusters)[0]


def error_interval(
    test: Predictions, clusters: Rows, inflation: float = 1.0
) -> tuple[float, float]:
    """At 95%. `inflation` multiplies the variance, for dependence that the clusters do not show."""
    losses, weights = test.task.losses(test), test.weights / test.weights.sum()
    mean, sizes = float(np.average(losses, weights=test.weights)), np.bincount(clusters, weights)
    effective = effective_rows(weights), effective_rows(sizes)
    if (freedom := min(len(sizes), round(effective[0], 6)) - 1) < 1:
        return test.task.error_bounds(None)
    residuals = np.bincount(clusters, weights * (losses - mean))
    variance = float(residuals @ residuals) * len(sizes) / (len(sizes) - 1)
    quantile = stdtrit(freedom, UPPER_QUANTILE) * inflation**0.5
    return test.task.error_bounds(MeanLoss(mean, variance, *effective, quantile))


def score_interval(
    test: Predictions, score: Score, clusters: Rows, inflation: float = 1.0
) -> tuple[float, float]:
    """At 95%, for any score."""
    if score.of_error:
        low, high = sorted(map(score.of_error, error_interval(test, clusters, inflation)))
        return low, high
    margins = paired_margins(lambda rows: {"": score.of(test.take(rows))}, clusters, inflation)
    if np.isnan(value := score.of(test)):
        return value, value
    if np.isnan(margin := margins.item()):
        return score.bounds
    if margin == 0 and score.unit != "target":  # The rule of three, for the rarest kind of row.
        margin = 3 / np.unique(test.task.strata(test.truth), return_counts=True)[1].min()
    low, high = np.clip([value - margin, value + margin], *score.bounds).tolist()
    return low, high


def paired_margins(
    leads: Callable[[Rows], Mapping[str, float]], clusters: Rows, inflation: float = 1.0
) -> pd.Series:
    """The 95% margin of each of `leads(rows)`, differences of two scores on the same rows.

    A jackknife that leaves out whole clusters, so it serves any score, F1 and ROC AUC included.
    A margin is NaN where the rows are too few to give one.
    """
    parts = np.random.default_rng(0).permutation(clusters.max() + 1)[clusters] % JACKKNIFE_PARTS
    n_parts = parts.max() + 1
    if n_parts < 2:
        return pd.Series(np.nan, list(leads(np.arange(len(parts)))))
    repeats = pd.DataFrame([leads(np.flatnonzero(parts != part)) for part in range(n_parts)])
    variances = (n_parts - 1) * repeats.var(ddof=0) * inflation
    return stdtrit(n_parts - 1, UPPER_QUANTILE) * variances**0.5
