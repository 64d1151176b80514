"""Encoded rows that have wide columns: vectors and text.

Every column has one number in each row of `values`. For a wide column that is a hash of the cell,
so equal rows are still equal there, and its content lies in a block beside them. A table with no
wide column is just its values.
"""

from dataclasses import dataclass
from hashlib import blake2b
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Blocks = dict[str, Any]  # By the column's name: an array of vectors, or a CSR array of n-grams.


@dataclass(frozen=True, eq=False)
class Encoded:
    values: Floats
    blocks: Blocks

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Any) -> "Encoded":
        return Encoded(self.values[rows], {name: each[rows] for name, each in self.blocks.items()})


Inputs = Floats | Encoded


def join(values: Floats, blocks: Blocks) -> Inputs:
    return Encoded(values, blocks) if blocks else values


def values_of(inputs: Inputs) -> Floats:
    return inputs.values if isinstance(inputs, Encoded) else inputs


def blocks_of(inputs: Inputs) -> Blocks:
    return inputs.blocks if isinstance(inputs, Encoded) else {}


def hash_cells(cells: Any) -> Floats:
    """48 bits from each cell's bytes, or NaN if it has none."""
    digests = (int.from_bytes(blake2b(c, digest_size=6).digest()) if c else np.nan for c in cells)
    return np.fromiter(digests, np.float64)
