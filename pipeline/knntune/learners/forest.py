"""A forest of deep trees, in which rows are near if they share small leaves."""

import numpy as np

from knntune.learners.learner import PROXIMITY, Learner, Training
from knntune.learners.trees import NO_BINS, Grower, Trees

# Set by benchmarks/accuracy.py.
TREES = 40  # In each fold. A model has those of all folds.
_TRIES = 2.0
_SMALLEST_OF_CLASSES, _SMALLEST_OF_NUMBERS = 2, 5  # The rows of a node that is still split.


def _fit(training: Training) -> Trees:
    grower, task = Grower(training), training.task
    smallest = _SMALLEST_OF_NUMBERS if task.has_order else _SMALLEST_OF_CLASSES
    targets, tries = task.soft_targets(training.targets), _TRIES / training.penalty**0.5
    bins = NO_BINS if task.has_order else np.unique(targets, False, True)[1].astype(np.int32)
    for _ in range(TREES):
        grower.grow(targets, bins, tries, smallest)
    return Trees(*grower.arrays())


FOREST = Learner(
    "forest",
    "forest proximities",
    basis="none",
    fit=_fit,
    transform=Trees,
    most_dimensions=TREES,
    metric=PROXIMITY,
    reach=63,
    most_rows=100_000,
)
