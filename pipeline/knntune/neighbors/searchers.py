"""The ways to search, each built once for a set of references and run on any number of threads."""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from knntune.neighbors.costs import Costs
from knntune.neighbors.packing import Extent, pack_screen
from knntune.neighbors.records import GROUP, LANES, Block, Neighbors, References, Scratch
from knntune.neighbors.saturation import find_extremes, search_saturated
from knntune.neighbors.scan import scan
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
    scratch: Scratch


class Job(NamedTuple):
    queries: NDArray[np.float64]
    out: Neighbors
    answered: NDArray[np.bool_]  # A searcher takes the unanswered queries, and marks its own.
    threads: int


class Scanner:
    """Passes every row by each query. On the integer screen, it may leave some unanswered."""

    def __init__(
        self, state: IndexState, order: NDArray[np.int32], threads: int, integer: bool
    ) -> None:
        rows, p = state.references.rows, state.references.p
        self._state = state
        self._screen = pack_screen(rows, order, state.extent, p, integer, threads)

    def answer(self, job: Job) -> None:
        state, screen, k = self._state, self._screen, job.out.distances.shape[1]
        width, capacity = GROUP, len(screen.order)
        if screen.integer:
            width = min(_BLOCK, -(-len(job.queries) // GROUP) * GROUP)
            # With more survivors than this, the float screen is cheaper than measuring them.
            capacity = min(capacity, 4 * k + 256 + capacity // 16)

        def work(part: Numbers, block: Block, scratch: Scratch) -> None:
            references = state.references
            scan(references, screen, job.queries, part, block, scratch, job.out, job.answered)

        shape = (width, screen.tiles.shape[1], capacity)
        _share(work, state, job, shape, state.costs.scan(screen.integer))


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

        def work(part: Numbers, block: Block, scratch: Scratch) -> None:
            references, tree = state.references, self._tree
            tiles.append(walk(references, screen, tree, job.queries, part, block, scratch, job.out))
            job.answered[part] = True

        shape = (1, screen.tiles.shape[1], len(screen.order))
        _share(work, state, job, shape, state.costs.walk(self.tiles_per_query))
        self.tiles_per_query = sum(tiles) / len(job.queries)


class Saturation:
    """Answers those Chebyshev queries from which most rows are as far as any can be."""

    def __init__(self, state: IndexState) -> None:
        self._state, self._extremes = state, find_extremes(state.references.rows)

    def answer(self, job: Job) -> None:
        references, extremes = self._state.references, self._extremes

        def work(part: Numbers, _: Block, scratch: Scratch) -> None:
            farthest = np.empty(extremes.holders.shape[2], np.int64)
            search_saturated(
                references, extremes, job.queries, part, farthest, scratch, job.out, job.answered
            )

        _share(work, self._state, job, (1, 0, 0), self._state.costs.scan(integer=True))


def _share(
    work: Callable[[Numbers, Block, Scratch], None],
    state: IndexState,
    job: Job,
    shape: Shape,
    cost: float,
) -> None:
    """Deal the unanswered queries to threads, each with a block and scratch of its own."""
    (numbers,) = (~job.answered).nonzero()
    cost += state.costs.settle(job.out.distances.shape[1])
    size = max(_SMALLEST_TASK / cost, min(len(numbers) / (16 * job.threads), _LARGEST_TASK / cost))
    size = math.ceil(size / shape[0]) * shape[0]

    def run(start: int) -> None:
        workspace = None
        with suppress(IndexError):
            workspace = state.workspaces.pop()
        if workspace is None or workspace.shape != shape:
            scratch = Scratch.empty(state.size, state.costs.columns)
            workspace = _Workspace(shape, Block.empty(*shape), scratch)
        work(numbers[start : start + size], workspace.block, workspace.scratch)
        state.workspaces.append(workspace)

    spread(run, range(0, len(numbers), size), job.threads)
