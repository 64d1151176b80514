"""How the test rows were chosen and what they cannot show, in sentences."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from knntune.errors import some_of
from knntune.evaluation.baselines import MAX_ROWS
from knntune.evaluation.copies import find_repeats
from knntune.evaluation.design import Design
from knntune.evaluation.predictions import Predictions
from knntune.evaluation.splits import Rows
from knntune.tables.dataset import Dataset

NAMES_SHOWN = 5


def describe_test(design: Design, tested: Rows) -> Iterator[str]:
    """Where the rows at the positions `tested` come from."""
    count = f"{len(tested):,}"
    if len(tested) < design.set_aside:
        count = f"a random {count} of the {design.set_aside:,}"
    elif design.method == "test file":
        count = f"the {count}"
    if design.method == "test file":
        yield f"The error is from {count} rows of the test file."
        yield from _describe_overlap(design.dataset, design.source, tested)
        return
    if design.method == "nested":
        yield (
            f"The error is from nested folds: {count} rows were each predicted by the winner of a "
            f"study that never saw them ({len(design.splits)} studies). The logged study used all "
            "rows."
        )
    else:
        yield f"The error is from {count} rows that were set aside before tuning."
    dataset = design.dataset
    if dataset.groups is not None:
        yield "No group is on both sides of a split, so the error is that on new groups."
    if dataset.times is not None:
        yield "Every split trains on earlier rows and tests on later ones."
    if dataset.groups is not None and dataset.times is not None:
        yield "A group that spans a cut in time is used on one side of it only."


def describe_repeats(dataset: Dataset) -> Iterator[str]:
    """What was done about identical rows."""
    repeats = find_repeats(dataset)
    if repeats.copies:
        yield f"Copies of other rows: {repeats.copies:,}. No split parts a row from its copy."
    if repeats.observed:
        yield (
            f"Repeats taken as real observations: {repeats.observed:,}. Rows like these recur in "
            "new data too, so they may be on both sides of a split. If they are copies, name a "
            "column that identifies them with --group."
        )


def _describe_overlap(dataset: Dataset, test: Dataset, tested: Rows) -> Iterator[str]:
    """The user's own test rows are scored as they are, so say what they share with the table."""
    if shared := pd.Index(test.fingerprints[tested]).isin(dataset.fingerprints).sum():
        yield (
            f"Test rows identical to a training row: {shared:,}. If they are copies, the error "
            "is too low."
        )
    if len(unseen := test.classes[len(dataset.classes) :]):
        yield f"Only the test file has {_classes(unseen)}, so those rows count as errors."


def describe_untested(test: Predictions) -> Iterator[str]:
    """The classes that have no test row."""
    if len(untested := test.classes[np.isnan(test.recall)]):
        yield f"The model trains on {_classes(untested)}, which cannot be scored: no test row."


def describe_baselines(design: Design, scored: bool) -> Iterator[str]:
    """Whether the baselines saw less than k-NN did."""
    n_training_rows = len(design.splits[-1][0])
    if design.baselines and not scored:
        yield "No time was left for the majority class, logistic regression and random forest."
    elif scored and n_training_rows > MAX_ROWS:
        yield (
            f"To save time, the logistic regression and the random forest trained on a sample of "
            f"{MAX_ROWS:,} of the {n_training_rows:,} rows. They may do better on all."
        )


def _classes(labels: np.ndarray) -> str:
    names = some_of((repr(str(label)) for label in labels), NAMES_SHOWN)
    return f"class{'es' if len(labels) > 1 else ''} {names}"
