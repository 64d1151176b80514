"""Map rows to the margins of gradient-boosted trees (Friedman, 2001).

One tree serves all of the task's indicators. It is grown on a random mix of their gradients
(Iosipoi and Vakhrushev, 2022), and each leaf then takes a Newton step for each of them.
"""

from dataclasses import dataclass

import numpy as np

from knntune.learners.embedding import Floats
from knntune.learners.learner import Learner, Training
from knntune.learners.trees import Grower, Numbers, Trees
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
    margins, steps = np.tile(start, (len(wanted), 1)), []
    prior = _PRIOR * training.penalty * len(wanted) / training.observations
    for _ in range(_ROUNDS):
        fitted = margins if task.has_order else 1 / (1 + np.exp(-margins))
        slopes = wanted - fitted
        curvatures = np.ones_like(slopes) if task.has_order else fitted * (1 - fitted)
        mix = slopes @ rng.standard_normal(len(start))
        ends, nodes = grower.grow(mix, True, _TRIES, _SMALLEST, _NODES)
        sums = np.zeros((2, nodes, len(start)))
        _sum_leaves(ends, training.weights, slopes, curvatures, sums)
        steps.append(_RATE * sums[0] / (sums[1] + prior))
        margins += steps[-1][ends]
    return Margins(*grower.arrays(), np.concatenate(steps))


@kernel
def _sum_leaves(
    ends: Numbers, weights: Floats, slopes: Floats, curvatures: Floats, sums: Floats
) -> None:
    for row in range(len(ends)):
        for j in range(slopes.shape[1]):
            sums[0, ends[row], j] += weights[row] * slopes[row, j]
            sums[1, ends[row], j] += weights[row] * curvatures[row, j]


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
)
