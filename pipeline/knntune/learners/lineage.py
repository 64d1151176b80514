"""Fit embeddings to one set of training rows.

                                ┌─ "weights" ─ "linear", "nonlinear", "sparse"
    scaler ─ features on offer ─┤
                                └─ "forest", "boosting", "discriminant"

Each step starts from the one before it and is kept, so a study fits it once for each fold.
"""

from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from knntune.datasets.dataset import Dataset
from knntune.halting import checkpoint
from knntune.learners import LEARNERS
from knntune.learners.condensing import View, WideColumn
from knntune.learners.descent import Points
from knntune.learners.embedding import Embedding, spreads_of
from knntune.learners.features import offer_features
from knntune.learners.learner import Learner, Training
from knntune.learners.scaling import Scaler, fit_scaling
from knntune.tables.encoded import Inputs, blocks_of, values_of

Rows = NDArray[np.intp]

# From more rows than these, a sample is taken: it gives a scaler three digits, and the batches of
# a descent cover no more.
MOST_SCALED, MOST_LEARNED = 200_000, 50_000
_MOST_KEPT = 4_000_000  # Cells of the points on offer.


class Step(NamedTuple):
    """The part of a geometry that is fitted."""

    scaler: Scaler
    learning: str
    penalty: float = 1.0

    @property
    def before(self) -> "Step | None":
        if self.learning == "none":
            return None
        return Step(self.scaler, LEARNERS[self.learning].basis)


class Fit(NamedTuple):
    """A step's embedding, and what later steps start from."""

    embedding: Embedding
    scaled: Embedding
    feature_weights: Points | None = None


class Lineage:
    """The steps that have been fitted to some of a dataset's rows."""

    def __init__(self, dataset: Dataset, train: Rows, most_rows: int = MOST_LEARNED) -> None:
        self._dataset, self._train, self._most_rows = dataset, train, most_rows
        self._fits: dict[Step, Fit] = {}
        self._kept_offer: tuple[Embedding, View, tuple[Embedding, Training]] | None = None

    def has(self, step: Step) -> bool:
        return step in self._fits

    def fit(self, step: Step, basis: Fit | None = None) -> Fit:
        """Call it within `one_blas_thread`. `basis` is the step before, if fitted elsewhere."""
        if fitted := self._fits.get(step):
            return fitted
        if not step.before:
            return self._fits.setdefault(step, self._scale(step.scaler))
        learner = LEARNERS[step.learning]
        fitted = self._learn(learner, step.penalty, basis or self.fit(step.before))
        if not learner.is_slow:  # Trees take much room, so only the latest are kept.
            for earlier in [each for each in list(self._fits) if each.learning == step.learning]:
                self._fits.pop(earlier, None)
        return self._fits.setdefault(step, fitted)

    def _scale(self, scaler: Scaler) -> Fit:
        scaled = fit_scaling(self._dataset.values[self._scaled_rows], self._dataset.schema, scaler)
        scaled = self._viewing(scaled, "plain")
        # All scalers find the same knots, which on a wide table are as large as the table.
        if earlier := next(iter(list(self._fits.values())), None):
            scaled = replace(scaled, knots=earlier.scaled.knots)
        return Fit(scaled, scaled)

    def _learn(self, learner: Learner, penalty: float, basis: Fit) -> Fit:
        checkpoint()
        offered, training = self._offer(basis.scaled, learner.view)
        training = replace(training, penalty=penalty)
        if not np.ptp(training.points, axis=0).any() and not learner.metric:
            return basis
        weights = basis.feature_weights
        weights = np.ones(len(training.owners), np.float32) if weights is None else weights
        if learner.weigh:
            weights = learner.weigh(training, weights)
        embedding, training = (
            offered.reweighted(weights * np.float64(1)),
            training.weighted(weights),
        )
        if learner.fit:
            embedding = replace(embedding, transform=learner.fit(training))
        embedding = replace(embedding, column_weights=_spreads(embedding, training.points))
        return Fit(embedding, basis.scaled, weights)

    def condense(self, *tables: Inputs) -> list[NDArray[np.float64]]:
        """The features of each one's wide columns alone, at about the size of standardised ones."""
        views = [each.view("held out") for each in self._wide_columns]
        return [
            np.hstack(
                [
                    view.apply(block, values_of(rows)[:, view.column]) * view.width**0.25
                    for view, block in zip(views, blocks_of(rows).values(), strict=True)
                ]
            )
            for rows in tables
        ]

    def _viewing(self, scaled: Embedding, view: View) -> Embedding:
        return replace(scaled, condensers=tuple(each.view(view) for each in self._wide_columns))

    @cached_property
    def _wide_columns(self) -> list[WideColumn]:
        if not (dataset := self._dataset).blocks:
            return []
        rows, weights = self._learned_rows, dataset.weights_at(self._learned_rows)
        known = dataset.task, dataset.targets[rows], weights / weights.mean(), self._units
        return [
            WideColumn(at, dataset.blocks[column.name][rows], dataset.values[rows, at], *known)
            for at, column in dataset.schema.wide.items()
        ]

    def _offer(self, scaled: Embedding, view: View) -> tuple[Embedding, Training]:
        """All features on offer, and the rows to learn from. The latest are kept, if few."""
        if (kept := self._kept_offer) and kept[0] is scaled and kept[1] == view:
            return kept[2]
        offer = self._make_offer(self._viewing(scaled, view))
        if offer[1].points.size <= _MOST_KEPT:
            self._kept_offer = scaled, view, offer
        return offer

    def _make_offer(self, scaled: Embedding) -> tuple[Embedding, Training]:
        dataset, rows, units = self._dataset, self._learned_rows, self._units
        task, targets, weights = dataset.task, dataset.targets[rows], dataset.weights_at(rows)
        weights /= weights.mean()
        indicators = task.indicators(targets)
        offered, points = offer_features(scaled, dataset.inputs[rows], indicators, weights, units)
        centre = points.mean(axis=0)
        points -= centre
        places = (
            units if dataset.places is None or dataset.groups is not None else dataset.places[rows]
        )
        size = _count_observations(task.strata(targets), units) / np.square(weights).mean()
        return offered, Training(
            points.astype(np.float32),
            centre,
            offered.owners,
            task,
            targets,
            weights,
            places,
            float(size),
        )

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
        dataset = self._dataset
        keys = dataset.fingerprints + dataset.target_codes.astype(np.uint64)
        if dataset.weights is not None:
            keys += dataset.weights.view(np.uint64)
        return np.sort(draw_rows(self._train[keys[self._train].argsort()], MOST_SCALED))

    @cached_property
    def _learned_rows(self) -> Rows:
        """Copies and interpolated rows have nothing to teach that their originals do not."""
        dataset, rows = self._dataset, self._scaled_rows
        if dataset.parents is not None:
            rows = np.intersect1d(rows, dataset.real)
        table = np.column_stack(
            [dataset.values[rows], dataset.targets[rows], dataset.weights_at(rows)]
        )
        keys = np.ascontiguousarray(table).view(f"V{table.shape[1] * 8}").ravel()
        rows = rows[keys.argsort(kind="stable")]
        if dataset.records is not None:
            pairs = dataset.records[rows] * len(dataset) + dataset.target_codes[rows]
            rows = rows[~pd.Index(pairs).duplicated()]
        return draw_rows(rows, self._most_rows)


def draw_rows(rows: Any, most: int) -> Any:
    """At most so many, in random order. The same rows always give the same ones."""
    return rows[np.random.default_rng(0).permutation(len(rows))[:most]]


def _count_observations(strata: NDArray[np.integer], units: Rows | None) -> float:
    """How many independent rows these are worth: all of them, or as few as one for each unit.

    It is Kish's effective sample size, from how much more often than chance a unit's strata agree.
    """
    if units is None:
        return len(strata)
    pairs, agreeing = (
        np.square(np.unique(codes, return_counts=True)[1]).sum() - len(strata)
        for codes in (units, units * (strata.max() + 1) + strata)
    )
    chance = np.square(np.bincount(strata) / len(strata)).sum()
    excess = max(0, agreeing - chance * pairs) / max(1 - chance, 1e-9)
    return float(len(strata) / (1 + excess / len(strata)))


def _spreads(embedding: Embedding, points: Points) -> NDArray[np.float64]:
    """How much each column adds to the distance between rows, relative to the heaviest one."""
    measure = embedding.transform.importances if embedding.transform else spreads_of
    spreads = measure(points, embedding.owners)
    spreads = np.pad(spreads, (0, len(embedding.column_weights) - len(spreads)))
    return spreads / spreads.max() if spreads.any() else embedding.column_weights
