"""Turn a wide column, a vector or a text, into some dense features.

- *plain* sees no labels: a vector as it is, or a sketch of a text's TF-IDF.
- *margins* are those of a linear model. Among them, k-NN does better than that model.
- *whitened* stretches a vector where rows of one class differ least (Hatch, Kajarekar and Stolcke,
  2006).
- *held out* is what other learners build on. A training row's own label is in its margins, which
  would make the column look flawless, so it gets those of a model that has not seen it.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from knntune.learners.linear_model import fit_linear
from knntune.learners.products import multiply
from knntune.tables.ngrams import HASHES
from knntune.tasks.task import Floats, Targets, Task

View = Literal["plain", "margins", "whitened", "held out"]

# Set by benchmarks/text.py.
SKETCH, MOST_MARGINS, AXES = 256, 256, 16
_COST, _COST_OF_NUMBERS, _SHRINKAGE, _PARTS = 2.5, 0.5, 0.5, 3
_MOST_NGRAMS, _MOST_COEFFICIENTS = 500_000, 10_000_000  # The rarest n-grams go first.

_none = partial(np.empty, 0)


@dataclass(frozen=True, eq=False)
class Condenser:
    """Its fields are arrays, which a saved model holds."""

    column: NDArray[np.int64]  # Its place among the used columns.
    factors: Floats  # For each feature. One of 0 is not made.
    centre: Floats = field(default_factory=_none)  # Of a vector. A blank takes it.
    ngrams: NDArray[Any] = field(
        default_factory=_none
    )  # Of a text: the hashes that are known, in order,
    idf: Floats = field(default_factory=_none)  # and their weights.
    matrix: NDArray[Any] = field(
        default_factory=_none
    )  # With the intercepts last. Empty for the plain view.
    # The hashes of training cells, in order, and the features that they get in place of any other.
    known: Floats = field(default_factory=_none)
    points: NDArray[Any] = field(default_factory=_none)

    @property
    def width(self) -> int:
        return int(np.count_nonzero(self.factors))

    def reweighted(self, factors: Floats) -> "Condenser":
        """Each feature that is made, times its factor."""
        own = self.factors.copy()
        own[own > 0] *= factors
        return replace(self, factors=own)

    def apply(self, block: Any, hashes: Floats) -> Floats:
        points, is_known = np.empty((len(hashes), len(self.factors))), np.zeros(len(hashes), bool)
        if len(self.known):
            at = self.known.searchsorted(hashes).clip(max=len(self.known) - 1)
            is_known = self.known[at] == hashes
            points[is_known] = self.points[at[is_known]]
        if len(new := np.flatnonzero(~is_known)):
            points[new] = self._project(self.prepare(block[new], hashes[new]))
        return (points * self.factors).compress(self.factors > 0, axis=1)

    def prepare(self, block: Any, hashes: Floats) -> Any:
        """Vectors with their blanks filled, or the TF-IDF of known n-grams at unit length."""
        if len(self.centre):
            return np.where(np.isnan(hashes)[:, None], self.centre, block)
        rows = np.arange(len(hashes)).repeat(np.diff(block.indptr))
        at = self.ngrams.searchsorted(block.indices).clip(max=len(self.ngrams) - 1)
        kept = self.ngrams[at] == block.indices
        rows, at = rows[kept], at[kept]
        values = (1 + np.log(block.data[kept], dtype=np.float64)) * self.idf[at]
        halves = 2 * rows + (self.ngrams[at] >= HASHES)  # Words and characters count alike.
        values /= np.sqrt(2 * np.bincount(halves, values**2))[halves]
        parts = values.astype(np.float32), at, rows.searchsorted(np.arange(len(hashes) + 1))
        return type(block)(parts, shape=(len(hashes), len(self.ngrams)))

    def _project(self, rows: Any) -> Any:
        is_vector = isinstance(rows, np.ndarray)
        if not self.matrix.size:
            return rows if is_vector else _sketch(rows)
        coefficients = self.matrix[:-1]
        return (multiply(rows, coefficients) if is_vector else rows @ coefficients) + self.matrix[
            -1
        ]


@dataclass(frozen=True, eq=False)
class WideColumn:
    """One fold's training cells of a column, from which each view is fitted once."""

    column: int
    block: Any
    hashes: Floats
    task: Task
    targets: Targets
    weights: Floats  # Sample weights that average 1.
    units: NDArray[np.intp] | None

    def view(self, name: View) -> Condenser:
        if name == "whitened" and not self._is_vector:
            name = "margins"
        return getattr(self, f"_{name.replace(' ', '_')}")

    @property
    def _is_vector(self) -> bool:
        return isinstance(self.block, np.ndarray)

    @cached_property
    def _unscaled(self) -> Condenser:
        column, filled = np.array(self.column), ~np.isnan(self.hashes)
        if self._is_vector:
            centre = self.block[filled].sum(axis=0, dtype=np.float64) / max(1, filled.sum())
            return Condenser(column, np.ones(len(centre)), centre=centre)
        ngrams, counts = np.unique(np.append(self.block.indices, 0), return_counts=True)
        most = min(_MOST_NGRAMS, _MOST_COEFFICIENTS // self._wanted.shape[1])
        kept = np.sort(np.argsort(-counts, kind="stable")[:most])
        idf = 1 + np.log((1 + len(filled)) / (1 + counts[kept]))
        return Condenser(column, np.ones(SKETCH), ngrams=ngrams[kept], idf=idf)

    @cached_property
    def _wanted(self) -> Floats:
        return self.task.indicators(self.targets, MOST_MARGINS)

    def _rows(self) -> Any:
        """Made anew each time, as they are as large as the block."""
        return self._unscaled.prepare(self.block, self.hashes)

    @cached_property
    def _plain(self) -> Condenser:
        """As a whole, it varies as much as one standardised number."""
        return _scaled(self._unscaled, self._unscaled._project(self._rows()), 1)

    @cached_property
    def _margins(self) -> Condenser:
        return self._mapped(self._fit(rows := self._rows(), slice(None)), rows)

    @cached_property
    def _whitened(self) -> Condenser:
        rows, strata = self._rows(), self.task.strata(self.targets)
        means = np.zeros((strata.max() + 1, rows.shape[1]))
        np.add.at(means, strata, rows)
        within = rows - (means / np.bincount(strata).clip(1)[:, None])[strata]
        variances, axes = np.linalg.eigh(within.T @ (within * self.weights[:, None]))
        variances = variances.clip(0) + _SHRINKAGE * variances.mean()
        matrix = axes / np.sqrt(variances if variances.all() else 1)
        return self._mapped(np.vstack([matrix, -self._unscaled.centre @ matrix]), rows)

    @cached_property
    def _held_out(self) -> Condenser:
        rows, matrix = self._rows(), self._margins.matrix
        known, firsts, cells = np.unique(self.hashes, return_index=True, return_inverse=True)
        units = cells if self.units is None else self.units[firsts][cells]
        parts = np.random.default_rng(0).permutation(units.max() + 1)[units] % _PARTS
        points: Any = np.zeros(self._wanted.shape)
        for own in (parts == part for part in np.unique(parts)):
            fitted = self._fit(rows, np.flatnonzero(~own))
            points[own] = rows[np.flatnonzero(own)] @ fitted[:-1] + fitted[-1]
        if self._is_vector:  # Its widest directions hold what no linear model sees.
            centred = rows - self._unscaled.centre
            axes = np.linalg.eigh(centred.T @ centred).eigenvectors[:, -AXES:]
            axes *= np.sqrt(points.var(axis=0).sum() / ((centred @ axes).var(axis=0).sum() or 1))
            matrix = np.hstack([matrix, np.vstack([axes, -self._unscaled.centre @ axes])])
            points = np.hstack([points, centred @ axes])
        filled = ~np.isnan(known)
        own_points = points[firsts[filled]].astype(np.float32)
        condenser = replace(self._unscaled, matrix=matrix, known=known[filled], points=own_points)
        return _scaled(condenser, points, points.shape[1] ** 0.5)

    def _fit(self, rows: Any, among: Any) -> NDArray[Any]:
        from scipy.sparse import csr_array  # Serving vectors does without it.

        rows, centre, scale = rows[among], self._unscaled.centre, self._plain.factors[0]
        if self._is_vector:
            rows = csr_array(((rows - centre) * scale).astype(np.float32))
        costs = self.weights[among] * (_COST_OF_NUMBERS if self.task.has_order else _COST)
        matrix = fit_linear(rows, self._wanted[among], costs, self.task.has_order)
        if self._is_vector:
            slopes = matrix[:-1].astype(np.float64) * scale
            return np.vstack([slopes, matrix[-1] - centre @ slopes])
        return matrix

    def _mapped(self, matrix: NDArray[Any], rows: Any) -> Condenser:
        """No weights follow, so it has most of the say beside other columns."""
        points = rows @ matrix[:-1] + matrix[-1]
        return _scaled(replace(self._unscaled, matrix=matrix), points, 8 * points.shape[1] ** 0.5)


def _sketch(rows: Any) -> Floats:
    """A count sketch: a few numbers for each sparse row, at about the same angles as the rows."""
    owners, features = np.arange(rows.shape[0]).repeat(np.diff(rows.indptr)), rows.indices
    signed = np.where(features // SKETCH % 2, rows.data, -rows.data)
    sums = np.bincount(owners * SKETCH + features % SKETCH, signed, rows.shape[0] * SKETCH)
    return sums.reshape(-1, SKETCH).astype(np.float64)


def _scaled(condenser: Condenser, points: Any, variance: float) -> Condenser:
    factor = np.sqrt(variance / (points.var(axis=0, dtype=np.float64).sum() or 1))
    return replace(condenser, factors=np.full(points.shape[1], factor))
