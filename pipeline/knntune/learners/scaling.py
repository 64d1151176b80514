"""Put a table's columns on one footing, without looking at the labels."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

from knntune.learners.embedding import RANK, VALUE, Embedding, shorten
from knntune.tables.schema import Schema

Floats = NDArray[np.float64]
Scaler = Literal["standard", "minmax", "rank", "none"]

_MOST_KNOTS = 128  # Of the piecewise-linear map from values to ranks.
MOST_ONE_HOT = 32  # A column with more categories gets random codes of this width instead.


def fit_scaling(values: Floats, schema: Schema, scaler: Scaler) -> Embedding:
    n_categories = schema.n_categories
    numeric = np.flatnonzero(n_categories == 0)
    # Sorted, so that not even rounding depends on the order of the rows. Blanks come last.
    columns = np.sort(values.T[numeric], axis=1)
    known = np.count_nonzero(columns == columns, axis=1)
    middles = np.take_along_axis(columns, np.c_[(known - 1) // 2, known // 2], axis=1)
    medians = np.where(known, middles[:, 0] / 2 + middles[:, 1] / 2, 0.0)
    for c in np.flatnonzero(known < len(values)):
        columns[c, known[c] :] = medians[c]
        columns[c].sort()

    centres, spreads = np.zeros(len(numeric)), np.ones(len(numeric))
    if scaler in ("minmax", "standard"):
        centres, ranges = columns[:, 0], np.ptp(columns, axis=1)
        spreads = np.where(ranges > 1e-300, ranges, 1)
    if scaler == "standard":
        units = (columns - centres[:, None]) / spreads[:, None]  # Their squares cannot overflow.
        centres = centres + shorten(units.mean(axis=1) * spreads, bits=20)
        spreads *= np.where(ranges > 1e-300, units.std(axis=1), 1)
    weights = np.zeros((3, len(numeric)))
    weights[RANK if scaler == "rank" else VALUE] = shorten(1 / spreads)
    weights[:, np.isin(numeric, list(schema.wide))] = 0
    tables = tuple(_category_points(levels) for levels in n_categories if levels)
    equal = np.ones(len(n_categories))
    # A number may lie past the known range by as much again. New dates nearly always lie past it.
    is_number = [schema.used[at].kind == "numeric" for at in numeric]
    margins = np.where(is_number, columns[:, -1] - columns[:, 0], 0.0)
    margins[np.isin(numeric, list(schema.wide))] = np.inf
    return Embedding(
        numeric, medians, centres.copy(), _knots(columns), margins, weights, tables, equal
    )


def _knots(columns: Floats) -> Floats:
    """Quantiles of sorted columns, and their ranks from 0 to 1. Equal values share a rank."""
    rows = columns.shape[1]
    at = np.linspace(0, rows - 1, min(rows, _MOST_KNOTS)).round().astype(int)

    def before(ordered: Floats) -> NDArray[np.int32]:
        """For each value, how many come before the first that equals it."""
        starts = np.zeros(ordered.shape, np.int32)
        starts[:, 1:] = (ordered[:, 1:] != ordered[:, :-1]) * np.arange(1, rows, dtype=np.int32)
        return np.maximum.accumulate(starts, axis=1, out=starts)

    ranks = before(columns)[:, at] + rows - before(columns[:, ::-1])[:, rows - 1 - at]
    return np.array([columns[:, at], ranks / (2 * rows)], order="C")


def _category_points(levels: int) -> Floats:
    """A point for each category, all about equally far apart, and the origin for an unseen one."""
    if levels <= MOST_ONE_HOT:
        return np.eye(levels + 1, levels)
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (levels, MOST_ONE_HOT))
    return np.vstack([signs / MOST_ONE_HOT**0.5, np.zeros(MOST_ONE_HOT)])
