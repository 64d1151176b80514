"""Fit embeddings to one set of training rows.

                                            ┌─ "linear"
    scaler ─ features on offer ─ "weights" ─┼─ "nonlinear"
                                            └─ pruned ─ "sparse" (linear too)

Each step starts from the one before it and is kept, so a study fits it once for each fold.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from knntune.halting import checkpoint
from knntune.model.candidate import Geometry, Learning, Scaler
from knntune.model.embedding import Embedding
from knntune.model.features import offer_features
from knntune.model.mapping import HINGES, learn_map
from knntune.model.nca import Batch, Points, batches, count_observations
from knntune.model.scaling import fit_scaling
from knntune.model.weighting import learn_weights, prune_columns
from knntune.tables.dataset import Dataset

Rows = NDArray[np.intp]

# From more rows than these, a sample is taken: it gives a scaler three digits, and the batches of
# a descent cover no more.
MOST_SCALED, MOST_LEARNED = 200_000, 50_000


class Step(NamedTuple):
    """The part of a geometry that is fitted."""

    scaler: Scaler
    learning: Learning

    @classmethod
    def of(cls, geometry: Geometry) -> "Step":
        return cls(geometry.scaler, geometry.metric_learning)

    @property
    def before(self) -> "Step | None":
        if self.learning == "none":
            return None
        return Step(self.scaler, "none" if self.learning == "weights" else "weights")


class Fit(NamedTuple):
    """A step's embedding, and what later steps start from."""

    embedding: Embedding
    scaled: Embedding
    weights: Points | None = None


class Learner:
    def __init__(self, dataset: Dataset, train: Rows, most_rows: int = MOST_LEARNED) -> None:
        self._dataset, self._train, self._most_rows = dataset, train, most_rows
        self._fits: dict[Step, Fit] = {}

    def fit(self, step: Step, basis: Fit | None = None) -> Fit:
        """Call it within `one_blas_thread`. `basis` is the step before, if fitted elsewhere."""
        if step not in self._fits:
            self._fits[step] = (
                self._learn(step.learning, basis or self.fit(step.before))
                if step.before
                else self._scale(step.scaler)
            )
        return self._fits[step]

    def _scale(self, scaler: Scaler) -> Fit:
        scaled = fit_scaling(self._dataset.values[self._scaled_rows], self._dataset.schema, scaler)
        # All scalers find the same knots, which on a wide table are as large as the table.
        if earlier := next(iter(self._fits.values()), None):
            scaled = replace(scaled, knots=earlier.scaled.knots)
        return Fit(scaled, scaled)

    def _learn(self, learning: Learning, basis: Fit) -> Fit:
        offered, points, centre = self._offer(basis.scaled)
        if not np.ptp(points, axis=0).any():
            return basis
        weights, size = basis.weights, count_observations(self._labels, self._units)
        if weights is None:
            weights = learn_weights(points, self._batches(), size)
        if learning == "sparse":
            start = prune_columns(points, weights, offered.owners, next(self._batches()), size)
            weights = learn_weights(points, self._batches(), size, start)
        embedding = offered.reweighted(weights.astype(np.float64))
        points, centre = ((x * weights).compress(weights > 0, -1) for x in (points, centre))
        if learning != "weights":
            learned = learn_map(points, self._batches(), HINGES * (learning == "nonlinear"), size)
            hinges, biases, mix = (np.ascontiguousarray(part, np.float64) for part in learned)
            embedding = replace(embedding, hinges=hinges, biases=biases - centre @ hinges, mix=mix)
        embedding = replace(embedding, column_weights=_spreads(embedding, points))
        return Fit(embedding, basis.scaled, weights)

    def _offer(self, scaled: Embedding) -> tuple[Embedding, Points, NDArray[np.float64]]:
        """All features on offer: their embedding, the points less their centre, and the centre."""
        values = self._dataset.values[self._learned_rows]
        offered, points = offer_features(scaled, values, self._labels, self._units)
        centre = points.mean(axis=0)
        points -= centre
        return offered, points.astype(np.float32), centre

    def _batches(self) -> Iterator[Batch]:
        dataset = self._dataset
        places = dataset.places if dataset.groups is None else None
        for batch in batches(
            self._labels, self._units if places is None else places[self._learned_rows]
        ):
            checkpoint()
            yield batch

    @property
    def _labels(self) -> NDArray[np.int32]:
        return self._dataset.labels[self._learned_rows]

    @cached_property
    def _units(self) -> Rows | None:
        """Numbered from 0 in the sample's own order. None if each row is alone in its unit."""
        if (units := self._dataset.units) is None:
            return None
        codes, distinct = pd.factorize(units[self._learned_rows])
        return codes if len(distinct) < len(codes) else None

    # Both samples are drawn from the rows in an order of their own, so that the order they came in
    # changes nothing.

    @cached_property
    def _scaled_rows(self) -> Rows:
        if len(self._train) <= MOST_SCALED:
            return self._train
        keys = self._dataset.fingerprints + self._dataset.labels.astype(np.uint64)
        return np.sort(_draw(self._train[keys[self._train].argsort()], MOST_SCALED))

    @cached_property
    def _learned_rows(self) -> Rows:
        """Copies and interpolated rows have nothing to teach that their originals do not."""
        dataset, rows = self._dataset, self._scaled_rows
        if dataset.parents is not None:
            rows = np.intersect1d(rows, dataset.real)
        table = np.column_stack([dataset.values[rows], dataset.labels[rows]])
        keys = np.ascontiguousarray(table).view(f"V{table.shape[1] * 8}").ravel()
        rows = rows[keys.argsort(kind="stable")]
        if dataset.records is not None:
            rows = rows[
                ~pd.Index(
                    dataset.records[rows] * len(dataset.classes) + dataset.labels[rows]
                ).duplicated()
            ]
        return _draw(rows, self._most_rows)


def _draw(rows: Rows, most: int) -> Rows:
    return np.random.default_rng(0).permutation(rows)[:most].copy()


def _spreads(embedding: Embedding, points: Points) -> NDArray[np.float64]:
    """How widely each column alone spreads the points, hinges aside, relative to the widest."""
    spreads = np.zeros(len(embedding.column_weights))
    for column in np.unique(embedding.owners):
        own = np.flatnonzero(embedding.owners == column)
        mix = embedding.mix[own] if embedding.mix.size else np.eye(len(own))
        spreads[column] = np.sqrt(abs(np.sum(points[:, own].T @ points[:, own] * (mix @ mix.T))))
    return spreads / spreads.max()
