"""What each way of searching costs, in rough processor cycles for one query.

These choose between tree and scan, and size the threads' tasks; they never change an answer.
`benchmarks/auto.py` checks the choices that they lead to.
"""

import math
from dataclasses import dataclass

from knntune.neighbors.records import LANES

# For each p that has an integer screen: the cycles for a tile, and for each of its columns.
INTEGER_POWERS = {1.0: (12, 0.82), 2.0: (4.5, 0.62), math.inf: (5.5, 0.75)}


@dataclass(frozen=True)
class Costs:
    rows: int
    columns: int
    p: float

    def scan(self, integer: bool) -> float:
        """Beside the tiles, a scan thins its survivors more often than a walk does."""
        fixed, each = INTEGER_POWERS[self.p] if integer else (10, self._float_column)
        return 2500 + self.rows / LANES * (fixed + each * self.columns)

    def principal_scan(self, axes: int, passing: float) -> float:
        """On so many principal axes, which let this share of the rows through."""
        completing = passing * self.rows * (30 + self.columns / 8)
        return Costs(self.rows, axes, self.p).scan(integer=True) + completing

    def find_axes(self) -> float:
        """Once, with the projection of all rows."""
        return self.columns * (100_000 + 8 * self.rows)

    def measure_all(self) -> float:
        return self.settle(self.rows) / 2

    def walk(self, tiles: float) -> float:
        return tiles * (85 + self.columns * (self._float_column + 1.6))

    def shortest_walk(self) -> float:
        return self.walk(min(2 * self.columns, 24))

    def settle(self, k: int) -> float:
        return 1500 + k * (70 + self.columns * (1 if self.p in INTEGER_POWERS else 7))

    def build_tree(self) -> float:
        """For the whole tree, over and above the screen that a scan would need."""
        return self.rows * math.log2(self.rows / LANES + 2) * (10 + self.columns / 8)

    @property
    def _float_column(self) -> float:
        return 3 if self.p in INTEGER_POWERS else 26
