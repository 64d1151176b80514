"""References with their targets, which can be searched and asked for their vote."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from knntune.learners.learner import PROXIMITY
from knntune.model.candidate import FIXED_P, Similarity
from knntune.neighbors.index import DEFAULT_LEAF_SIZE, Index, Searchable
from knntune.neighbors.pairwise import PairwiseIndex
from knntune.neighbors.proximity import ProximityIndex
from knntune.neighbors.records import Neighbors
from knntune.neighbors.sparse_rows import SparseIndex
from knntune.neighbors.votes import Ballots, Vote
from knntune.tasks.task import Targets, Task
from knntune.threads import spread

Floats = NDArray[np.float64]

_CELLS = 2**18  # Neighbours held at a time by one thread, so that memory does not grow with k.
_FEWEST_QUERIES = 64  # In a block: fewer are not worth a thread.


@dataclass(frozen=True, eq=False)
class Voters:
    references: Any  # An array or, for a plain estimator, a CSR array.
    task: Task
    targets: Targets
    weights: Floats | None  # Sample weights.
    metric: Any
    p: float
    algorithm: str = "auto"
    leaf_size: int = DEFAULT_LEAF_SIZE
    casual: bool = False  # See `Index`. A served model must not compile in a later request.

    def __reduce__(self) -> tuple[Any, ...]:
        """Leave the index out of a pickle: it is built again on first use."""
        return Voters, tuple(getattr(self, field.name) for field in fields(self))

    @cached_property
    def ballots(self) -> Ballots:
        return self.task.ballots(self.targets, self.weights)

    @cached_property
    def index(self) -> Searchable | PairwiseIndex:
        rows, tally, metric = self.references, self.ballots.tally, self.metric
        if isinstance(metric, Similarity):
            return PairwiseIndex(rows, tally, metric.function, similarity=True)
        if callable(metric) or metric == "precomputed":
            return PairwiseIndex(rows, tally, metric if callable(metric) else None)
        if metric == PROXIMITY:
            return ProximityIndex(rows, tally)
        p, cosine = FIXED_P.get(metric, self.p), metric == "cosine"
        if not isinstance(rows, np.ndarray):
            return SparseIndex(rows, tally, p, cosine)
        return Index(
            rows,
            tally,
            p=p,
            cosine=cosine,
            algorithm=self.algorithm,
            leaf_size=self.leaf_size,
            casual=self.casual,
        )

    def vote(self, kind: Any, class_weight: str = "none") -> Vote:
        factors = self.task.bin_weights(self.targets, self.weights, class_weight)
        return Vote(kind, factors, isinstance(self.metric, Similarity))

    def query(
        self, queries: Any, k: int, read: Callable[[Neighbors, slice], Any], threads: int
    ) -> list[Any]:
        """Search a block of queries at a time, and return what `read` makes of each.

        Without queries, each reference is a query that may not find itself.
        """
        points = self.references if queries is None else queries
        if isinstance(self.index, Searchable):
            self.index.prepare(points, k, threads)
        else:
            threads = 1  # The user's function may not be safe from threads, and holds the GIL.

        def work(block: slice) -> Any:
            if queries is None:
                own = np.arange(block.start, block.stop)
                return read(self.index.search_others(points[block], own, k, threads), block)
            return read(self.index.search(points[block], k, threads), block)

        return spread(work, _blocks(points.shape[0], k, threads), threads)


def _blocks(queries: int, k: int, threads: int) -> Iterator[slice]:
    rounds = -(-queries * k // (_CELLS * threads))
    size = max(_FEWEST_QUERIES, -(-queries // max(1, rounds * threads)))
    return (slice(start, min(start + size, queries)) for start in range(0, max(queries, 1), size))
