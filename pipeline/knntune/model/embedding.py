"""Encoded rows to the points that are searched.

A numeric column gives up to three features: its value, its rank, and whether it is blank. A
category gives a row of its column's table. Each feature has a weight, and one of weight 0 is not
made at all. A map may then bend and mix them. No point depends on the batch that it came in.
"""

from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from knntune.neighbors.compiling import kernel, read_only
from knntune.neighbors.simd import full, load, store
from knntune.threads import spread

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]

VALUE, RANK, BLANK = range(3)
_CELLS_PER_TASK = 2**16


@dataclass(frozen=True, eq=False)
class Embedding:
    numeric: Indices  # The columns that are numbers. The others have `tables`, in their order.
    fills: Floats  # For each numeric column: its median, which blanks take.
    centres: Floats  # Taken from each VALUE.
    knots: Floats  # (2, numeric columns, knots): quantiles, and their ranks.
    # A value that lies this far past the last knot counts as that knot. Otherwise it would drown
    # the other columns: the neighbours would just be the rows that are most extreme in this one.
    margins: Floats
    weights: Floats  # (3, numeric columns): of VALUE, RANK and BLANK.
    tables: tuple[Floats, ...]  # (categories + 1, features), with an unseen category's row last.
    column_weights: Floats  # For the user: 1 for the column that counts most, and 0 if dropped.
    # With a mix, features x go to [x, max(0, x @ hinges + biases)] @ mix.
    hinges: Floats = field(default_factory=lambda: np.empty((0, 0)))
    biases: Floats = field(default_factory=lambda: np.empty(0))
    mix: Floats = field(default_factory=lambda: np.empty((0, 0)))

    def __setstate__(self, state: dict[str, Any]) -> None:
        """An estimator that 0.2.0 pickled has no margins. What was cached is worked out again."""
        state = {"margins": np.full(len(state["numeric"]), np.inf)} | state
        vars(self).update({each.name: state[each.name] for each in fields(self)})

    @cached_property
    def categorical(self) -> Indices:
        return np.setdiff1d(np.arange(len(self.column_weights)), self.numeric)

    @cached_property
    def owners(self) -> Indices:
        """The column that each feature comes from."""
        widths = np.array([table.shape[1] for table in self.tables], int)
        return np.concatenate([self.numeric[self._made[1]], self.categorical.repeat(widths)])

    @cached_property
    def _made(self) -> Indices:
        """(2, features): the kind of each numeric feature, and its place in `numeric`."""
        return np.ascontiguousarray(self.weights.nonzero())

    @cached_property
    def _for_numbers(self) -> list[NDArray[Any]]:
        arrays = (self.numeric, self.fills, self.centres, self.knots, self.margins, self.weights)
        return [read_only(array) for array in (*arrays, self._made)]

    @cached_property
    def unbounded(self) -> "Embedding":
        """The same, for values of any size."""
        return replace(self, margins=np.full_like(self.margins, np.inf))

    def apply(self, values: Floats, threads: int = 1) -> Floats:
        values = read_only(np.ascontiguousarray(values))
        points = np.empty((len(values), self.mix.shape[1] or len(self.owners)))
        size = -(-_CELLS_PER_TASK // len(self.owners))

        def work(start: int) -> None:
            rows, out = values[start : start + size], points[start : start + size]
            features = np.empty((len(rows), len(self.owners))) if self.mix.size else out
            _numbers(rows, *self._for_numbers, features)
            at = self._made.shape[1]
            codes = np.fmax(rows[:, self.categorical], -1).astype(int).T
            for column, table in zip(codes, self.tables, strict=True):
                features[:, at : at + table.shape[1]] = table[column]
                at += table.shape[1]
            if self.hinges.size:
                bends = np.empty((len(rows), len(self.biases)))
                _multiply(features, read_only(self.hinges), bends)
                features = np.hstack([features, np.maximum(bends + self.biases, 0)])
            if self.mix.size:
                _multiply(features, read_only(self.mix), out)

        spread(work, range(0, len(values), size), threads)
        return points

    def reweighted(self, factors: Floats) -> "Embedding":
        """Each feature times its factor, and gone if that is 0."""
        weights, widths = self.weights.copy(), [table.shape[1] for table in self.tables]
        numbers, *parts = np.split(factors, np.cumsum([self._made.shape[1], *widths])[:-1])
        weights[*self._made] = shorten(weights[*self._made] * numbers)
        pairs = zip(self.tables, parts, strict=True)
        tables = tuple((table * part)[:, part > 0] for table, part in pairs)
        return replace(self, weights=weights, tables=tables)


def shorten(factors: Floats, bits: int = 26) -> Floats:
    """Round to few bits. Whole numbers then scale exactly, so equal gaps stay tied."""
    mantissas, exponents = np.frexp(factors)
    return np.ldexp(np.round(mantissas * 2**bits), exponents - bits)


@kernel
def _numbers(
    rows: Floats,
    numeric: Indices,
    fills: Floats,
    centres: Floats,
    knots: Floats,
    margins: Floats,
    weights: Floats,
    made: Indices,
    out: Floats,
) -> None:
    for feature in range(made.shape[1]):
        kind, c = made[0, feature], made[1, feature]
        places, ranks = knots[0, c], knots[1, c]
        for i in range(len(rows)):
            x = rows[i, numeric[c]]
            if kind == BLANK:
                x = (x != x) * 1.0
            elif x != x:
                x = fills[c]
            if kind == VALUE:
                edge = min(max(x, places[0]), places[-1])
                x = (edge if abs(x - edge) > margins[c] else x) - centres[c]
            elif kind == RANK:
                low, size = 0, len(places)
                while size > 1:
                    half = size >> 1
                    low += half * (places[np.uint64(low + half)] <= x)
                    size -= half
                rank = ranks[low]
                if x > places[low] and low + 1 < len(places):
                    between = (x - places[low]) / (places[low + 1] - places[low])
                    rank += between * (ranks[low + 1] - rank)
                x = rank
            out[i, feature] = x * weights[kind, c]


@kernel
def _multiply(rows: Floats, matrix: Floats, out: Floats) -> None:
    """A matrix product. BLAS would round a row differently in batches of different sizes."""
    width = matrix.shape[1]
    for i in range(len(rows)):
        row = rows[i]
        for j in range(0, width & -32, 32):
            sums = full(0.0, 32)
            for f in range(len(row)):
                sums += load(matrix, f * width + j, 32) * row[f]
            store(out, i * width + j, sums)
        rest = out[i, width & -32 :]
        for j in range(len(rest)):
            rest[j] = 0.0
        for f in range(len(row) if len(rest) else 0):
            factors = matrix[f, width & -32 :]
            for j in range(len(rest)):
                rest[j] += row[f] * factors[j]
