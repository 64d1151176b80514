"""The features that a learned metric chooses among.

Beside each number stand its rank, which tames long tails, and whether it was blank. Beside each
category stands its target encoding, so that categories that predict alike can be near each other.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from knntune.datasets.dataset import Dataset
from knntune.learners.condensing import SKETCH
from knntune.learners.embedding import BLANK, RANK, VALUE, Embedding
from knntune.learners.scaling import MOST_ONE_HOT
from knntune.tables.encoded import Inputs, values_of

Floats = NDArray[np.float64]
Codes = NDArray[np.integer]

_PRIOR_ROWS = 10  # A target encoding is shrunk as if by so many average rows.
_WIDEST_ENCODING = 16
_PARTS = 5
# With no more units than this in a category, its target encoding must predict other units' targets,
# by this many standard errors. Two units vouch for each other, so the usual 2 would be too few.
_FEW_UNITS, _SIGNIFICANT = 20, 3


def count_features(dataset: Dataset, learned: bool) -> int:
    """About how many features its columns give a scaler, or offer to a learned metric."""
    n_categories, wide = dataset.schema.n_categories, dataset.schema.wide.values()
    plain = n_categories.clip(1, MOST_ONE_HOT).sum() + sum(each.length or SKETCH for each in wide)
    return int(plain + learned * (n_categories // 2).clip(1, _WIDEST_ENCODING).sum())


def offer_features(
    scaled: Embedding,
    inputs: Inputs,
    indicators: Floats,
    sample_weights: Floats,
    units: Codes | None,
) -> tuple[Embedding, Floats]:
    """The embedding with all features on offer, and these rows' points to learn from.

    `indicators` are the task's, and `sample_weights` average 1. Each column starts with about the
    same variance. In the points, a row's target encoding is that of other `units`: its own target,
    or its relatives', would make a column of rare categories look predictive.
    """
    values = values_of(inputs)
    is_number = ~np.isin(scaled.numeric, [each.column for each in scaled.condensers])
    numbers, weights = values[:, scaled.numeric], np.zeros_like(scaled.feature_weights)
    bare = replace(scaled, tables=tuple(table[:, :0] for table in scaled.tables), condensers=())
    if len(scaled.numeric):
        for kind, start in ((VALUE, scaled.feature_weights[VALUE]), (RANK, is_number)):
            alone = np.zeros_like(weights)
            alone[kind] = start
            if alone.any():
                weights[kind] = alone[kind] / _spread(
                    replace(bare, feature_weights=alone).apply(values)
                )
        weights /= np.sqrt(max(1, weights.any(axis=1).sum()))
        weights[BLANK] = np.isnan(numbers).any(axis=0)

    tables, honest = [], []
    excess = indicators - np.average(indicators, axis=0, weights=sample_weights)
    excess *= sample_weights[:, None]
    for column, points in zip(scaled.categorical, scaled.tables, strict=True):
        codes = np.fmax(values[:, column], -1).astype(int) % len(points)
        if len(points) <= 3:  # Two categories are two points on a line, whatever they predict.
            tables.append(np.array([[1.0], [-1.0], [0.0]])[-len(points) :])
            honest.append(np.empty((len(codes), 0)))
            continue
        encoding, others = _encode_target(codes, excess, sample_weights, len(points), units)
        if units is not None and _only_names_units(codes, excess, units, others):
            tables.append(np.zeros((len(points), 1)))
            honest.append(np.empty((len(codes), 0)))
            continue
        scale = 0.7 / (_spread(encoding[codes]) * np.sqrt(encoding.shape[1]))
        tables.append(np.hstack([points, encoding * scale]))
        honest.append(others * scale)

    offered = replace(scaled, feature_weights=weights, tables=tuple(tables))
    points = offered.apply(inputs)
    for column, others in zip(scaled.categorical, honest, strict=True):
        end = np.flatnonzero(offered.owners == column)[-1] + 1
        points[:, end - others.shape[1] : end] = others
    return offered, points


def _spread(features: Floats) -> float:
    """The root mean variance of the features that vary, or 1 if none does."""
    ranges = np.ptp(features, axis=0)
    if not ranges.max() > 1e-300:
        return 1.0
    return ranges.max() * np.sqrt(np.var(features[:, ranges > 0] / ranges.max(), axis=0).mean())


def _encode_target(
    codes: Codes, excess: Floats, sample_weights: Floats, levels: int, units: Codes | None
) -> tuple[Floats, Floats]:
    """How far each category's indicators are from average; and each row's, without its part."""
    members = np.arange(len(codes)) if units is None else units
    parts = np.random.default_rng(0).permutation(members.max() + 1)[members] % _PARTS
    cells = parts * levels + codes
    counts, *sums = (
        np.bincount(cells, column, _PARTS * levels).reshape(_PARTS, levels)
        for column in (sample_weights, *excess.T)
    )
    rows, totals = counts[..., None], np.stack(sums, axis=2)
    other_rows, other_totals = rows.sum(axis=0) - rows, totals.sum(axis=0) - totals
    if units is not None:  # A few large units shift the average of the other parts.
        average = other_totals.sum(axis=1) / other_rows.sum(axis=1).clip(1)
        other_totals -= other_rows * average[:, None]
    others = other_totals / (other_rows + _PRIOR_ROWS)
    return totals.sum(axis=0) / (rows.sum(axis=0) + _PRIOR_ROWS), others[parts, codes]


def _only_names_units(codes: Codes, excess: Floats, units: Codes, others: Floats) -> bool:
    """Whether a column's categories hold a few units each, and say nothing about a further one.

    A descent could still fit such a column, by learning each unit's target by heart.
    """
    pairs = np.unique(units * (codes.max() + 1) + codes)
    if len(pairs) > 2 * (units.max() + 1) or len(pairs) > _FEW_UNITS * len(np.unique(codes)):
        return False
    agreement = np.bincount(units, (others * excess).sum(axis=1))
    return bool(agreement.sum() <= _SIGNIFICANT * np.linalg.norm(agreement))
