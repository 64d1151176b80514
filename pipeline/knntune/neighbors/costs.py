"""What each way of searching costs, in rough processor cycles for one query.

These choose between tree and scan, and size the threads' tasks; they never change an answer.
`benchmarks/auto.py` checks the choices that they lead to.
"""

import math
from dataclasses import dataclass

from knntune.neighbors.records import LANES

INTEGER_POWERS = (1.0, 2.0, math.inf)


@dataclass(frozen=True)
class Costs:
    rows: int
    columns: int
    p: float

    def scan(self, integer: bool) -> float:
        return self.rows / LANES * self._tile(integer)

    def walk(self, tiles: float) -> float:
        return tiles * (self._tile(False) + 35)

    def settle(self, k: int) -> float:
        return 1500 + k * (70 + self.columns * (1 if self.p in INTEGER_POWERS else 7))

    def build_tree(self) -> float:
        """For the whole tree, over and above the screen that a scan would need."""
        return self.rows * math.log2(self.rows / LANES + 2) * (8 + self.columns / 8)

    def _tile(self, integer: bool) -> float:
        if integer:
            return 5 + self.columns * 0.8
        return 10 + self.columns * (3 if self.p in INTEGER_POWERS else 20)
