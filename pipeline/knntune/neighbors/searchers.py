"""The ways to search, each built once for a set of references and run on any number of threads."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from knntune.neighbors.costs import Costs
from knntune.neighbors.packing import Extent, pack_screen, pack_tiles
from knntune.neighbors.principal import Axes
from knntune.neighbors.records import (
    GROUP,
    LANES,
    Block,
    Neighbors,
    References,
    Scratch,
    Screen,
    Shortlist,
)
from knntune.neighbors.saturation import find_extremes, search_saturated
from knntune.neighbors.scan import scan
from knntune.neighbors.settling import count_parts, settle
from knntune.neighbors.splitting import compact_order
from knntune.neighbors.tree import bound_nodes, walk
from knntune.threads import spread

Numbers = NDArray[np.int64]
Shape = tuple[int, int, int]  # Of a `Block`: its queries, words and capacity.

_BLOCK = 32  # Queries that reuse each chunk of tiles while it is in cache.
_SMALLEST_TASK = 600_000  # Cycles that are worth waking a thread for.
_LARGEST_TASK = 200_000_000  # Cycles, so that Ctrl-C is heard promptly.


class IndexState(NamedTuple):
    """What all searchers of one set of references start from."""

    references: References
    extent: Extent
    costs: Costs
    size: int  # Rows, copies included.
    workspaces: "list[_Workspace]"  # Idle ones. Making one costs more than a query.


class _Workspace(NamedTuple):
    shape: Shape
    block: Block
    shortlist: Shortlist
    scratch: Scratch


class Job(NamedTuple):
    queries: NDArray[np.float64]
    out: Neighbors
    answered: NDArray[np.bool_]  # A searcher takes the unanswered queries, and marks its own.
    threads: int

    def distinct(self, screen: Screen) -> int:
        """The rows of a screen that are sure to hold a query's neighbours, copies included."""
        return min(self.out.distances.shape[1], len(screen.order))


class Measurer:
    """Measures every row. For a few small queries, that beats building or compiling a screen."""

    def __init__(self, state: IndexState) -> None:
        self._state = state

    def answer(self, job: Job) -> None:
        rows = len(self._state.references.rows)

        def list_all(numbers: Numbers, _: Block, shortlist: Shortlist) -> int:
            count = min(len(numbers), len(shortlist.ids) // rows, len(shortlist.starts) - 1)
            shortlist.numbers[:count], shortlist.size[0] = numbers[:count], count
            shortlist.starts[: count + 1] = np.arange(count + 1) * rows
            shortlist.ids[: count * rows].reshape(count, rows)[:] = np.arange(rows)
            return count

        _answer(list_all, self._state, job, (1, 0, rows), self._state.costs.measure_all())


class Scanner:
    """Passes every row by each query. On the integer screen, it may leave some unanswered."""

    def __init__(
        self, state: IndexState, order: NDArray[np.int32], threads: int, integer: bool
    ) -> None:
        rows, p = state.references.rows, state.references.p
        self._state = state
        self._screen = pack_screen(rows, order, state.extent, p, integer, threads)

    def answer(self, job: Job) -> None:
        _scan(self._state, job, self._screen, job.queries, None)


class PrincipalScanner:
    """An integer scan of principal axes."""

    def __init__(
        self, state: IndexState, order: NDArray[np.int32], threads: int, axes: Axes
    ) -> None:
        self._state, self._axes = state, axes
        points, self._whole = axes.project(state.references.rows, order, threads)
        grid = np.zeros(points.shape[1]), 1.0, axes.error
        self._screen = pack_tiles(points, order, *grid, 2.0, True, threads)

    def answer(self, job: Job) -> None:
        as_given = np.arange(len(job.queries), dtype=np.int32)
        points, whole = self._axes.project(job.queries, as_given, job.threads)
        _scan(self._state, job, self._screen, points, (self._whole, whole))


def _scan(state: IndexState, job: Job, screen: Screen, queries: Any, whole: Any) -> None:
    width, capacity, k = GROUP, len(screen.order), job.distinct(screen)
    if screen.integer:
        width = min(_BLOCK, -(-len(queries) // GROUP) * GROUP)
        # With more survivors than this, the float screen is cheaper than measuring them.
        capacity = min(capacity, 4 * k + 256 + capacity // 16)
    shape = (width, screen.tiles.shape[1], capacity)
    cost = replace(state.costs, columns=queries.shape[1]).scan(screen.integer)
    _answer(partial(scan, screen, queries, whole, k), state, job, shape, cost)


class Walker:
    """Walks a tree on the `chosen` rows, and answers every query."""

    def __init__(
        self,
        state: IndexState,
        chosen: NDArray[np.int32],
        leaf_size: int,
        threads: int,
        balls: bool,
    ) -> None:
        rows, leaf_tiles = state.references.rows, -(-min(leaf_size, len(chosen)) // LANES)
        order = compact_order(rows, chosen, state.extent, leaf_tiles * LANES, threads)
        self._state = state
        self._screen = pack_screen(rows, order, state.extent, state.references.p, False, threads)
        self._tree = bound_nodes(self._screen, leaf_tiles, balls)
        self.tiles_per_query = len(self._screen.tiles) ** 0.5  # A guess, and then the last count.

    def answer(self, job: Job) -> None:
        state, screen, tiles = self._state, self._screen, []

        def work(*part: Any) -> int:
            taken, screened = walk(screen, self._tree, job.queries, job.distinct(screen), *part)
            tiles.append(screened)
            return taken

        shape = (1, screen.tiles.shape[1], len(screen.order))
        _answer(work, state, job, shape, state.costs.walk(self.tiles_per_query))
        self.tiles_per_query = sum(tiles) / len(job.queries)


class Saturation:
    """Answers those Chebyshev queries from which most rows are as far as any can be."""

    def __init__(self, state: IndexState) -> None:
        self._state, self._extremes = state, find_extremes(state.references.rows)

    def answer(self, job: Job) -> None:
        references, extremes = self._state.references, self._extremes

        def work(part: Numbers, workspace: _Workspace) -> None:
            farthest, scratch = np.empty(extremes.holders.shape[2], np.int64), workspace.scratch
            search_saturated(
                references, extremes, job.queries, part, farthest, scratch, job.out, job.answered
            )

        _share(work, self._state, job, (1, 0, 0), self._state.costs.scan(integer=True))


def _answer(
    screen: Callable[[Numbers, Block, Shortlist], int],
    state: IndexState,
    job: Job,
    shape: Shape,
    cost: float,
) -> None:
    """`screen` fills a shortlist for as many of some queries as it can, and says how many."""
    references = state.references

    def work(numbers: Numbers, workspace: _Workspace) -> None:
        _, block, shortlist, scratch = workspace
        while len(numbers):
            numbers = numbers[screen(numbers, block, shortlist) :]
            parts = count_parts(references.rows, shortlist.starts[shortlist.size[0]])
            settle(references, job.queries, shortlist, parts, scratch, job.out, job.answered)

    _share(work, state, job, shape, cost)


def _share(
    work: Callable[[Numbers, _Workspace], None],
    state: IndexState,
    job: Job,
    shape: Shape,
    cost: float,
) -> None:
    """Deal the unanswered queries to threads, each with a block and scratch of its own."""
    (numbers,) = (~job.answered).nonzero()
    cost += state.costs.settle(job.out.distances.shape[1])
    # Small tasks keep all threads busy to the end, but large ones use a row again while in cache.
    tasks = (
        16 if count_parts(state.references.rows, job.out.distances.size / job.threads) == 1 else 1
    )
    each = min(len(numbers) / (tasks * job.threads), _LARGEST_TASK / cost)
    size = max(_SMALLEST_TASK / cost, each)
    size = math.ceil(size / shape[0]) * shape[0]

    def run(start: int) -> None:
        workspace = None
        with suppress(IndexError):
            workspace = state.workspaces.pop()
        if workspace is None or workspace.shape != shape:
            block, scratch = Block.empty(*shape), Scratch.empty(state.size, state.costs.columns)
            workspace = _Workspace(shape, block, Shortlist.empty(block.keys.size), scratch)
        work(numbers[start : start + size], workspace)
        state.workspaces.append(workspace)

    spread(run, range(0, len(numbers), size), job.threads)
