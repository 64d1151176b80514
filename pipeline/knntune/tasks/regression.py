"""Regression: the targets are numbers, and the estimates are a prediction and its 90% interval.

The interval is a normalised conformal one (Papadopoulos, Vovk and Gammerman, 2011). Each
out-of-fold residual is divided by how much that row's neighbours disagree, and the quantiles of
those ratios are scaled back by each new row's own disagreement.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from knntune.errors import UserError, rounded
from knntune.neighbors.compiling import kernel
from knntune.neighbors.votes import Ballots, Poll, offset_of, tied_amount, vote_terms
from knntune.tables.encoded import values_of
from knntune.tables.exclusions import MIN_ROWS
from knntune.tables.inference import respelled
from knntune.tables.labels import one_column
from knntune.tables.schema import Column, Schema
from knntune.tasks.task import (
    FEW_INDICATORS,
    Aim,
    Answers,
    Floats,
    Labelled,
    MeanLoss,
    Predictions,
    Review,
    Scatter,
    SoftLoss,
    Table,
    TargetColumn,
    Targets,
    Task,
    effective_rows,
)

COVERAGE = 0.9
LARGEST = 1e100  # Sums of squares must stay finite.
# Set by benchmarks/accuracy.py. Disagreement is measured among at least this many neighbours. One
# of these multiples of its mean is added to it, as neighbours may agree and still be wrong.
_FEWEST_HEARD, _CUSHIONS = 15, (0.1, 0.25, 0.5, 1, 2, 4)
_LEAST_SOFT_ERROR = 1e-3  # As a share of the variance. It keeps the logarithm finite.
_STRATA, _STRATUM_ROWS = 8, 10  # The most strata, and the fewest rows in each.
_REVIEWED_PARTS = 5
_FEWEST_JUDGED, _SELDOM = 15, 0.7  # A range with so many rows is named if it holds fewer.


@dataclass(frozen=True, eq=False)
class NumberAnswers(Answers):
    means: Floats  # (rows, ks): the predictions less `origin`.
    origin: float = 0.0

    @property
    def predictions(self) -> Floats:
        return self.means + self.origin

    @cached_property
    def residuals(self) -> Floats:
        """(rows, ks): the truth less the prediction."""
        return (self.truth - self.origin)[:, None] - self.means


class Margins(NamedTuple):
    """How many times (disagreement + cushion) an interval reaches to each side."""

    cushion: float
    below: float
    above: float


_UNCALIBRATED = Margins(math.nan, math.nan, math.nan)


def _as_likelihood(variance: float) -> tuple[float, float]:
    """The loss of normal errors with this variance, and its slope."""
    variance += _LEAST_SOFT_ERROR
    return math.log(variance) / 2, 1 / (2 * variance)


@dataclass(frozen=True, eq=False)
class Regression(Task):
    """Targets are the numbers themselves."""

    column: Column  # How the label is spelt.
    # Votes average the targets less this, so that a large offset costs no digits.
    origin: float = 0.0
    is_never_negative: bool = False  # Then no interval is, either.
    margins: Margins = _UNCALIBRATED

    name = "regression"
    error_score, fit_score = "rmse", "r2"
    default_score = smooth_score = "rmse"
    constant_rival, linear_rival = "mean", "linear regression"
    details = "interval"
    has_order = True
    # The squared error of the soft neighbours' mean (Weinberger and Tesauro, 2007).
    soft_loss = SoftLoss(np.square, (0.0, 2.0, 1.0, 0.0), _as_likelihood)

    @classmethod
    def of(cls, column: Column, targets: Targets) -> Self:
        low, high = float(targets.min()), float(targets.max())
        _check_size(column.name, targets)
        # Numbers within a factor of 2 of each other subtract exactly.
        origin = low if 0 < high < 2 * low or 2 * high < low < 0 else 0.0
        return cls(column, origin, low >= 0)

    @classmethod
    def read(cls, column: TargetColumn) -> Labelled:
        if column.numbers[0].kind != "numeric":
            raise UserError(f"The label {column.name!r} holds dates. Choose one with numbers.")
        return cls._labelled(*column.numbers)

    @classmethod
    def given(cls, y: Any, name: str) -> Labelled:
        column = Column(name, "numeric")
        return cls._labelled(column, column.encode(pd.Series(one_column(y))))

    def read_like(self, column: TargetColumn) -> Labelled:
        cells = column.cells.to_frame(self.column.name)
        numbers = values_of(respelled(Schema((self.column,)), cells, column.hints).encode(cells))[
            :, 0
        ]
        rows = np.flatnonzero(~np.isnan(numbers))
        _check_size(column.name, numbers[rows])
        return Labelled(self, rows, numbers[rows])

    @classmethod
    def _labelled(cls, column: Column, numbers: Floats) -> Labelled:
        targets = numbers[rows := np.flatnonzero(~np.isnan(numbers))]
        if not len(rows) or targets.min() == targets.max():
            found = f"one value, {rounded(targets[0])}" if len(rows) else "only blanks (NaN)"
            raise UserError(f"The label {column.name!r} has {found}. Choose one that varies.")
        return Labelled(cls.of(column, targets), rows, targets)

    def strata(self, targets: Targets) -> NDArray[np.int32]:
        return _parts(targets, min(_STRATA, len(targets) // _STRATUM_ROWS))

    def is_copied_by(self, values: Floats, targets: Targets) -> bool:
        """A column that merely decides the target may be a real predictor, so it must equal it."""
        filled = ~np.isnan(values)
        return bool(filled.sum() >= MIN_ROWS and (values[filled] == targets[filled]).all())

    def summary(self, targets: Targets) -> dict[str, Any]:
        low, median, high = np.quantile(targets, [0, 0.5, 1]).tolist()
        return {"numbers": {"min": low, "median": median, "max": high}}

    def describe(self, targets: Targets) -> str:
        low, median, high = map(rounded, self.summary(targets)["numbers"].values())
        spelling = f" ({self.column.note})" if self.column.note else ""
        return f"numbers from {low} to {high}, with a median of {median}{spelling}"

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"column": Schema((self.column,)).to_dict()}

    @classmethod
    def from_dict(cls, saved: dict[str, Any], targets: Targets) -> Self:
        (column,) = Schema.from_dict(saved["column"]).columns
        return cls(column, saved["origin"], saved["is_never_negative"], Margins(*saved["margins"]))

    def indicators(self, targets: Targets, most: int = FEW_INDICATORS) -> Floats:
        return self.soft_targets(targets)[:, None]

    def soft_targets(self, targets: Targets) -> Floats:
        centred = targets - targets.min()  # First, so that an offset moves no digit.
        centred -= centred.mean()
        return centred / (centred.std() or 1)

    @property
    def width(self) -> int:
        return 3

    def ballots(self, targets: Targets, weights: Floats | None) -> Ballots:
        amounts, numbers = np.empty((len(targets), 3)), targets - self.origin
        amounts[:, 0] = 1 if weights is None else weights
        amounts[:, 1] = amounts[:, 0] * numbers
        amounts[:, 2] = amounts[:, 1] * numbers
        return Ballots(np.zeros(len(targets), np.int32), amounts)

    def bin_weights(self, targets: Targets, weights: Floats | None, class_weight: str) -> Floats:
        return np.ones(1)

    def count(
        self, poll: Poll, ks: NDArray[np.int64], truth: Targets, weights: Floats, whole: bool
    ) -> NumberAnswers:
        return NumberAnswers(truth, weights, _means(poll, ks, 1)[0], self.origin)

    def reach(self, k: int) -> int:
        return max(k, _FEWEST_HEARD)

    def averages(self, poll: Poll, k: int, smoothing: float) -> Floats:
        """The prediction, and the standard deviation of all the neighbours' targets."""
        means, squares = _means(poll, np.array([k, poll.closeness.shape[1]]), 2)
        variances = (squares[:, 1] - means[:, 1] ** 2).clip(0)
        return np.column_stack([means[:, 0] + self.origin, np.sqrt(variances)])

    def winners(self, poll: Poll, k: int) -> Targets:
        return _means(poll, np.array([k]), 1)[0, :, 0] + self.origin

    def residuals(self, averages: Floats, truth: Targets) -> Floats:
        return averages[:, :1] - truth[:, None]

    def calibrated(self, held_out: Predictions, aim: Aim) -> Self:
        """With the cushion that is best by Winkler's score: narrow, and seldom far off."""
        (predictions, spreads), weights = held_out.estimates.T, held_out.weights
        residuals = held_out.truth - predictions
        # A new row may rank anywhere among these, which calls for a slightly higher quantile.
        level = min(1, (1 + COVERAGE) / 2 * (1 + 1 / effective_rows(weights)))

        def fit(cushion: float) -> Margins:
            ratios = np.outer([-1, 1], residuals / (spreads + cushion))
            ends = np.quantile(ratios, level, axis=1, weights=weights, method="inverted_cdf")
            return Margins(cushion, *ends.clip(0).tolist())

        def winkler(margins: Margins) -> float:
            below, above = np.outer(margins[1:], spreads + margins.cushion)
            beyond = np.maximum(residuals - above, -residuals - below).clip(0)
            return weights @ (below + above + 2 / (1 - COVERAGE) * beyond)

        usual = float(np.average(spreads, weights=weights)) or 1.0
        return replace(self, margins=min((fit(usual * c) for c in _CUSHIONS), key=winkler))

    def conclude(self, averages: Floats) -> Floats:
        cushion, below, above = self.margins
        estimates = averages[:, :1] + (averages[:, 1:] + cushion) * [0, -below, above]
        estimates[:, 0] = averages[:, 0]
        return estimates.clip(0) if self.is_never_negative else estimates

    def decide(self, estimates: Floats) -> Targets:
        return estimates[:, 0].copy()

    def decode(self, targets: Targets, form: str = "typed") -> NDArray[Any]:
        return targets

    def detail_table(self, estimates: Floats) -> pd.DataFrame:
        return pd.DataFrame(estimates, columns=["prediction", "low", "high"])

    def answer_table(self, estimates: Floats, form: str) -> pd.DataFrame:
        return self.detail_table(estimates)

    def answers(self, test: Predictions) -> NumberAnswers:
        return NumberAnswers(test.truth, test.weights, test.estimates[:, :1])

    def losses(self, test: Predictions) -> Floats:
        return (test.truth - test.predicted) ** 2

    def error_bounds(self, loss: MeanLoss | None) -> tuple[float, float]:
        """Even on a log scale, as squared errors have a long tail."""
        if loss is None:
            return 0.0, math.inf
        factor = math.exp(min(99, loss.quantile * loss.variance**0.5 / (2 * loss.mean or 1)))
        return math.sqrt(loss.mean) / factor, math.sqrt(loss.mean) * factor

    def constant(self, targets: Targets, weights: Floats | None) -> Floats:
        return np.array([np.average(targets, weights=weights)])

    def rivals(self) -> tuple[Any, Any]:
        from sklearn.ensemble import RandomForestRegressor  # Serving does without them.
        from sklearn.linear_model import Ridge

        return Ridge(), RandomForestRegressor(max_features=0.5)

    def rival_estimates(
        self, fit: Callable[[Targets], Any], targets: Targets, queries: Floats
    ) -> Floats:
        """A tree would lose the digits of targets with a large offset or a tiny spread."""
        predictions = fit(self.soft_targets(targets)).predict(queries)
        return predictions[:, None] * targets.std() + targets.mean()

    def verdicts(self, test: Predictions) -> Iterator[str]:
        share = np.average(_is_covered(test), weights=test.weights)
        width = np.average(np.ptp(test.estimates, axis=1), weights=test.weights)
        yield (
            f"The predictions' {COVERAGE:.0%} intervals held the true value for {share:.1%} of the "
            f"test rows, at a mean width of {rounded(width)}."
        )
        for span, own in _ranges(test.predicted):
            if own.sum() >= _FEWEST_JUDGED and (held := _is_covered(test)[own].mean()) < _SELDOM:
                yield f"Of the predictions from {span}, they held only {held:.0%}."

    def review(self, test: Predictions, targets: Targets) -> Review:
        predicted, residuals = test.predicted, test.truth - test.predicted
        rows = []
        for span, own in _ranges(predicted):
            squares, residual, covered = np.average(
                [residuals[own] ** 2, residuals[own], _is_covered(test)[own]], 1, test.weights[own]
            )
            figures = rounded(squares**0.5), rounded(residual), f"{covered:.0%}"
            rows.append([span, f"{own.sum():,}", *figures])
        table = Table(["Predicted", "Rows", "RMSE", "Mean residual", "In the interval"], rows)
        charts: dict[str, Any] = {
            "predicted_against_true.png": Scatter(
                "Predicted against true",
                "A right prediction lies on the line.",
                "True",
                "Predicted",
                test.truth,
                predicted,
                1,
            ),
            "residuals.png": Scatter(
                "Residuals",
                "Above the line, the prediction was too low.",
                "Predicted",
                "True less predicted",
                predicted,
                residuals,
                0,
            ),
        }
        return Review("Where the predictions miss", charts, table, table)


def _check_size(name: str, targets: Targets) -> None:
    if np.abs(targets).max(initial=0) > LARGEST:
        raise UserError(f"The label {name!r} has numbers beyond {LARGEST:g}. Rescale it.")


def _parts(numbers: Floats, most: int) -> NDArray[np.int32]:
    """Codes from 0 for ranges with about as many rows each. Equal numbers are never parted."""
    _, codes, counts = np.unique(numbers, return_inverse=True, return_counts=True)
    middles = (counts.cumsum() - counts / 2) * max(1, most) // len(numbers)
    return np.unique(middles, return_inverse=True)[1].astype(np.int32)[codes]


def _ranges(predicted: Floats) -> Iterator[tuple[str, NDArray[np.bool_]]]:
    """A few ranges of the predictions: each in words, and its rows."""
    parts = _parts(predicted, _REVIEWED_PARTS)
    for own in np.arange(parts.max() + 1)[:, None] == parts:
        yield f"{rounded(predicted[own].min())} to {rounded(predicted[own].max())}", own


def _is_covered(test: Predictions) -> NDArray[np.bool_]:
    return (test.estimates[:, 1] <= test.truth) & (test.truth <= test.estimates[:, 2])


def _means(poll: Poll, ks: NDArray[np.int64], powers: int) -> Floats:
    """(powers, queries, ks): the vote's mean of the targets less the origin, and of the squares."""
    sums = np.empty((1 + powers, len(poll.closeness), len(ks)))
    _average(poll, ks, sums)
    return sums[1:]


@kernel
def _average(poll: Poll, ks: NDArray[np.int64], out: Floats) -> None:
    """Each amount of the ballots, summed over each query's neighbours at each k, over the first."""
    for q in range(len(poll.closeness)):
        distances, rows, own = poll.found.distances[q], poll.found.indices[q], poll.closeness[q]
        ties = poll.found.ties[q, 0]
        for j in range(len(out)):
            # Of the rows inside the radius: by closeness, offset and its square. Of those at it.
            sums = firsts = seconds = tied = n_tied = 0.0
            inside = reached = 0
            for column in range(len(ks)):
                k = ks[column]
                radius = distances[k - 1]
                if k > reached:
                    while distances[inside] < radius:
                        amount, offset = poll.amounts[rows[inside], j], offset_of(distances, inside)
                        sums += amount * own[inside]
                        firsts += amount * offset
                        seconds += amount * offset * offset
                        inside += 1
                    reached, tied = inside, 0.0
                    while reached < len(distances) and distances[reached] == radius:
                        tied += poll.amounts[rows[reached], j]
                        reached += 1
                    n_tied = reached - inside
                    if reached == len(distances) and ties[0] > n_tied:
                        n_tied, tied = ties[0], tied_amount(ties, j)
                b, d, seats = vote_terms(distances, own, poll.taper, k, inside)
                out[j, q, column] = (sums + b * firsts + d * seconds) * n_tied + seats * tied
        for column in range(len(ks)):
            for j in range(1, len(out)):
                if out[0, q, column] > 0:
                    out[j, q, column] /= out[0, q, column]
                else:  # No neighbour has a vote, so the nearest row decides.
                    out[j, q, column] = poll.amounts[rows[0], j] / poll.amounts[rows[0], 0]
