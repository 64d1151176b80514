"""A model's answers on the test rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Predictions:
    """Class probabilities beside the truth. Labels are positions in `classes`."""

    classes: NDArray  # the model's, then any that only a test file has
    rows: NDArray[np.integer]  # each row's number in its file
    truth: NDArray[np.integer]
    probabilities: NDArray[np.float64]

    @cached_property
    def predicted(self) -> NDArray[np.intp]:
        return self.probabilities.argmax(axis=1)

    @property
    def wrong(self) -> NDArray[np.bool_]:
        return self.predicted != self.truth

    @property
    def error(self) -> float:
        return float(self.wrong.mean())

    @property
    def confusion(self) -> NDArray[np.intp]:
        """Counts, with the true class down and the predicted class across."""
        counts = np.zeros((len(self.classes), len(self.classes)), np.intp)
        np.add.at(counts, (self.truth, self.predicted), 1)
        return counts

    @property
    def recall(self) -> NDArray[np.float64]:
        """The share of each class's rows that were recognised; NaN if it has no test row."""
        confusion = self.confusion
        with np.errstate(invalid="ignore"):
            return confusion.diagonal() / confusion.sum(axis=1)
