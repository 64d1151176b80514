"""The arrays that the kernels pass around."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from knntune.neighbors.compiling import read_only, record

LANES = 16  # Rows in a tile, and children of a tree's node.
GROUP = 4  # Queries that share each load in the integer screen: they fill AVX2's registers.
CHUNK = 32  # The most tiles that are screened between two looks at the survivors.
OPEN = 2**31 - 2 * LANES  # The limit that admits every key.
NEVER = 2**31 - 1  # The key that no limit admits.
_MOST_QUERIES, _MOST_LISTED = 4096, 2**18  # Of a shortlist, and the rows of all of them.


@record
class Copies(NamedTuple):
    """Which of the user's rows each distinct row stands for. Empty when each stands for itself."""

    starts: NDArray[np.int32]  # Distinct row i is members[starts[i]:starts[i + 1]], ascending.
    members: NDArray[np.int32]


@record
class Tally(NamedTuple):
    """What each row adds to a query's `ties`, if it is as far as the query's k-th neighbour.

    The search gives these no meaning. Their sums must be exact, or they would depend on its order.
    """

    bins: NDArray[np.int32]  # Where each row adds, from 0. Empty if no ties are wanted.
    amounts: NDArray[np.float64]  # (rows, width)

    @property
    def shape(self) -> tuple[int, int]:
        """Of one query's ties."""
        return int(self.bins.max(initial=-1)) + 1, self.amounts.shape[1]


NO_TALLY = Tally(read_only(np.empty(0, np.int32)), read_only(np.empty((0, 0))))


@record
class References(NamedTuple):
    rows: NDArray[np.float64]
    tally: Tally
    copies: Copies
    p: float
    cosine: bool


@record
class Screen(NamedTuple):
    """The references, roughly: (row - centre) * scale as float32, or rounded to int16.

    `tiles[t, w, lane]` is word w of row `order[t * LANES + lane]`. A word is one float32 or two
    int16. The last tile is padded with its last row.
    """

    tiles: NDArray[np.int32]
    bias: NDArray[np.int32]  # Each row's own part of its integer key.
    order: NDArray[np.int32]
    centre: NDArray[np.float64]
    scale: float
    p: float
    integer: bool
    error: float  # Integer: the most that rounding moves a distance. Float: its largest factor.


@record
class Rounded(NamedTuple):
    """Whole rows on the integer grid, one after another, each padded to whole vectors."""

    values: NDArray[np.int16]
    squares: NDArray[np.int64]  # Each row's sum of squares.


@record
class Neighbors(NamedTuple):
    """Each query's k nearest rows, ordered by distance and then by row number."""

    distances: NDArray[np.float64]
    indices: NDArray[np.int64]
    # (queries, bins, width): the tally of all rows at the k-th distance, listed or not.
    ties: NDArray[np.float64]

    @classmethod
    def empty(cls, queries: int, k: int, tally_shape: tuple[int, int]) -> "Neighbors":
        ties = np.zeros((queries, *tally_shape))
        return cls(np.empty((queries, k)), np.empty((queries, k), np.int64), ties)


@record
class Scratch(NamedTuple):
    """One thread's room to measure and sort survivors. Only the part that is used gets paged in."""

    distances: NDArray[np.float64]
    spare_distances: NDArray[np.float64]
    ids: NDArray[np.int32]
    spare_ids: NDArray[np.int32]
    buckets: NDArray[np.int32]
    counts: NDArray[np.int32]
    stack: NDArray[np.int32]
    terms: NDArray[np.float64]

    @classmethod
    def empty(cls, rows: int, columns: int) -> "Scratch":
        room = rows + LANES
        reals = [np.empty(room) for _ in range(2)]
        integers = [np.empty(room, np.int32) for _ in range(5)]
        return cls._make([*reals, *integers, np.empty(columns * LANES)])


@record
class Shortlist(NamedTuple):
    """The rows that a screen has left for each of some queries, until they are measured."""

    numbers: NDArray[np.int64]  # Of the queries.
    starts: NDArray[np.int64]  # The i-th has ids[starts[i]:starts[i + 1]].
    ids: NDArray[np.int32]
    distances: NDArray[np.float64]
    size: NDArray[np.int64]  # Its one element is how many queries are listed.

    @classmethod
    def empty(cls, room: int) -> "Shortlist":
        """It takes queries until it is full, so `room` need only suffice for one block of them."""
        numbers, starts = np.empty((2, _MOST_QUERIES + 1), np.int64)
        starts[0], room = 0, room + _MOST_LISTED
        return cls(numbers, starts, np.empty(room, np.int32), np.empty(room), np.zeros(1, np.int64))


@record
class Block(NamedTuple):
    """A few queries in mid-search, and the rows that have survived the screen for each."""

    words: NDArray[np.int32]  # (queries, words), in the screen's form.
    slack: NDArray[np.float64]  # The query's own part of its keys (integer) or error (float).
    limits: NDArray[np.int32]  # Rows survive if their key is below this.
    pivots: NDArray[np.int32]  # The tightest key that a limit was set from.
    sizes: NDArray[np.int32]
    completed: NDArray[np.int32]  # So many keys are of whole rows, and the rest of principal axes.
    keys: NDArray[np.int32]  # (queries, capacity)
    places: NDArray[np.int32]  # (queries, capacity): positions in the screen's order.
    masks: NDArray[np.int64]
    staged: NDArray[np.int32]  # Keys of one chunk, before they are dealt to their queries.
    room: NDArray[np.int32]  # One tile, for the float screen to work in.

    @classmethod
    def empty(cls, queries: int, words: int, capacity: int) -> "Block":
        # An odd number of cache lines apart, so that the queries' buffers do not evict each other.
        capacity = (capacity // LANES + CHUNK + 3 | 1) * LANES
        return cls._make(
            [
                np.zeros((queries, words), np.int32),
                np.zeros(queries),
                *np.zeros((4, queries), np.int32),
                *np.empty((2, queries, capacity), np.int32),
                np.empty(2 * CHUNK + 2, np.int64),
                aligned((CHUNK + 1) * GROUP * LANES),
                aligned(words * LANES),
            ]
        )


def aligned(size: int) -> NDArray[np.int32]:
    """Words that start on a cache line, so that no vector load straddles two."""
    words = np.empty(size + LANES, np.int32)
    start = -words.ctypes.data % 64 // 4
    return words[start : start + size]
