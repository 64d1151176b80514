"""Which rows are tuned on, and which are tested."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field

from knntune.datasets.dataset import Dataset
from knntune.evaluation.splits import Rows, Split, make_folds, make_holdout

# A holdout from this few rows or groups says too little, so nested folds test them all.
SMALL_ROWS = 1000
FEW_GROUPS = 25
# The same holds for this few stretches of rows that resemble each other, up to this many rows.
FEW_STRETCHES, ORDERED_ROWS = 100, 3000
# Of the table's own rows, no more are tested: these pin an error to within a quarter of a point.
MOST_TESTED = 200_000


class AssessmentSettings(BaseModel):
    """How the reported error is measured."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    # auto: nested folds for a table with few rows or few groups, and otherwise a holdout.
    method: Literal["auto", "holdout", "nested"] = "auto"
    # The holdout's share of the rows.
    test_fraction: float = Field(default=0.2, gt=0, lt=1)
    # Nested folds run one study for each outer fold, and one on all rows.
    outer_folds: int = Field(default=5, ge=2)
    # Also score the majority class, a logistic regression and a random forest.
    baselines: bool = True


@dataclass(frozen=True)
class Design:
    method: Literal["holdout", "nested", "test file"]
    dataset: Dataset
    source: Dataset  # Of the test rows: the test file, or `dataset` again.
    splits: list[Split]  # Positions in `dataset` to tune on, and in `source` to test.
    baselines: bool

    @property
    def tunings(self) -> list[Rows]:
        """Each study's rows. The first one's winner ships, and the last ones are the splits'."""
        everything = [np.arange(len(self.dataset))] if self.method == "nested" else []
        return everything + [training for training, _ in self.splits]

    @property
    def most_trained(self) -> int:
        return max(len(training) for training, _ in self.splits)

    @property
    def set_aside(self) -> int:
        return sum(len(testing) for _, testing in self.splits)

    @property
    def to_test(self) -> int:
        return self.set_aside if self.method == "test file" else min(self.set_aside, MOST_TESTED)

    @cached_property
    def repeats_training(self) -> NDArray[np.bool_]:
        """For each row of `source`, whether it is tested by a model that holds an identical row."""
        repeats = np.zeros(len(self.source), bool)
        for training, testing in self.splits:
            tested = pd.Index(self.source.fingerprints[testing])
            repeats[testing] = tested.isin(self.dataset.fingerprints[training])
        return repeats


def make_design(
    dataset: Dataset, test: Dataset | None, settings: AssessmentSettings, seed: int
) -> Design:
    if test is not None:
        whole = np.arange(len(dataset)), np.arange(len(test))
        return Design("test file", dataset, test, [whole], settings.baselines)
    few_groups = dataset.groups is not None and len(np.unique(dataset.groups)) < FEW_GROUPS
    few_stretches = dataset.places is not None and np.ptp(dataset.places) < FEW_STRETCHES
    small = len(dataset.real) <= (ORDERED_ROWS if few_stretches else SMALL_ROWS) or few_groups
    if settings.method == "nested" or (settings.method == "auto" and small):
        folds = make_folds(dataset, settings.outer_folds, seed)
        return Design("nested", dataset, dataset, folds, settings.baselines)
    holdout = make_holdout(dataset, settings.test_fraction, seed)
    return Design("holdout", dataset, dataset, [holdout], settings.baselines)
