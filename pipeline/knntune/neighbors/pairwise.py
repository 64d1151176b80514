"""Search by distances that only the user can compute: a function, or a precomputed matrix."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from knntune.errors import UserError
from knntune.halting import checkpoint
from knntune.neighbors.compiling import kernel, read_only
from knntune.neighbors.copies import NO_COPIES
from knntune.neighbors.ranking import rank
from knntune.neighbors.records import Copies, Neighbors, Scratch, Tally

Floats = NDArray[np.float64]
Numbers = NDArray[np.int64]
Function = Callable[[Floats, Floats], float]

_CELLS = 2**20  # Distances held at a time.
_LARGEST = 1e300  # So that the span of a row of similarities is finite too.


class PairwiseIndex:
    """The counterpart of `Index`. Without a function, each query is its distances to the rows.

    A similarity is searched, and reported, as its negative. Python functions hold the GIL, so the
    search runs on one thread.
    """

    def __init__(
        self,
        rows: Floats,
        tally: Tally,
        function: Function | None = None,
        *,
        similarity: bool = False,
    ) -> None:
        self.size = len(rows)
        self._rows = list(read_only(rows)) if function else []
        self._tally, self._tally_shape = tally, tally.shape
        self._function, self._similarity = function, similarity

    def search(self, queries: Floats, k: int, threads: int = 1) -> Neighbors:
        return self.search_others(queries, np.full(len(queries), -1), k)

    def search_others(self, queries: Floats, own: Numbers, k: int, threads: int = 1) -> Neighbors:
        out = Neighbors.empty(len(queries), k, self._tally_shape)
        scratch, size = Scratch.empty(self.size, 0), -(-_CELLS // self.size)
        for start in range(0, len(queries), size):
            checkpoint()
            distances = self._distances(read_only(queries[start : start + size]))
            _rank_rows(distances, own, self._tally, NO_COPIES, scratch, out, start)
        return out

    def _distances(self, queries: Floats) -> Floats:
        if function := self._function:
            pairs = (function(query, row) for query in queries for row in self._rows)
            queries = np.fromiter(pairs, np.float64).reshape(len(queries), self.size)
        if not (np.abs(queries) <= _LARGEST).all():
            raise UserError("A distance or similarity is NaN or infinite. Make them all finite.")
        if not self._similarity and queries.min() < 0:
            raise UserError(
                "Negative values in data or from the metric cannot be distances. "
                "Pass a function for which larger is nearer as `similarity`."
            )
        return read_only(np.ascontiguousarray(-queries if self._similarity else queries))


@kernel
def _rank_rows(
    distances: Floats,
    own: Numbers,
    tally: Tally,
    copies: Copies,
    scratch: Scratch,
    out: Neighbors,
    first: int,
) -> None:
    for query in range(len(distances)):
        size = 0
        for row in range(distances.shape[1]):
            scratch.distances[size], scratch.ids[size] = distances[query, row], row
            size += row != own[first + query]
        rank(size, tally, copies, scratch, out, first + query)
