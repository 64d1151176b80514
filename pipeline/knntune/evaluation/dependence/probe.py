"""Weigh a grouping of the rows by what it does to their neighbours.

A sample of the rows is searched once, with standardised columns. A grouping then bars each row from
the neighbours that it calls related. It matters if both of these hold, against a control in which
every row takes the place of a random other one of its stratum:

- The nearest row is a related one more often than chance explains. This keeps independent rows from
  raising an alarm, however many groupings are tried.
- The error of the nearest row that is left rises by enough to mislead.

Constants are set by `benchmarks/coverage.py` and `benchmarks/dependence.py`.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from knntune.datasets.dataset import Dataset
from knntune.evaluation.sampling import sample_rows
from knntune.learners.scaling import fit_scaling
from knntune.memory import require_memory
from knntune.neighbors.index import Index, without_own

Floats = NDArray[np.float64]
Codes = NDArray[Any]  # Whole numbers, of any width.
View = tuple[int, ...]  # The columns that enter a search.
By = Literal["random", "group", "time", "order", "copies"]

NEIGHBORS = 32
# Folds need this many groups or moments, counted as if all were of one size.
FEWEST_UNITS = 6
# A rise is measured as a share of the error of guessing, so that it also suits a rare class.
LEAST_RISE = 0.02
# Standard errors by which the count of related nearest rows, and the rise, must pass their marks.
_AFFINITY_ERRORS, _RISE_ERRORS = 4, 1.5
_QUERIES, _SCALED_ROWS, _CONTROLS = 2000, 5000, 4
# Where all the nearest rows are barred, the search goes on among one row in so many, and so on.
_THINNING = 16
# A measure is a number with at least this many values, unlike a code, a flag or a short scale.
_MEASURE_VALUES = 20


@dataclass(frozen=True, eq=False)
class Grouping:
    """A claim that rows are related if their places differ by no more than `reach`."""

    by: By
    places: Codes
    # The evidence: neighbours in these columns, or those that `Probe.along` has found.
    view: View | Codes
    column: str | None = None
    by_stem: bool = False
    reach: int = 0
    stand_ins: Codes | None = None  # A control of its own, from `draw_stand_ins`.
    least_affinity: float = 0.0  # The share of rows whose nearest is related, beyond chance.
    least_rise: float = LEAST_RISE
    is_trend: bool = False  # Its date says where the label has got to, and so stays a feature.

    def relates(self, queries: Codes, rows: Codes) -> NDArray[np.bool_]:
        """Whether each query is related to each of the rows in its line."""
        return np.abs(self.places[rows] - self.places[queries, None]) <= self.reach


class Weight(NamedTuple):
    related: float  # The share of rows whose nearest row is related.
    rise: float  # Of the error, above the control's.
    matters: bool


class Probe:
    """The neighbours of a sample of a table's rows, each view searched when it is first needed."""

    def __init__(self, dataset: Dataset, threads: int) -> None:
        self.dataset, self.threads = dataset, threads
        self.queries = sample_rows(dataset.strata, min(1, _QUERIES / len(dataset)))
        self.everything: View = tuple(range(dataset.values.shape[1]))
        # Searched in this order, so that ties do not go to rows that are early in the file.
        self._shuffled = np.random.default_rng(0).permutation(len(dataset))
        self._sample = dataset.values[self._shuffled[:_SCALED_ROWS]]
        self._scaling = fit_scaling(self._sample, dataset.schema, "standard")
        self._found: dict[View, tuple[Floats, Codes]] = {}
        self._stand_ins = draw_stand_ins(dataset.strata, np.zeros(len(dataset), int), 0)
        # Rare strata are sampled at a higher rate, and weighed back down.
        shares, own = np.bincount(dataset.strata) / len(dataset), dataset.strata[self.queries]
        self._scales = shares[own] / np.bincount(own)[own] / max(1 - float(shares @ shares), 1e-9)

    def rise(self, changes: Floats) -> tuple[float, float]:
        """The mean of each query's change in error, and its standard error, as rises."""
        mean = float(changes @ self._scales)
        return mean, float(np.linalg.norm(self._scales * (changes - mean / self._scales.sum())))

    @cached_property
    def _gaps(self) -> Floats:
        """Between each column's successive values, and infinite where there is none."""
        gaps = np.diff(np.sort(self._sample, axis=0), axis=0)
        return np.where(gaps > 0, gaps, np.inf)

    @cached_property
    def steps(self) -> Floats:
        """Each column's smallest difference, which bounds how much it was rounded."""
        return np.nan_to_num(self._gaps.min(axis=0), posinf=0)

    @cached_property
    def n_values(self) -> Codes:
        return 1 + np.isfinite(self._gaps).sum(axis=0)

    @cached_property
    def measures(self) -> View:
        numbers = np.array([column.kind == "numeric" for column in self.dataset.schema.used])
        return tuple(np.flatnonzero(numbers & (self.n_values >= _MEASURE_VALUES)).tolist())

    def coarsest_step(self, view: View) -> float:
        """The longest distance that the least change to one cell makes."""
        lengths = np.full(len(self.everything), math.sqrt(2))
        numeric = self._scaling.numeric
        lengths[numeric] = self.steps[numeric] * self._scaling.feature_weights.max(axis=0)
        return float(lengths[list(view)].max())

    def points(self, view: View) -> Floats:
        scaling = self._scaling.reweighted(np.isin(self._scaling.owners, view).astype(float))
        rows = len(self.dataset)
        work = f"Looking for related rows among {rows:,}"
        require_memory(20 * rows * len(scaling.owners), work, "Tune on fewer rows or columns.")
        return scaling.apply(self.dataset.values, self.threads)

    def nearest(self, view: View) -> tuple[Floats, Codes]:
        """The distances and positions of each query's nearest other rows."""
        distances, rows = self._search(view)
        return distances, rows[:, : distances.shape[1]]

    def weigh(self, grouping: Grouping, given: Grouping | None = None) -> Weight:
        """What the grouping adds, once the rows that are related by `given` have been barred."""
        view, queries, strata = grouping.view, self.queries, self.dataset.strata
        rows = self._search(view)[1] if isinstance(view, tuple) else view
        each = np.arange(len(queries))
        allowed = rows != queries[:, None]
        if given:
            allowed &= ~given.relates(queries, rows)
        nearest = rows[each, allowed.argmax(axis=1)][:, None]
        stand_ins = self._stand_ins if grouping.stand_ins is None else grouping.stand_ins

        count = grouping.relates(queries, nearest).sum()
        chance = np.mean([grouping.relates(s[queries], s[nearest]).sum() for s in stand_ins])
        related = float(count / len(queries))
        # Two rows are often each other's nearest, which doubles the variance.
        by_luck = _AFFINITY_ERRORS * math.sqrt(2 * chance + 2)
        if count - chance < max(by_luck, grouping.least_affinity * len(queries)):
            return Weight(related, 0.0, False)

        def errors(barred: NDArray[np.bool_]) -> NDArray[np.bool_]:
            left = allowed & ~barred
            first = np.where(left.any(axis=1), left.argmax(axis=1), -1)
            return strata[rows[each, first]] != strata[queries]

        control = [errors(grouping.relates(s[queries], s[rows])) for s in stand_ins]
        rise, noise = self.rise(errors(grouping.relates(queries, rows)) - np.mean(control, axis=0))
        return Weight(related, rise, bool(rise - _RISE_ERRORS * noise >= grouping.least_rise))

    def _search(self, view: View) -> tuple[Floats, Codes]:
        """The nearest other rows, and after them the nearest of ever thinner samples."""
        if view not in self._found:
            points = self.points(view)
            queries, points = points[self.queries], points[self._shuffled]
            distances, found = search(points, queries, NEIGHBORS + 1, self.threads)
            distances, found = without_own(distances, self._shuffled[found], self.queries)
            layers = [found]
            while len(points := points[: len(points) // _THINNING]) > NEIGHBORS / 4:
                layers.append(self._shuffled[search(points, queries, NEIGHBORS, self.threads)[1]])
            self._found[view] = distances, np.hstack(layers)
        return self._found[view]

    def along(self, line: Floats | Codes) -> Codes:
        """Each query's neighbours on a line, to both sides and in ever longer strides."""
        order = self._shuffled[line[self._shuffled].argsort(kind="stable")]
        ranks = np.empty(len(order), int)
        ranks[order] = np.arange(len(order))
        strides = np.unique(np.geomspace(1, len(order) // 2, NEIGHBORS).astype(int))
        wanted = ranks[self.queries, None] + np.column_stack([strides, -strides]).ravel()
        return order[wanted.clip(0, len(order) - 1)]


def draw_stand_ins(strata: Codes, places: Codes, within: float) -> Codes:
    """For each control and row, a random row of its stratum, `within` so many places of it."""
    keys = strata.astype(int) * 2 * len(strata) + places
    order = keys.argsort(kind="stable")
    keys, stand_ins = keys[order], np.empty((_CONTROLS, len(order)), np.int32)
    first, last = (
        keys.searchsorted(keys - int(within)),
        keys.searchsorted(keys + int(within), "right"),
    )
    offsets = np.random.default_rng(0).random(stand_ins.shape) * (last - first)
    stand_ins[:, order] = order[first + offsets.astype(int)]
    return stand_ins


def group_size(codes: Codes) -> float:
    """The size of the group that an average row is in."""
    sizes = np.bincount(codes)
    return float(sizes @ sizes / len(codes))


def makes_groups(codes: Codes) -> bool:
    return 1 < group_size(codes) <= len(codes) / FEWEST_UNITS


def search(references: Floats, queries: Floats, k: int, threads: int) -> tuple[Floats, Codes]:
    """The k nearest references, or all of them. A scan, as the tree would have to be compiled."""
    index = Index(references, algorithm="brute", threads=threads)
    found = index.search(queries, min(k, len(references)), threads)
    return found.distances, found.indices
