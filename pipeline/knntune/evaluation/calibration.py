"""Let a task learn from a setting's out-of-fold averages how far to trust a model of it."""

from collections.abc import Callable, Sequence

import numpy as np

from knntune.datasets.dataset import Dataset
from knntune.evaluation.sampling import Fold, scored_weights
from knntune.learners.embedding import Embedding
from knntune.model.candidate import Candidate
from knntune.model.fitted import Member
from knntune.tasks.task import Predictions, Task

ROWS = 5000  # Folds are added until they have so many, which fix a 5% tail to a third of a point.


def calibrate(
    dataset: Dataset,
    folds: Sequence[Fold],
    embedding_of: Callable[[int], Embedding],
    candidate: Candidate,
    threads: int,
) -> Task:
    """`embedding_of` gives a fold's, by its number. Nothing is searched unless the task asks."""

    def out_of_fold() -> Predictions:
        parts, count = [], 0
        for number in reversed(range(len(folds))):  # In time, the last are most like the future.
            fold = folds[number]
            member = Member.of(dataset.take(fold.train), candidate, embedding_of(number), threads)
            averages = member.averages(dataset.values[fold.scored], threads)
            parts.append((fold.scored, scored_weights(fold, dataset), averages))
            if (count := count + len(averages)) >= ROWS:
                break
        rows, weights, averages = map(np.concatenate, zip(*parts, strict=True))
        return Predictions(
            dataset.task, dataset.rows[rows], dataset.targets[rows], weights, averages
        )

    return dataset.task.calibrated(out_of_fold)
