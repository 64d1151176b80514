"""The folds' learned metrics side by side: an ensemble that still takes one search."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from knntune.learners.embedding import Embedding, Floats, Transform, numbered
from knntune.learners.products import multiply
from knntune.tables.encoded import Inputs
from knntune.threads import one_blas_thread, spread

# A stack is narrowed to the width of one fold's points, within these bounds, along its principal
# axes in so many rows. Set by benchmarks/accuracy.py.
_FEWEST_AXES, _MOST_AXES, _ROWS = 5, 32, 4000
_BLOCK_ROWS = 1024


@dataclass(frozen=True, eq=False)
class Stack:
    """It stands wherever an `Embedding` does."""

    parts: tuple[Embedding, ...]
    axes: Floats | None  # None leaves the parts' points as they are.

    @classmethod
    def narrowed(cls, parts: Sequence[Embedding], values: Floats) -> "Stack":
        points = cls(tuple(parts), None).apply(values[:: -(-len(values) // _ROWS)])
        points -= points.mean(axis=0)
        width = np.clip(max(part.dimensions for part in parts), _FEWEST_AXES, _MOST_AXES)
        with one_blas_thread():
            axes = np.linalg.eigh(points.T @ points).eigenvectors[:, -width:]
        return cls(tuple(parts), axes / len(parts) ** 0.5)

    @property
    def dimensions(self) -> int:
        """Of one fold's points."""
        return max(part.dimensions for part in self.parts)

    @cached_property
    def column_weights(self) -> Floats:
        weights = np.mean([part.column_weights for part in self.parts], axis=0)
        return weights / weights.max()

    @cached_property
    def unbounded(self) -> "Stack":
        return replace(self, parts=tuple(part.unbounded for part in self.parts))

    def overshoots(self, values: Floats) -> NDArray[np.bool_]:
        return np.all([part.overshoots(values) for part in self.parts], axis=0)

    def apply(self, values: Inputs, threads: int = 1) -> Floats:
        width = sum(part.dimensions for part in self.parts)
        points = np.empty((len(values), width if self.axes is None else self.axes.shape[1]))

        def work(start: int) -> None:
            block = slice(start, start + _BLOCK_ROWS)
            wide = np.hstack([part.apply(values[block]) for part in self.parts])
            points[block] = wide if self.axes is None else multiply(wide, self.axes)

        spread(work, range(0, len(values), _BLOCK_ROWS), threads)
        return points

    def state(self) -> dict[str, NDArray[Any]]:
        parts = {f"fold_{i}.{n}": a for i, p in enumerate(self.parts) for n, a in p.state().items()}
        return parts | ({} if self.axes is None else {"axes": self.axes})


def from_state(state: dict[str, Any], transform: type[Transform] | None) -> Embedding | Stack:
    parts = [Embedding.from_state(each, transform) for each in numbered("fold", state)]
    return (
        Stack(tuple(parts), state.get("axes")) if parts else Embedding.from_state(state, transform)
    )
