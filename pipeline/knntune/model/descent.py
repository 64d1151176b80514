"""Stochastic descent, as the learners of weights and of maps both use it."""

from collections.abc import Iterator

import numpy as np

from knntune.model.nca import Batch, Points


class Adam:
    """Steps of about unit size. With `pooling`, a weak gradient takes a short step."""

    def __init__(self, pooling: float = 1.0) -> None:
        self._pooling, self._steps = pooling, 0
        self._mean = self._square = np.zeros(1, np.float32)

    def step(self, gradient: Points) -> Points:
        self._steps += 1
        self._mean = 0.8 * self._mean + 0.2 * gradient
        self._square = 0.95 * self._square + 0.05 * gradient**2
        square = self._square + self._pooling * (self._square.mean() - self._square)
        size = np.sqrt(square / (1 - 0.95**self._steps)) + 1e-12
        return self._mean / (1 - 0.8**self._steps) / size


def schedule(steps: int, batches: Iterator[Batch]) -> Iterator[tuple[float, Batch]]:
    """Full steps for half of the way, and then ever shorter ones, which average the noise out."""
    return ((min(1, 2 * (1 - step / steps)), next(batches)) for step in range(steps))
