"""A small network as a transform: a linear map, and beside it any hidden layer of ReLU units.

Three things keep it from overfitting, the first two more so on fewer observations: a penalty on its
size, jitter on the points, and the weighted points themselves, which stay in the distance beside
their image. Constants are set by `benchmarks/accuracy.py`.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from knntune.learners.descent import LARGEST_BATCH, Adam, Points, schedule
from knntune.learners.embedding import Transform
from knntune.learners.learner import Training
from knntune.learners.products import multiply

Reals = NDArray[Any]  # float32 while it is learned, and then float64.

MOST_DIMENSIONS, _LEAST_WITH_RELUS = 64, 8
_RATE, _PENALTY, _JITTER, _DROPOUT, _KEPT = 0.06, 2.0, 3.0, 0.15, 0.6


def _by_blas(rows: Reals, matrix: Reals, onto: Reals | None = None) -> Reals:
    return rows @ matrix if onto is None else onto + rows @ matrix


@dataclass(frozen=True, eq=False)
class Network(Transform):
    """x goes to x @ direct + max(0, x @ hidden + biases) @ output."""

    direct: Reals
    hidden: Reals
    biases: Reals
    output: Reals

    def forward(
        self, x: Reals, product: Callable[..., Reals] = _by_blas, dropout: Reals | None = None
    ) -> tuple[Reals, Reals]:
        """The image of x, and the hidden layer's activations."""
        if not len(self.biases):
            return product(x, self.direct), x[:, :0]
        activations = product(x, self.hidden)
        activations += self.biases
        np.maximum(activations, 0, out=activations)
        if dropout is not None:
            activations *= dropout
        return product(activations, self.output, product(x, self.direct)), activations

    def apply(self, features: Reals) -> Reals:
        return self.forward(features, multiply)[0]

    @property
    def linear_part(self) -> Reals:
        return self.direct


def learn_network(training: Training, relu_units: int, steps: int) -> Network:
    points = training.points
    axes = _principal_axes(points, MOST_DIMENSIONS)
    variances = (points @ axes).var(axis=0)
    # Nearly whitened, narrow axes learn as fast as wide ones.
    widths = np.sqrt(variances + 0.2 * variances.mean())
    whitening = axes / widths
    inputs = points @ whitening
    dimensions = max(len(widths), _LEAST_WITH_RELUS if relu_units else 0)
    start = np.eye(len(widths), dimensions, dtype=np.float32) * widths[:, None]
    net = _descend(replace(training, points=inputs), start, relu_units, steps)

    direct = np.hstack([net.direct, np.diag(widths * _KEPT)])
    net = replace(net, direct=direct, output=np.pad(net.output, ((0, 0), (0, len(widths)))))
    image, rank = net.forward(inputs)[0], direct.shape[1] if relu_units else dimensions
    turn = _principal_axes(image - image.mean(axis=0), min(rank, MOST_DIMENSIONS))
    parts = whitening @ (direct @ turn), whitening @ net.hidden, net.biases, net.output @ turn
    net = Network(*(np.ascontiguousarray(part, np.float64) for part in parts))
    return replace(net, biases=net.biases - training.centre @ net.hidden)


def _descend(training: Training, start: Points, relu_units: int, steps: int) -> Network:
    inputs, observations = training.points, training.observations
    rng, (rows, width) = np.random.default_rng(0), inputs.shape
    hidden = rng.standard_normal((width, relu_units), np.float32) / np.sqrt(
        inputs.var(axis=0).sum()
    )
    biases = -0.7 * (inputs[rng.integers(rows, size=relu_units)] * hidden.T).sum(axis=1)
    output = 0.01 * rng.standard_normal((relu_units, start.shape[1]), np.float32)
    net = Network(direct := start.copy(), hidden, biases, output)  # It is moved in place.
    size, penalty = float(np.linalg.norm(start)), _PENALTY * training.penalty / observations
    adams = [Adam() for _ in range(4)]
    # Each step's noise is a stretch of these, which is far quicker than drawing it.
    jitter = _JITTER * (training.penalty / observations) ** 0.5
    jitters = jitter * rng.standard_normal(2 * min(rows, LARGEST_BATCH) * width, np.float32)
    kept = rng.random(2 * min(rows, LARGEST_BATCH) * relu_units, np.float32) > _DROPOUT
    dropouts = kept / np.float32(1 - _DROPOUT)

    def some(noise: Reals, rows: int, width: int) -> Points:
        return noise[rng.integers(len(noise) // 2 + 1) :][: rows * width].reshape(rows, width)

    for pace, batch in schedule(steps, training.batches()):
        rate, x = pace * _RATE, inputs.take(batch.rows, axis=0)
        x += some(jitters, *x.shape)
        image, activations = net.forward(x, dropout=some(dropouts, len(x), relu_units))
        slope = batch.loss(image)[1]
        step = adams[0].step(x.T @ slope + penalty * (direct - start / 2))
        direct -= 1.25 * rate * size / direct.size**0.5 * step
        if relu_units:
            inner = slope @ output.T
            inner *= activations > 0
            step = adams[1].step(activations.T @ slope + penalty * output)
            output -= rate * size / output.size**0.5 * step
            hidden -= 2 * rate / width**0.5 * adams[2].step(x.T @ inner + penalty * hidden)
            biases -= 2 * rate * adams[3].step(inner.sum(axis=0))
    return net


def _principal_axes(points: Points, most: int) -> Points:
    """The widest directions of centred points. Subspace iteration narrows very many first."""
    if points.shape[1] <= 4 * MOST_DIMENSIONS:
        return np.linalg.eigh(points.T @ points).eigenvectors[:, -most:]
    if len(points) < points.shape[1]:  # The rows span fewer directions, which are quicker to find.
        axes = points.T @ _principal_axes(points.T, most)
        lengths = np.linalg.norm(axes, axis=0)
        return (axes / lengths.clip(1e-30)).compress(lengths > 1e-3 * lengths.max(), axis=1)
    basis = np.random.default_rng(0).standard_normal((points.shape[1], 2 * most), np.float32)
    for _ in range(3):
        basis = np.linalg.qr(points.T @ (points @ basis)).Q
    return basis @ _principal_axes(points @ basis, most)
