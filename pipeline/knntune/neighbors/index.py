"""The Minkowski and cosine search: builds what it needs, and picks the cheaper way to search."""

import math
import threading
from typing import Any

import numpy as np
from numpy.typing import NDArray

from knntune.errors import UserError
from knntune.neighbors.compiling import read_only
from knntune.neighbors.copies import merge_copies
from knntune.neighbors.exact import FARTHEST
from knntune.neighbors.packing import find_extent, pack_screen
from knntune.neighbors.records import (
    GROUP,
    LANES,
    Block,
    Neighbors,
    References,
    Scratch,
    Screen,
    aligned,
)
from knntune.neighbors.scan import scan, scattered_order
from knntune.neighbors.splitting import compact_order
from knntune.neighbors.threads import spread
from knntune.neighbors.tree import Tree, bound_nodes, walk

Floats = NDArray[np.float64]
Numbers = NDArray[np.int64]

ALGORITHMS = ("auto", "brute", "kd_tree", "ball_tree")
DEFAULT_LEAF_SIZE = 30

_BLOCK = 32  # Queries that reuse each chunk of tiles while it is in cache.
_SMALLEST_TASK = 300_000  # Cycles that are worth waking a thread for.
_LARGEST_TASK = 200_000_000  # Cycles, so that Ctrl-C is heard promptly.
_PROBES = 16  # Queries whose walks are counted before a tree is chosen.


class Index:
    """References ready to be searched, from any number of threads.

    `labels` are class codes from 0; with them, a search also counts the ties of each class.
    """

    def __init__(
        self,
        rows: Floats,
        labels: NDArray[np.integer] | None = None,
        *,
        p: float = 2.0,
        cosine: bool = False,
        algorithm: str = "auto",
        leaf_size: int = DEFAULT_LEAF_SIZE,
        threads: int = 1,
    ) -> None:
        self.size, self.algorithm = len(rows), algorithm
        self._leaf_tiles = -(-int(leaf_size) // LANES)
        codes = self._labels = np.array([] if labels is None else labels, np.int32)
        self._classes = int(codes.max(initial=-1)) + 1
        rows = _prepare(_on_sphere(rows, -1) if cosine else rows)
        self._scattered = scattered_order(len(rows))
        rows, codes, copies = merge_copies(rows, codes, self._scattered)
        if len(rows) < self.size:
            self._scattered = scattered_order(len(rows))
        self._references = References(rows, codes, copies, 2.0 if cosine else float(p), cosine)
        self._extent = find_extent(rows, threads)
        if not math.isfinite(self._extent.reach):
            raise UserError(_NOT_FINITE.format("references"))
        self._screens: dict[bool, Screen] = {}
        self._tree: tuple[Screen, Tree] | None = None
        self._tree_costs: dict[int, float] = {}
        self._served = 0

    def search_others(self, queries: Floats, own: Numbers, k: int, threads: int = 1) -> Neighbors:
        """As `search`, for queries that are the references numbered `own` and may not be found."""
        distances, indices, ties = self.search(queries, k + 1, threads)
        # No row is nearer than the query's own, so it is either listed or tied with all that are.
        others = indices != own[:, None]
        others[others.all(axis=1), -1] = False
        all_tied = np.flatnonzero(distances[:, 0] == distances[:, -1])
        ties[all_tied, self._labels[own[all_tied]]] -= 1
        return Neighbors(distances[others].reshape(-1, k), indices[others].reshape(-1, k), ties)

    def prepare(self, queries: Floats, k: int, threads: int) -> None:
        """Build what these queries call for, before they are searched a block at a time."""

    def search(self, queries: Floats, k: int, threads: int = 1) -> Neighbors:
        """The k nearest references of each query, for k from 1 to `size`."""
        queries = _prepare(_on_sphere(queries, -2) if self._references.cosine else queries)
        if not np.isfinite(queries).all():
            raise UserError(_NOT_FINITE.format("queries"))
        out = Neighbors.empty(len(queries), k, self._classes)
        numbers = np.arange(len(queries))
        if not len(queries):
            return out
        if self.algorithm != "brute" and (
            self.algorithm != "auto" or self._tree_pays(queries, k, threads)
        ):
            self._walk(self._full_tree(threads), queries, numbers, out, threads)
        else:
            if self._references.p in (1, 2, math.inf):
                numbers = self._scan(True, queries, numbers, out, threads)
            if len(numbers):
                self._scan(False, queries, numbers, out, threads)
        if out.distances[:, -1].max() == FARTHEST:
            raise UserError("Distances exceed float64's range. Rescale the columns, or raise p.")
        return out

    def _scan(
        self, integer: bool, queries: Floats, numbers: Numbers, out: Neighbors, threads: int
    ) -> Numbers:
        """Scan one screen, and return the numbers of the queries that it could not answer."""
        references, k = self._references, out.distances.shape[1]
        if integer not in self._screens:
            self._screens[integer] = pack_screen(
                references.rows, self._scattered, self._extent, references.p, integer, threads
            )
        screen, rows = self._screens[integer], len(references.rows)
        answered = np.zeros(len(queries), bool)
        width = min(_BLOCK, -(-len(numbers) // GROUP) * GROUP) if integer else GROUP
        # With more survivors than this, the float screen is cheaper than measuring them.
        capacity = min(rows, 4 * k + 256 + rows // 16) if integer else rows

        def work(part: Numbers, block: Block, scratch: Scratch) -> None:
            scan(references, screen, queries, part, block, scratch, out, answered)

        cost = len(screen.tiles) * self._tile_cost(integer) + self._settling_cost(k)
        self._share(work, numbers, (width, screen.tiles.shape[1], capacity), cost, threads)
        return numbers[~answered[numbers]]

    def _walk(
        self,
        built: tuple[Screen, Tree],
        queries: Floats,
        numbers: Numbers,
        out: Neighbors,
        threads: int,
    ) -> int:
        """Walk a tree, and return how many tiles were screened."""
        (screen, tree), columns, screened = built, queries.shape[1], []

        def work(part: Numbers, block: Block, scratch: Scratch) -> None:
            corners = aligned(columns * LANES)
            screened.append(
                walk(self._references, screen, tree, queries, part, block, scratch, out, corners)
            )

        k = out.distances.shape[1]
        cost = self._tree_costs.get(k, len(screen.tiles) * self._tile_cost(False) / 16)
        shape = (1, columns, len(screen.order))
        self._share(work, numbers, shape, cost + self._settling_cost(k), threads)
        return sum(screened)

    def _share(
        self, work: Any, numbers: Numbers, block: tuple[int, int, int], cost: float, threads: int
    ) -> None:
        """Deal queries of this cost to threads, each with a block and scratch of its own."""
        even = len(numbers) / (8 * threads)
        size = max(_SMALLEST_TASK / cost, min(even, _LARGEST_TASK / cost))
        size = math.ceil(size / block[0]) * block[0]
        rooms: dict[int, tuple[Block, Scratch]] = {}

        def run(start: int) -> None:
            if (thread := threading.get_ident()) not in rooms:
                scratch = Scratch.empty(self.size, self._references.rows.shape[1])
                rooms[thread] = Block.empty(*block), scratch
            work(numbers[start : start + size], *rooms[thread])

        spread(run, range(0, len(numbers), size), threads)

    def _build_tree(self, chosen: NDArray[np.int32], threads: int) -> tuple[Screen, Tree]:
        rows, p = self._references.rows, self._references.p
        order = compact_order(rows, chosen, self._extent, self._leaf_tiles * LANES, threads)
        screen = pack_screen(rows, order, self._extent, p, False, threads)
        return screen, bound_nodes(screen, self._leaf_tiles, self.algorithm == "ball_tree")

    def _full_tree(self, threads: int) -> tuple[Screen, Tree]:
        if self._tree is None:
            self._tree = self._build_tree(np.arange(len(self._scattered), dtype=np.int32), threads)
        return self._tree

    def _tree_pays(self, queries: Floats, k: int, threads: int) -> bool:
        rows, columns = self._references.rows.shape
        self._served += len(queries)
        tiles = rows / LANES
        scanning = tiles * self._tile_cost(self._references.p in (1, 2, math.inf))
        building = 0 if self._tree else rows * (8 * math.log2(max(tiles, 2)) + 4 * columns)
        saving = self._served * scanning - building
        if saving < 8_000_000:
            return False
        if k not in self._tree_costs:
            self._tree_costs[k] = self._probe(queries, k, threads) * (self._tile_cost(False) + 20)
        return self._tree_costs[k] * self._served < saving

    def _probe(self, queries: Floats, k: int, threads: int) -> float:
        rows = len(self._scattered)
        sample = self._scattered[: max(rows // 16, min(rows, 1024))]
        probes = _prepare(queries[:: -(-len(queries) // _PROBES)])
        out = Neighbors.empty(
            len(probes), math.ceil(min(k, rows) * len(sample) / rows), self._classes
        )
        built = self._build_tree(sample, threads)
        screened = self._walk(built, probes, np.arange(len(probes)), out, 1) / len(probes)
        return screened ** (math.log(rows / LANES + 2) / math.log(len(sample) / LANES + 2))

    def _tile_cost(self, integer: bool) -> float:
        p, columns = self._references.p, self._references.rows.shape[1]
        if integer:
            return 3 + columns * (0.8 if p == math.inf else 0.55)
        return 8 + columns * (2.5 if p in (1, 2, math.inf) else 18)

    def _settling_cost(self, k: int) -> float:
        return 1000 + k * (60 + self._references.rows.shape[1] / 2)


_NOT_FINITE = "The {} hold NaN or infinity. Fill or remove those values."


def _prepare(rows: Floats) -> Floats:
    return read_only(np.ascontiguousarray(rows, np.float64))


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
