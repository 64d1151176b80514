"""Encoded rows to the points that are searched.

A numeric column gives up to three features: its value, its rank, and whether it is blank. A
category gives a row of its column's table, and a vector or a text what its condenser makes of it.
Each feature has a weight, and one of weight 0 is not made at all. A learned transform may follow.
No point depends on the batch that it came in.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import count, takewhile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from knntune.learners.condensing import Condenser
from knntune.neighbors.compiling import kernel, read_only
from knntune.tables.encoded import Inputs, blocks_of, values_of
from knntune.threads import spread

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]

VALUE, RANK, BLANK = range(3)
_CELLS_PER_TASK, _FEWEST_ROWS = 2**16, 32  # Fewer would each read all of a wide transform.
_ARRAYS = ("numeric", "fills", "centres", "knots", "margins", "feature_weights", "column_weights")


@dataclass(frozen=True, eq=False)
class Transform(ABC):
    """A learned map of the weighted features. Its fields are arrays, which a saved model holds."""

    @abstractmethod
    def apply(self, features: Floats) -> Floats:
        """(rows, features) to (rows, dimensions). Use `multiply` in place of `@`."""

    @property
    def linear_part(self) -> Floats | None:
        """(features, dimensions), if it has one. The reported column weights then allow for it."""
        return None

    def importances(self, points: NDArray[Any], owners: Indices) -> Floats:
        """How much each column counts, for the report. `owners` has the column of each feature."""
        return spreads_of(points, owners, self.linear_part)


def spreads_of(points: NDArray[Any], owners: Indices, linear: Floats | None = None) -> Floats:
    """How much each column of centred points adds to the distances, after any linear map."""
    if linear is None:
        return np.sqrt(np.bincount(owners, np.einsum("ij,ij->j", points, points)))
    sizes, order = np.bincount(owners), owners.argsort(kind="stable")
    squares, starts = np.zeros(len(sizes)), sizes.cumsum() - sizes
    for size in np.unique(sizes[sizes > 0]):  # All columns with so many features at once.
        own = order[starts[sizes == size, None] + np.arange(size)]
        features, mix = points.T[own], linear[own]
        squares[sizes == size] = (features @ features.mT * (mix @ mix.mT)).sum(axis=(1, 2))
    return np.sqrt(np.abs(squares))


@dataclass(frozen=True, eq=False)
class Embedding:
    numeric: Indices  # The columns that are no categories. Those have `tables`, in their order.
    fills: Floats  # For each numeric column: its median, which blanks take.
    centres: Floats  # Taken from each VALUE.
    knots: Floats  # (2, numeric columns, knots): quantiles, and their ranks.
    # A value that lies this far past the last knot counts as that knot. Otherwise it would drown
    # the other columns: the neighbours would just be the rows that are most extreme in this one.
    margins: Floats
    feature_weights: Floats  # (3, numeric columns): of VALUE, RANK and BLANK.
    tables: tuple[Floats, ...]  # (categories + 1, features), with an unseen category's row last.
    column_weights: Floats  # For the user: 1 for the column that counts most, and 0 if dropped.
    transform: Transform | None = None
    condensers: tuple[Condenser, ...] = ()  # For each wide column, whose hashes get no weight.

    def state(self) -> dict[str, NDArray[Any]]:
        """All of it, as named arrays."""
        learned = fields(self.transform) if self.transform else ()
        return (
            {name: getattr(self, name) for name in _ARRAYS}
            | {f"table_{i}": table for i, table in enumerate(self.tables)}
            | {f"transform.{each.name}": getattr(self.transform, each.name) for each in learned}
            | {
                f"wide_{i}.{n}": a
                for i, c in enumerate(self.condensers)
                for n, a in vars(c).items()
            }
        )

    @classmethod
    def from_state(cls, state: dict[str, Any], transform: type[Transform] | None) -> "Embedding":
        n_tables = len(state["column_weights"]) - len(state["numeric"])
        learned = under("transform.", state)
        return cls(
            **{name: state[name] for name in _ARRAYS},
            tables=tuple(state[f"table_{i}"] for i in range(n_tables)),
            transform=transform(**learned) if transform and learned else None,
            condensers=tuple(Condenser(**each) for each in numbered("wide", state)),
        )

    @cached_property
    def dimensions(self) -> int:
        features = np.zeros((1, len(self.owners)))
        return (self.transform.apply(features) if self.transform else features).shape[1]

    @cached_property
    def categorical(self) -> Indices:
        return np.delete(np.arange(len(self.column_weights)), self.numeric)

    @cached_property
    def owners(self) -> Indices:
        """The column that each feature comes from."""
        widths = np.array([table.shape[1] for table in self.tables], int)
        wide = (each.column.repeat(each.width) for each in self.condensers)
        return np.concatenate([self.numeric[self._made[1]], self.categorical.repeat(widths), *wide])

    @cached_property
    def _made(self) -> Indices:
        """(2, features): the kind of each numeric feature, and its place in `numeric`."""
        return np.ascontiguousarray(self.feature_weights.nonzero())

    @cached_property
    def _for_numbers(self) -> list[NDArray[Any]]:
        return [read_only(getattr(self, name)) for name in (*_ARRAYS[:-1], "_made")]

    @cached_property
    def unbounded(self) -> "Embedding":
        """The same, for values of any size."""
        return replace(self, margins=np.full_like(self.margins, np.inf))

    def overshoots(self, values: Floats) -> NDArray[np.bool_]:
        """(2, rows): whether a number is beyond its margin, and whether one is far out of range.

        The second is in a column that counts, and by more than that range is wide.
        """
        numbers, low, high = values[:, self.numeric], self.knots[0, :, 0], self.knots[0, :, -1]
        gaps, counts = np.abs(numbers - numbers.clip(low, high)), self.column_weights[self.numeric]
        return np.any([gaps > self.margins, (gaps > high - low) & (counts > 0)], axis=2)

    def apply(self, inputs: Inputs, threads: int = 1) -> Floats:
        values = read_only(np.ascontiguousarray(values_of(inputs)))
        points = np.empty((len(values), self.dimensions))
        size = max(_FEWEST_ROWS, _CELLS_PER_TASK // len(self.owners))

        def work(start: int) -> None:
            rows, out = values[start : start + size], points[start : start + size]
            features = np.empty((len(rows), len(self.owners))) if self.transform else out
            _numbers(rows, *self._for_numbers, features)
            at = self._made.shape[1]
            codes = np.fmax(rows[:, self.categorical], -1).astype(int).T
            for column, table in zip(codes, self.tables, strict=True):
                features[:, at : at + table.shape[1]] = table[column]
                at += table.shape[1]
            for each, block in zip(self.condensers, blocks_of(inputs).values(), strict=False):
                if width := each.width:
                    features[:, at : at + width] = each.apply(
                        block[start : start + size], rows[:, each.column]
                    )
                    at += width
            if self.transform:
                out[:] = self.transform.apply(features)

        spread(work, range(0, len(values), size), threads)
        return points

    def reweighted(self, factors: Floats) -> "Embedding":
        """Each feature times its factor, and gone if that is 0."""
        weights, widths = self.feature_weights.copy(), [table.shape[1] for table in self.tables]
        widths += [each.width for each in self.condensers]
        numbers, *parts = np.split(factors, np.cumsum([self._made.shape[1], *widths])[:-1])
        weights[*self._made] = shorten(weights[*self._made] * numbers)
        pairs = zip(self.tables, parts, strict=False)
        tables = tuple((table * part)[:, part > 0] for table, part in pairs)
        condensers = tuple(map(Condenser.reweighted, self.condensers, parts[len(tables) :]))
        return replace(self, feature_weights=weights, tables=tables, condensers=condensers)


def numbered(kind: str, state: dict[str, Any]) -> list[dict[str, Any]]:
    """The parts of a state that are named `kind_0.`, `kind_1.` and so on."""
    return list(takewhile(bool, (under(f"{kind}_{number}.", state) for number in count())))


def under(prefix: str, state: dict[str, Any]) -> dict[str, Any]:
    return {n.removeprefix(prefix): array for n, array in state.items() if n.startswith(prefix)}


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
