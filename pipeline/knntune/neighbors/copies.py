"""Search identical rows once.

Otherwise a block of m identical rows would have each of its m queries measure all m. Rows count as
identical only if they add to the same bin of the tally, where a distinct row then adds their sum.
"""

import math

import numpy as np
from numpy.typing import NDArray

from knntune.neighbors.compiling import kernel, read_only
from knntune.neighbors.records import Copies, Tally

NO_COPIES = Copies(np.empty(0, np.int32), np.empty(0, np.int32))

# Repeats in the sample from which merging saves more than it costs.
_WORTH_MERGING = 8
MIXER = 0x5851F42D4C957F2D


def merge_copies(
    rows: NDArray[np.float64], tally: Tally, scattered: NDArray[np.int32]
) -> tuple[NDArray[np.float64], Tally, Copies]:
    """The distinct rows, their tally, and what each stands for; or the input, if few repeat."""
    # By the birthday rule, 4√n rows hold about 8 repeats for each copy that a typical row has.
    sample = scattered[: 4 * math.isqrt(len(rows))]
    if len(sample) - len(_group(rows, tally.bins, sample)[1]) < min(
        _WORTH_MERGING, len(sample) / 2
    ):
        return rows, tally, NO_COPIES
    groups, firsts = _group(rows, tally.bins, np.arange(len(rows), dtype=np.int32))
    starts = np.zeros(len(firsts) + 1, np.int32)
    np.cumsum(np.bincount(groups), out=starts[1:])
    copies = Copies(starts, np.argsort(groups, kind="stable").astype(np.int32))
    if len(tally.bins):
        amounts = np.add.reduceat(tally.amounts[copies.members], starts[:-1])
        tally = Tally(read_only(tally.bins[firsts]), read_only(amounts))
    return read_only(rows[firsts]), tally, copies


def _group(
    rows: NDArray[np.float64], bins: NDArray[np.int32], chosen: NDArray[np.int32]
) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """Each chosen row's group, and each group's first row."""
    groups, firsts = np.empty((2, len(chosen)), np.int32)
    table = np.full(2 << len(chosen).bit_length(), -1, np.int32)
    return groups, firsts[: _hash_rows(rows.view(np.int64), bins, chosen, table, groups, firsts)]


@kernel
def _hash_rows(
    bits: NDArray[np.int64],
    bins: NDArray[np.int32],
    chosen: NDArray[np.int32],
    table: NDArray[np.int32],
    groups: NDArray[np.int32],
    firsts: NDArray[np.int32],
) -> int:
    count = 0
    for i in range(len(chosen)):
        row = chosen[i]
        digest = np.int64(bins[row] if len(bins) else 0)
        for c in range(bits.shape[1]):
            digest = (digest ^ (digest >> 32) ^ bits[row, c] ^ (bits[row, c] >> 29)) * MIXER
        slot = (digest >> 32) & (len(table) - 1)
        while table[slot] >= 0:
            other = firsts[table[slot]]
            same = len(bins) == 0 or bins[other] == bins[row]
            for c in range(bits.shape[1]):
                if not same:
                    break
                same = bits[other, c] == bits[row, c]
            if same:
                break
            slot = (slot + 1) & (len(table) - 1)
        if table[slot] < 0:
            table[slot], firsts[count] = count, row
            count += 1
        groups[i] = table[slot]
    return count
