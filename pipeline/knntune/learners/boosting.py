"""Map rows to the margins of gradient-boosted trees (Friedman, 2001).

One tree serves all of the task's indicators. It is grown on a random mix of their gradients
(Iosipoi and Vakhrushev, 2022), and each leaf then takes a Newton step for each of them.
"""

from dataclasses import dataclass

import numpy as np

from knntune.learners.embedding import Floats
from knntune.learners.learner import Learner, Training
from knntune.learners.trees import NO_BINS, Grower, Numbers, Singles, Trees
from knntune.neighbors.compiling import kernel, read_only

# Set by benchmarks/accuracy.py.
_ROUNDS, _RATE, _NODES, _TRIES, _SMALLEST = 100, 0.3, 31, 8.0, 10
_PRIOR = 1.0  # Added to the curvature in each leaf, which shrinks the steps of small ones.


@dataclass(frozen=True, eq=False)
class Margins(Trees):
    steps: Floats  # (nodes, indicators)

    def apply(self, features: Floats) -> Floats:
        margins = np.zeros((len(features), self.steps.shape[1]))
        _add_steps(super().apply(features), read_only(self.roots), read_only(self.steps), margins)
        return margins


def _fit(training: Training) -> Margins:
    task, rng, grower = training.task, np.random.default_rng(0), Grower(training)
    wanted = np.ascontiguousarray(task.indicators(training.targets))
    means = np.average(wanted, axis=0, weights=training.weights)
    start = means if task.has_order else np.log((means + 1e-6) / (1 - means + 1e-6))
    margins, steps = np.tile(start.astype(np.float32), (len(wanted), 1)), []
    prior = _PRIOR * training.penalty * len(wanted) / training.observations
    slopes, mix = np.empty((2, *margins.shape), np.float32), np.empty(len(wanted))
    for factors in rng.standard_normal((_ROUNDS, len(start))):
        _find_slopes(
            margins if task.has_order else np.tanh(margins / 2),
            wanted,
            task.has_order,
            factors,
            slopes,
            mix,
        )
        ends, nodes = grower.grow(mix, NO_BINS, _TRIES, _SMALLEST, _NODES)
        _take_steps(
            ends, training.weights, slopes, prior, sums := np.zeros((2, nodes, len(start))), margins
        )
        steps.append(sums[0])
    return Margins(*grower.arrays(), np.concatenate(steps))


@kernel
def _find_slopes(
    fitted: Singles, wanted: Floats, has_order: bool, factors: Floats, out: Singles, mix: Floats
) -> None:
    """The loss's slopes, its curvatures, and the mix. For classes, `fitted` is from -1 to 1."""
    for row in range(len(wanted)):
        total = 0.0
        for j in range(len(factors)):
            chance = fitted[row, j] if has_order else (fitted[row, j] + 1.0) / 2
            out[0, row, j] = wanted[row, j] - chance
            out[1, row, j] = 1.0 if has_order else chance * (1 - chance)
            total += out[0, row, j] * factors[j]
        mix[row] = total


@kernel
def _take_steps(
    ends: Numbers, weights: Floats, slopes: Singles, prior: float, sums: Floats, margins: Singles
) -> None:
    """Each leaf's Newton step, which is left in sums[0]."""
    for row in range(len(ends)):
        for j in range(margins.shape[1]):
            sums[0, np.uint32(ends[row]), j] += weights[row] * slopes[0, row, j]
            sums[1, np.uint32(ends[row]), j] += weights[row] * slopes[1, row, j]
    for node in range(sums.shape[1]):
        for j in range(margins.shape[1]):
            sums[0, node, j] *= _RATE / (sums[1, node, j] + prior)
    for row in range(len(ends)):
        for j in range(margins.shape[1]):
            margins[row, j] += sums[0, np.uint32(ends[row]), j]


@kernel
def _add_steps(leaves: Floats, roots: Numbers, steps: Floats, margins: Floats) -> None:
    for row in range(len(leaves)):
        for tree in range(len(roots)):
            node = np.uint32(roots[tree] + leaves[row, tree])
            for j in range(steps.shape[1]):
                margins[row, j] += steps[node, j]


BOOSTING = Learner(
    "boosting",
    "boosted margins",
    basis="none",
    fit=_fit,
    transform=Margins,
    most_dimensions=16,
    reach=127,
    memorises=True,
)
