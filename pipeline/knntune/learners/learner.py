"""What a learned metric must say, and what it learns from."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from knntune.learners.condensing import View
from knntune.learners.descent import Batch, Points, batches
from knntune.learners.embedding import Transform
from knntune.tasks.task import Floats, Targets, Task

PROXIMITY = "proximity"  # The metric of points that are a forest's leaves.


@dataclass(frozen=True, eq=False)
class Training:
    """A sample of one fold's training rows, in an order that does not depend on the file's."""

    points: Points  # (rows, features), less their `centre`.
    centre: Floats  # A transform is later given its features with this still in them.
    owners: NDArray[np.int64]  # The column that each feature comes from.
    task: Task
    targets: Targets
    weights: Floats  # Sample weights that average 1.
    places: NDArray[np.number] | None  # Rows less than 1 apart are related. None if none are.
    observations: float  # How many independent rows these are worth. Divide a penalty by it.
    penalty: float = 1.0  # A factor for the learner's regularisation, which a study searches.

    def batches(self) -> Iterator[Batch]:
        """For a descent on the task's loss. Drawing one lets a time limit cut in."""
        return batches(self.task, self.targets, self.weights, self.places)

    def weighted(self, feature_weights: Points) -> "Training":
        """Each feature times its weight, and gone if that is 0."""
        kept = feature_weights > 0
        points, centre = (
            (x * feature_weights).compress(kept, -1) for x in (self.points, self.centre)
        )
        return replace(self, points=points, centre=centre, owners=self.owners[kept])


@dataclass(frozen=True)
class Learner:
    """It may weigh the features, and may then fit a transform to the weighted ones.

    The same rows must always give the same result: seed whatever is random.
    """

    name: str  # For `metric_learning`.
    description: str  # In the name of a trial.
    basis: str = "weights"  # The learner whose feature weights it starts from. "none" gives 1s.
    weigh: Callable[[Training, Points], Points] | None = None  # From those, to its own.
    fit: Callable[[Training], Transform] | None = None
    transform: type[Transform] | None = None  # What `fit` returns, to load it again.
    most_dimensions: int = 0  # Of that transform, for the estimate of memory.
    metric: str | None = None  # If its points have one of their own, to which no p applies.
    reach: int = 0  # Its curves run at least to this k.
    most_rows: float = math.inf  # On a longer table, the default space leaves it out.
    by_default: bool = True  # Whether the default space has it at all.
    view: View = "held out"  # Of vectors and texts.
    needs: tuple[str, ...] = ()  # If it names kinds of column, it is only for tables with one.
    # Whether its training rows huddle by their labels, so that new rows would seem far from them.
    memorises: bool = False
    is_slow: bool = False  # Then a study fits it again for other settings only now and then.
    # Whether its folds' metrics, side by side, make a better model than a refit on all rows.
    averages_folds: bool = True
