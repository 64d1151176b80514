"""The Minkowski and cosine search: picks a way to search, and builds it when it is first needed."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from knntune.errors import UserError
from knntune.neighbors.compiling import read_only
from knntune.neighbors.copies import merge_copies
from knntune.neighbors.costs import INTEGER_POWERS, Costs
from knntune.neighbors.exact import FARTHEST
from knntune.neighbors.packing import find_extent, fit_grid
from knntune.neighbors.principal import find_axes
from knntune.neighbors.records import LANES, NO_TALLY, Neighbors, References, Tally
from knntune.neighbors.scan import scattered_order
from knntune.neighbors.searchers import (
    IndexState,
    Job,
    Measurer,
    PrincipalScanner,
    Saturation,
    Scanner,
    Walker,
)

Floats = NDArray[np.float64]
Searcher = Measurer | PrincipalScanner | Scanner | Walker | Saturation

ALGORITHMS = ("auto", "brute", "kd_tree", "ball_tree")
DEFAULT_LEAF_SIZE = 30

# "auto" counts the walks of a few queries through a tree on one row in so many. Where the
# scan is slow, a wrong choice costs more than a closer look.
_PROBES, _THINNING, _SLOW_THINNING, _SMALLEST_SAMPLE = 12, 16, 4, 512
_FEW_COLUMNS = 8  # With no more, even a small sample shows plainly that a tree wins.
_PROBE_COST = 2_000_000  # Cycles that a tree must be able to save before it is probed.
# Principal axes are tried from so many columns, if plain scans would cost so many times as much as
# finding them, on so many queries.
_MANY_COLUMNS, _AXES_RETURN, _AXES_PROBES = 192, 2, 32
_BRIEF = 10_000_000  # Cycles that a casual index spends on measuring every row, before it screens.
# The spare columns of `_on_sphere`. They differ, so that two rows of zeros are at distance 1 too.
_REFERENCE_SPARE, _QUERY_SPARE = -1, -2
_NOT_FINITE = "The {} hold NaN or infinity. Fill or remove those values."


class Searchable(ABC):
    """References among which none is nearer to a reference than itself."""

    _tally: Tally

    def prepare(self, queries: Floats, k: int, threads: int = 1) -> None:  # noqa: B027
        """Hear of queries that will come, whole or a block at a time."""

    @abstractmethod
    def search(self, queries: Floats, k: int, threads: int = 1) -> Neighbors: ...

    def search_others(
        self, queries: Floats, own: NDArray[np.int64], k: int, threads: int = 1
    ) -> Neighbors:
        """As `search`, for queries that are the references numbered `own` and may not be found."""
        distances, indices, ties = self.search(queries, k + 1, threads)
        # No row is nearer than the query's own, so it is either listed or tied with all that are.
        if len(self._tally.bins):
            tied = np.flatnonzero(distances[:, 0] == distances[:, -1])
            ties[tied, self._tally.bins[own[tied]]] -= self._tally.amounts[own[tied]]
        return Neighbors(*without_own(distances, indices, own), ties)


class Index(Searchable):
    """References ready to be searched, from any number of threads.

    With a `tally`, a search also sums it over all rows that are tied with the k-th. A `casual`
    index may never be asked much, so it answers its first small queries with no screen to compile.
    """

    def __init__(
        self,
        rows: Floats,
        tally: Tally = NO_TALLY,
        *,
        p: float = 2.0,
        cosine: bool = False,
        algorithm: str = "auto",
        leaf_size: int = DEFAULT_LEAF_SIZE,
        threads: int = 1,
        casual: bool = False,
    ) -> None:
        self._algorithm, self._leaf_size, self._cosine = algorithm, int(leaf_size), cosine
        self._tally, self._tally_shape = tally, tally.shape
        size, self._order = len(rows), scattered_order(len(rows))
        rows = self._points(rows, _REFERENCE_SPARE)
        rows, tally, copies = merge_copies(rows, tally, self._order)
        if len(rows) < size:
            self._order = scattered_order(len(rows))
        extent = find_extent(rows, threads)
        if not math.isfinite(extent.reach):
            raise UserError(_NOT_FINITE.format("references"))
        self._p = 2.0 if cosine else float(p)
        references = References(rows, tally, copies, self._p, cosine)
        costs = Costs(len(rows), rows.shape[1], self._p)
        self._state = IndexState(references, extent, costs, size, workspaces=[])
        self._walker: Walker | None = None
        self._integer_scanner: Scanner | None = None
        self._saturation: Saturation | None = None
        self._float_scanner: Scanner | None = None
        self._by_tree = algorithm in ("kd_tree", "ball_tree")
        self._savings: dict[int, float] = {}  # For each k, what a tree saves on one query.
        self._served, self._casual = 0, casual and algorithm == "auto"
        self._principal_scanner: PrincipalScanner | None = None
        self._may_have_axes = self._p == 2 and costs.columns >= _MANY_COLUMNS

    def prepare(self, queries: Floats, k: int, threads: int = 1) -> None:
        """Choose and build the way to search these queries, whole or a block at a time."""
        if self._algorithm == "auto" and len(queries):
            self._served += len(queries)
            self._casual &= self._served * self._state.costs.measure_all() < _BRIEF
            self._by_tree = self._tree_pays(queries, k)
            self._weigh_axes(queries, k, threads)
        next(self._searchers(threads))

    def search(self, queries: Floats, k: int, threads: int = 1) -> Neighbors:
        """The k nearest references of each query. There must be k of them."""
        job = self._job(queries, k, threads)
        searchers = self._searchers(threads)
        while np.count_nonzero(job.answered) < len(queries):
            next(searchers).answer(job)
        if np.count_nonzero(job.out.distances[:, -1] == FARTHEST):
            raise UserError("Distances exceed float64's range. Rescale the columns, or raise p.")
        return job.out

    def _searchers(self, threads: int) -> Iterator[Searcher]:
        """The ways to try, in order, each built when first reached. The last answers any query."""
        state, order = self._state, self._order
        if self._casual:
            yield Measurer(state)
        if self._by_tree:
            if self._walker is None:
                every_row = np.arange(len(order), dtype=np.int32)
                balls = self._algorithm == "ball_tree"
                self._walker = Walker(state, every_row, self._leaf_size, threads, balls=balls)
            yield self._walker
        if self._principal_scanner:
            yield self._principal_scanner
        if self._p in INTEGER_POWERS:
            if self._integer_scanner is None:
                self._integer_scanner = Scanner(state, order, threads, integer=True)
            yield self._integer_scanner
        if self._p == math.inf:
            if self._saturation is None:
                self._saturation = Saturation(state)
            yield self._saturation
        if self._float_scanner is None:
            self._float_scanner = Scanner(state, order, threads, integer=False)
        yield self._float_scanner

    def _weigh_axes(self, queries: Floats, k: int, threads: int) -> None:
        """Look for principal axes, once they might have paid on the queries so far."""
        state, costs = self._state, self._state.costs
        if not self._may_have_axes or self._by_tree:
            return
        if self._served * costs.scan(integer=True) > _AXES_RETURN * threads * costs.find_axes():
            some = self._job(queries[:: -(-len(queries) // _AXES_PROBES)], 1, threads).queries
            axes = find_axes(state.references.rows, self._order, state.extent, some, k)
            self._principal_scanner = axes and PrincipalScanner(state, self._order, threads, axes)
            self._may_have_axes = False

    def _tree_pays(self, queries: Floats, k: int) -> bool:
        """Whether a tree would have paid for itself on all the queries so far."""
        costs = self._state.costs
        building = costs.build_tree() if self._walker is None else 0
        if k not in self._savings:
            at_best = costs.scan(self._p in INTEGER_POWERS) - costs.shortest_walk()
            if self._served * at_best < building / 2 + _PROBE_COST:
                return False
            self._savings[k] = self._probe(queries[:: -(-len(queries) // _PROBES)], k)
        return self._served * self._savings[k] > building

    def _probe(self, queries: Floats, k: int) -> float:
        """Measure what a tree saves on a query, from a small tree on a sample of the rows."""
        state, rows = self._state, len(self._order)
        slow = self._p not in INTEGER_POWERS and state.costs.columns > _FEW_COLUMNS
        thinning = _SLOW_THINNING if slow else _THINNING
        sample = self._order[: max(rows // thinning, _SMALLEST_SAMPLE)]
        job = self._job(queries, math.ceil(min(k, rows) * len(sample) / rows), threads=1)
        walker = Walker(state, sample, self._leaf_size, threads=1, balls=False)
        walker.answer(job)
        # The tiles visited grow as a power of the tiles there are, from 0 with few columns to 1.
        growth = math.log(rows / LANES + 2) / math.log(len(sample) / LANES + 2)
        tiles = min(walker.tiles_per_query**growth + 2 * k / LANES, 1.1 * rows / LANES)
        scanning = state.costs.scan(integer=False)
        if self._p in INTEGER_POWERS:
            scale, error = fit_grid(state.extent, self._p)
            radii = job.out.distances[:, -1]
            too_coarse = np.mean((radii > 0) & (radii < 4 * error / scale))
            scanning = state.costs.scan(integer=True) + scanning * too_coarse
        return scanning - state.costs.walk(tiles)

    def _job(self, queries: Floats, k: int, threads: int) -> Job:
        queries = self._points(queries, _QUERY_SPARE)
        if np.count_nonzero(np.isfinite(queries)) < queries.size:
            raise UserError(_NOT_FINITE.format("queries"))
        out = Neighbors.empty(len(queries), k, self._tally_shape)
        return Job(queries, out, np.zeros(len(queries), bool), threads)

    def _points(self, rows: Floats, spare: int) -> Floats:
        points = _on_sphere(rows, spare) if self._cosine else rows
        return read_only(np.ascontiguousarray(points, np.float64))


def without_own(
    distances: Floats, indices: NDArray[np.int64], own: NDArray[np.int64]
) -> tuple[Floats, NDArray[np.int64]]:
    """Each query's neighbours less itself or, if ties have crowded it out, less the last."""
    others, shape = indices != own[:, None], (len(own), indices.shape[1] - 1)
    others[others.all(axis=1), -1] = False
    return distances[others].reshape(shape), indices[others].reshape(shape)


def _on_sphere(rows: Floats, spare: int) -> Floats:
    """Rows at unit length, where Euclidean order is cosine order.

    A row of zeros has no direction: it points along a spare column, at distance 1 from all others.
    """
    units = np.zeros((len(rows), rows.shape[1] + 2))
    largest = np.abs(rows).max(axis=1, keepdims=True)
    with np.errstate(invalid="ignore"):
        np.divide(rows, largest, out=units[:, :-2], where=largest != 0)
    units[:, spare] = largest[:, 0] == 0
    return units / np.sqrt(np.square(units).sum(axis=1, keepdims=True))
