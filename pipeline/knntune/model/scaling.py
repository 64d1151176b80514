"""Put a table's columns on one footing, without looking at the labels."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from knntune.model.candidate import Scaler

Floats = NDArray[np.float64]

_MOST_KNOTS = 256  # Of the rank scaler's piecewise-linear map.
MOST_LEVELS = 32  # A column with more categories gets codes of this width, in place of one-hot.


@dataclass(frozen=True, eq=False)
class Scaling:
    """Numbers, scaled, and then the categories, as one point for each."""

    n_categories: NDArray[np.int64]
    centres: Floats  # For each numeric column: its median, which blanks take too.
    scales: Floats
    knots: Floats  # (numeric columns, knots): quantiles, if the scaler is "rank".

    def numbers(self, values: Floats) -> Floats:
        numbers = values[:, self.n_categories == 0] - self.centres
        numbers[np.isnan(numbers)] = 0
        for column, knots in enumerate(self.knots):
            distinct, first, counts = np.unique(knots, return_index=True, return_counts=True)
            numbers[:, column] = np.interp(numbers[:, column], distinct, first + (counts - 1) / 2)
        return numbers * self.scales


def fit_scaling(values: Floats, n_categories: NDArray[np.int64], scaler: Scaler) -> Scaling:
    # Sorted, so that not even rounding depends on the order of the rows. Blanks come last.
    columns = np.sort(values[:, n_categories == 0].T, axis=1)
    known = np.count_nonzero(columns == columns, axis=1)
    centres = np.nan_to_num(columns[np.arange(len(columns)), np.maximum(known - 1, 0) // 2])
    columns = np.nan_to_num(columns - centres[:, None])
    knots, spreads = np.empty((0, 0)), np.ones(len(columns))
    if scaler == "rank":
        places = np.linspace(0, len(values) - 1, min(len(values), _MOST_KNOTS)).round().astype(int)
        knots, spreads = np.sort(columns, axis=1)[:, places], spreads * (len(places) - 1)
    elif scaler != "none":
        spreads = np.ptp(columns, axis=1)
        if scaler == "standard":
            spreads *= np.std(columns / np.where(spreads > 0, spreads, 1)[:, None], axis=1)
    return Scaling(
        n_categories, centres, _shorten(1 / np.where(spreads > 1e-300, spreads, 1)), knots
    )


def _shorten(factors: Floats) -> Floats:
    """Round to 26 bits. Whole numbers then scale exactly, so equal gaps stay tied."""
    mantissas, exponents = np.frexp(factors)
    return np.ldexp(np.round(mantissas * 2**26), exponents - 26)


def category_points(levels: int) -> Floats:
    """A point for each category, all about equally far apart, and the origin for an unseen one."""
    if levels <= MOST_LEVELS:
        return np.eye(levels + 1, levels)
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (levels, MOST_LEVELS))
    return np.vstack([signs / MOST_LEVELS**0.5, np.zeros(MOST_LEVELS)])
