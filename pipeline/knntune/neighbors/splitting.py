"""Order rows for a tree, by splitting on the widest column again and again.

The left part always has a power of two of leaves, so that aligned runs of leaves are subtrees.
A row travels as one int64: its value in the split's column above, its number below. No two are
equal, so repeated values cannot slow the selection down.
"""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from knntune.neighbors.compiling import kernel, step
from knntune.neighbors.packing import Extent
from knntune.neighbors.simd import view
from knntune.threads import spread

_ROW = 2**32 - 1
_MAGNITUDE = 2**31 - 1  # Flipped in negative floats, so that their bits sort as integers.
_SMALLEST_TASK = 4096  # Rows.


def compact_order(
    rows: NDArray[np.float64], chosen: NDArray[np.integer], extent: Extent, leaf: int, threads: int
) -> NDArray[np.int32]:
    """The chosen row numbers, ordered so that each aligned run of leaves is compact."""
    items, scale = chosen.astype(np.int64), extent.float_scale

    def split(whole: int, part: int, start: int) -> None:
        stack, widths = np.empty(128, np.int64), np.empty(rows.shape[1])
        _split(rows, items[start : start + whole], part, scale, stack, widths)

    whole = leaf << max(0, (len(items) - 1) // leaf).bit_length()
    while threads > 1 and whole > max(leaf, _SMALLEST_TASK, len(items) // (4 * threads)):
        spread(partial(split, whole, whole // 2), range(0, len(items), whole), threads)
        whole //= 2
    spread(partial(split, whole, leaf), range(0, len(items), whole), threads)
    return (items & _ROW).astype(np.int32)


@kernel
def _split(
    rows: NDArray[np.float64],
    items: NDArray[np.int64],
    part: int,
    scale: float,
    stack: NDArray[np.int64],
    widths: NDArray[np.float64],
) -> None:
    """Split until no range has more than `part` rows."""
    stack[0], stack[1], top = 0, len(items), 2
    while top:
        top -= 2
        start, stop = stack[top], stack[top + 1]
        if stop - start <= part:
            continue
        members, left = items[start:stop], part
        while 2 * left < len(members):
            left *= 2
        column = _widest_column(rows, members, widths)
        origin = rows[members[0] & _ROW, column]
        for i in range(len(members)):
            row = members[i] & _ROW
            bits = np.int64(view(np.float32((rows[row, column] - origin) * scale), np.int32))
            members[i] = (bits ^ ((bits >> 31) & _MAGNITUDE)) << 32 | row
        _select(members, left)
        stack[top + 1] = stack[top + 2] = start + left
        stack[top + 3] = stop
        top += 4


@step
def _widest_column(
    rows: NDArray[np.float64], members: NDArray[np.int64], widths: NDArray[np.float64]
) -> int:
    """The column with the largest mean gap between sampled pairs of rows."""
    half = len(members) // 2
    for c in range(len(widths)):
        widths[c] = 0.0
    for i in range(0, half, max(2, half >> 6)):
        a, b = rows[members[i] & _ROW], rows[members[i + half] & _ROW]
        for c in range(len(widths)):
            widths[c] += abs(a[c] - b[c])
    widest = 0
    for c in range(len(widths)):
        widest = c if widths[c] > widths[widest] else widest
    return widest


@step
def _select(items: NDArray[np.int64], left: int) -> None:
    """Move the `left` smallest to the front: quickselect, with no branch on the values."""
    start, stop, state = np.int64(0), np.int64(len(items)), len(items)
    while start < left < stop:
        state = (state * 1103515245 + 12345) & _ROW
        size = stop - start
        # Among a few sampled items, the one whose rank best matches that of the cut.
        count = 3 if size < 256 else 15
        stride = size // count
        first = start + (state * stride >> 32)
        pivot, wanted = items[first], (left - start) * count // size
        if stride:
            wanted += wanted == 0
            for i in range(count):
                candidate, smaller = items[first + i * stride], 0
                for j in range(count):
                    smaller += items[np.uint64(first + j * stride)] < candidate
                pivot = candidate if smaller == wanted else pivot
        else:
            pivot = max(items[start], items[start + 1])
        cut = np.uint64(start)
        for i in range(np.uint64(start), np.uint64(stop)):
            item = items[i]
            items[i] = items[cut]
            items[cut] = item
            cut += np.uint64(item < pivot)
        if np.int64(cut) <= left:
            start = np.int64(cut)
        else:
            stop = np.int64(cut)
