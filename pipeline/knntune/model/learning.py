"""Fit embeddings to one set of training rows.

                                            ┌─ "linear"
    scaler ─ features on offer ─ "weights" ─┼─ "nonlinear"
                                            └─ pruned ─ "sparse" (linear too)

Each step starts from the one before it and is kept, so a study fits it once for each fold.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from knntune.model.candidate import Geometry, Learning, Scaler
from knntune.model.embedding import Embedding
from knntune.model.features import offer_features
from knntune.model.mapping import HINGES, learn_map
from knntune.model.nca import Batch, Points, batches
from knntune.model.scaling import fit_scaling
from knntune.model.weighting import learn_weights, prune_columns
from knntune.tables.dataset import Dataset

_MOST_ROWS = 50_000  # A metric is learned from a sample of no more, as the batches cover no more.


class _Lesson(NamedTuple):
    """The rows to learn from, with all features on offer."""

    embedding: Embedding
    points: Points  # Less their `centre`.
    centre: NDArray[np.float64]
    labels: NDArray[np.int32]
    groups: NDArray[np.int64] | None

    def batches(self) -> Iterator[Batch]:
        return batches(self.labels, self.groups)


class Learner:
    def __init__(self, dataset: Dataset, train: NDArray[np.intp]) -> None:
        self._dataset, self._train = dataset, train
        self._fitted: dict[tuple[Scaler, Learning], Embedding] = {}
        self._weights: dict[Scaler, Points] = {}
        self._lessons: dict[Scaler, _Lesson] = {}

    def fit(self, geometry: Geometry) -> Embedding:
        """Call it within `one_blas_thread`."""
        key = scaler, learning = geometry.scaler, geometry.metric_learning
        if key not in self._fitted:
            if learning == "none":
                values, levels = (
                    self._dataset.values[self._train],
                    self._dataset.schema.n_categories,
                )
                self._fitted[key] = fit_scaling(values, levels, scaler)
            else:
                self._fitted[key] = self._learn(scaler, learning)
        return self._fitted[key]

    def _learn(self, scaler: Scaler, learning: Learning) -> Embedding:
        lesson = self._lesson(scaler)
        if not np.ptp(lesson.points, axis=0).any():
            return self.fit(Geometry(scaler=scaler))
        if scaler not in self._weights:
            self._weights[scaler] = learn_weights(lesson.points, lesson.batches())
        weights = self._weights[scaler]
        if learning == "sparse":
            owners, batch = lesson.embedding.owners, next(lesson.batches())
            start = prune_columns(lesson.points, weights, owners, batch)
            weights = learn_weights(lesson.points, lesson.batches(), start)
        embedding = lesson.embedding.reweighted(weights.astype(np.float64))
        points, centre = (
            (x * weights).compress(weights > 0, -1) for x in (lesson.points, lesson.centre)
        )
        if learning != "weights":
            learned = learn_map(points, lesson.batches(), HINGES if learning == "nonlinear" else 0)
            hinges, biases, mix = (np.ascontiguousarray(part, np.float64) for part in learned)
            embedding = replace(embedding, hinges=hinges, biases=biases - centre @ hinges, mix=mix)
        return replace(embedding, column_weights=_spreads(embedding, points))

    def _lesson(self, scaler: Scaler) -> _Lesson:
        """Only the latest is kept, as it is as large as the table."""
        if scaler not in self._lessons:
            sample, scaled = (
                _sample(self._dataset.take(self._train)),
                self.fit(Geometry(scaler=scaler)),
            )
            embedding, points = offer_features(scaled, sample.values, sample.labels)
            centre = points.mean(axis=0)
            centred = (points - centre).astype(np.float32)
            self._lessons = {
                scaler: _Lesson(embedding, centred, centre, sample.labels, sample.groups)
            }
        return self._lessons[scaler]


def one_blas_thread(geometry: Geometry) -> AbstractContextManager[Any]:
    """Folds are learned side by side, and no result may depend on the number of cores."""
    if geometry.metric_learning == "none":
        return nullcontext()
    return _blas().limit(limits=1, user_api="blas")


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController  # Serving does without it.

    return ThreadpoolController()


def _sample(training: Dataset) -> Dataset:
    """The rows in an order of their own, so that the order they came in changes nothing."""
    table = np.column_stack([training.values, training.labels])
    order = (
        np.ascontiguousarray(table).view(f"V{table.shape[1] * 8}").ravel().argsort(kind="stable")
    )
    return training.take(np.random.default_rng(0).permutation(order)[:_MOST_ROWS])


def _spreads(embedding: Embedding, points: Points) -> NDArray[np.float64]:
    """How widely each column alone spreads the points, hinges aside, relative to the widest."""
    spreads = np.zeros(len(embedding.column_weights))
    for column in np.unique(embedding.owners):
        own = np.flatnonzero(embedding.owners == column)
        mix = embedding.mix[own] if embedding.mix.size else np.eye(len(own))
        spreads[column] = np.sqrt(abs(np.sum(points[:, own].T @ points[:, own] * (mix @ mix.T))))
    return spreads / spreads.max()
