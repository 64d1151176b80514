"""Tell from a file's label whether it holds classes or measures something.

Words and a few numbers are classes, and many numbers are a measure. In between, whole numbers may
be prices or codes. Rows with neighbouring prices resemble each other about as much as rows with the
same price, and rows with neighbouring codes do not.
"""

import re

import numpy as np
import pandas as pd

from knntune.errors import UserError
from knntune.tables.cells import distinct
from knntune.tables.encoded import values_of
from knntune.tables.evidence import Evidence
from knntune.tables.fitting import fit_schema
from knntune.tables.inference import holds_numbers
from knntune.tables.labels import MANY_CLASSES, MAX_FRACTIONS, MIN_ROWS_EACH
from knntune.tables.limits import MAX_CLASSES
from knntune.tables.numbers import is_whole
from knntune.tasks.classification import Classification
from knntune.tasks.regression import Regression
from knntune.tasks.task import Floats, Rows, TargetColumn, Task

_PADDED = re.compile(r"0\d+")
_FEWEST_MEASURED = 5  # Different numbers, even in a table of a few rows.
# Rows of one value must be alike by this many standard errors. Then those of neighbouring values
# have at most the first share of that likeness for codes, and at least the second for a measure.
_SIGNIFICANT, _AS_CODES, _AS_MEASURE = 4, 0.35, 0.6
_MOST_COLUMNS, _MOST_CATEGORIES = 200, 20
# If the columns show nothing: a measure has this share of rare values, and codes fill less than
# this share of their range.
_RARE_SHARE, _SPARSE = 0.1, 0.2


def choose_task(column: TargetColumn) -> tuple[type[Task], str]:
    """The task, and why: a clause that follows "because"."""
    if kind := column.hints.kinds.get(column.name):
        return Regression if kind == "numeric" else Classification, f"the label is declared {kind}"
    if not holds_numbers(column.table, column.name, column.hints):
        return Classification, "the label holds categories"
    if any(map(_PADDED.fullmatch, Evidence.of(column.cells).texts)):
        return Classification, "the label has leading zeros, as codes do"
    try:
        numbers = column.numbers[1]
    except UserError as error:
        if len(distinct(column.cells)[1]) <= MANY_CLASSES:
            return Classification, "the label has only a few values"
        error.args = (f"{error} If the label holds classes, give --task classification.",)
        raise
    rows = np.flatnonzero(~np.isnan(numbers))
    values, codes, counts = np.unique(numbers[rows], return_inverse=True, return_counts=True)
    has = f"the label has {len(values):,} different numbers in {len(rows):,} rows"
    few = MANY_CLASSES if is_whole(values) else MAX_FRACTIONS
    if len(values) < _FEWEST_MEASURED or (len(values) <= few and np.median(counts) > 1):
        return Classification, f"the label has only {len(values)} values"
    if (
        not is_whole(values)
        or np.median(counts) == 1
        or len(values) > min(MAX_CLASSES, len(rows) / MIN_ROWS_EACH)
    ):
        return Regression, has

    likeness = _likeness_of_neighbours(column, rows, codes)
    if likeness is None:
        step = np.gcd.reduce(np.diff(values).astype(np.int64))
        if np.mean(counts == 1) >= _RARE_SHARE:
            return Regression, f"{has}, many of them only once"
        if counts.min() >= MIN_ROWS_EACH and len(values) * step < _SPARSE * np.ptp(values):
            return Classification, f"{has}, which all recur and lie far apart, as codes do"
    elif likeness >= _AS_MEASURE:
        return Regression, f"{has}, and rows with near numbers are alike"
    elif likeness <= _AS_CODES:
        return Classification, f"{has}, and rows with near numbers are not alike"
    raise UserError(
        f"The label {column.name!r} has {len(values):,} different whole numbers, and the table "
        "does not show whether they are amounts or the codes of classes. Give --task regression or "
        "--task classification."
    )


def _likeness_of_neighbours(column: TargetColumn, rows: Rows, codes: Rows) -> float | None:
    """How alike rows with successive values are, as a share of how alike those with one value are.

    None if rows with one value are no more alike than any others.
    """
    table = column.table.drop(columns=column.name).iloc[rows]
    schema, inputs = fit_schema(table, codes, lambda _: False, column.hints)
    values = values_of(inputs)
    parts = []
    for cells, levels in zip(values.T[:_MOST_COLUMNS], schema.n_categories, strict=False):
        if levels:
            commonest = pd.Series(cells).value_counts().index[:_MOST_CATEGORIES]
            parts += [_covariances(cells == code, codes) for code in commonest]
        else:
            ranks = pd.Series(cells).rank(pct=True).fillna(0.5).to_numpy() - 0.5
            parts += [_covariances(ranks, codes), _covariances(np.abs(ranks), codes)]
    same, successive = np.array(parts).T
    noise = np.sqrt(2 * np.sum(1 - 1 / np.bincount(codes))) / len(codes)
    telling = (same > _SIGNIFICANT * noise) | (successive > _SIGNIFICANT * noise)
    if not telling.any():
        return None
    return float(successive[telling].sum() / max(same[telling].sum(), noise))


def _covariances(feature: Floats, codes: Rows) -> tuple[float, float]:
    """Of a standardised feature: between two rows of one value, and of two successive values."""
    feature = (feature - feature.mean()) / (feature.std() or 1)
    counts, sums, squares = (np.bincount(codes, each) for each in (None, feature, feature**2))
    same = np.sum((sums**2 - squares) / counts) / np.sum(counts - 1)
    means, pairs = sums / counts, np.minimum(counts[1:], counts[:-1])
    return same, np.average(means[1:] * means[:-1], weights=pairs)
