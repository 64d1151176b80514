"""Learn a map of weighted points: linear, or with hinges max(0, w·x + b) beside the points.

Three things keep it from overfitting, the first two more so on fewer observations: a penalty on its
size, jitter on the points, and the weighted points themselves, which stay in the distance beside
their image. Constants are set by `benchmarks/accuracy.py`.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from knntune.model.descent import Adam, schedule
from knntune.model.nca import Batch, Points

HINGES = 96
MOST_DIMENSIONS, _LEAST_WITH_HINGES = 64, 8
_STEPS, _STEPS_WITH_HINGES, _RATE = 50, 90, 0.06
_PENALTY, _JITTER, _DROPOUT, _KEPT = 2.0, 3.0, 0.15, 0.6


class Map(NamedTuple):
    """x goes to [x, max(0, x @ hinges + biases)] @ mix."""

    hinges: Points
    biases: Points
    mix: Points


def learn_map(points: Points, batches: Iterator[Batch], n_hinges: int, observations: float) -> Map:
    axes = _principal_axes(points, MOST_DIMENSIONS)
    variances = (points @ axes).var(axis=0)
    # Nearly whitened, narrow axes learn as fast as wide ones.
    widths = np.sqrt(variances + 0.2 * variances.mean())
    inputs = points @ (axes / widths)
    dimensions = max(len(widths), _LEAST_WITH_HINGES if n_hinges else 0)
    start = np.eye(len(widths), dimensions, dtype=np.float32) * widths[:, None]
    hinges, biases, mix = _descend(inputs, start, batches, n_hinges, observations)

    kept = np.pad(np.diag(widths * _KEPT), ((0, n_hinges), (0, 0)))
    mix = np.hstack([mix, kept])
    image = np.hstack([inputs, np.maximum(inputs @ hinges + biases, 0)]) @ mix
    rank = mix.shape[1] if n_hinges else dimensions
    mix = mix @ _principal_axes(image - image.mean(axis=0), min(rank, MOST_DIMENSIONS))
    direct, bent = np.split(mix, [len(widths)])
    return Map((axes / widths) @ hinges, biases, np.vstack([(axes / widths) @ direct, bent]))


def _descend(
    inputs: Points, start: Points, batches: Iterator[Batch], n_hinges: int, observations: float
) -> Map:
    rng, (rows, width) = np.random.default_rng(0), inputs.shape
    hinges = rng.standard_normal((width, n_hinges), np.float32) / np.sqrt(inputs.var(axis=0).sum())
    biases = -0.7 * (inputs[rng.integers(rows, size=n_hinges)] * hinges.T).sum(axis=1)
    direct, bent = start, 0.01 * rng.standard_normal((n_hinges, start.shape[1]), np.float32)
    size, penalty = float(np.linalg.norm(start)), _PENALTY / observations
    adams = [Adam() for _ in range(4)]
    for pace, batch in schedule(_STEPS_WITH_HINGES if n_hinges else _STEPS, batches):
        rate, x = pace * _RATE, inputs[batch.rows]
        x += _JITTER / observations**0.5 * rng.standard_normal(x.shape, np.float32)
        dropout = (rng.random((len(x), n_hinges), np.float32) > _DROPOUT) / np.float32(1 - _DROPOUT)
        bends = np.maximum(x @ hinges + biases, 0) * dropout
        slope = batch.loss(x @ direct + bends @ bent)[1]
        step = adams[0].step(x.T @ slope + penalty * (direct - start / 2))
        direct = direct - 1.25 * rate * size / direct.size**0.5 * step
        if n_hinges:
            inner = (slope @ bent.T) * (bends > 0)
            bent -= rate * size / bent.size**0.5 * adams[1].step(bends.T @ slope + penalty * bent)
            hinges -= 2 * rate / width**0.5 * adams[2].step(x.T @ inner + penalty * hinges)
            biases -= 2 * rate * adams[3].step(inner.sum(axis=0))
    return Map(hinges, biases, np.vstack([direct, bent]))


def _principal_axes(points: Points, most: int) -> Points:
    """The widest directions of centred points. Subspace iteration narrows very many first."""
    if points.shape[1] <= 4 * MOST_DIMENSIONS:
        return np.linalg.eigh(points.T @ points).eigenvectors[:, -most:]
    basis = np.random.default_rng(0).standard_normal((points.shape[1], 2 * most), np.float32)
    for _ in range(3):
        basis = np.linalg.qr(points.T @ (points @ basis)).Q
    return basis @ _principal_axes(points @ basis, most)
