"""How the test rows were chosen and what they cannot show, in sentences."""

from collections.abc import Iterator

import numpy as np

from knntune.evaluation.baselines import MAX_ROWS
from knntune.evaluation.copies import find_repeats, fingerprints
from knntune.evaluation.predictions import Predictions
from knntune.evaluation.splits import Split
from knntune.tables.dataset import Dataset

NAMES_SHOWN = 5


def describe_splits(dataset: Dataset, splits: list[Split], nested: bool) -> Iterator[str]:
    """The design of a test made from the table's own rows."""
    n_tested = sum(len(test) for _, test in splits)
    if nested:
        yield (
            f"The error is from nested folds: {n_tested:,} rows were each predicted by the winner "
            f"of a study that never saw them ({len(splits)} studies). The logged study used all "
            "rows."
        )
    else:
        yield f"The error is from {n_tested:,} rows that were set aside before tuning."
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


def describe_test_file(dataset: Dataset, test: Dataset) -> Iterator[str]:
    """The user's own test rows are scored as they are, so say what they share with the table."""
    yield f"The error is from the {len(test):,} rows of the test file."
    if shared := np.isin(fingerprints(test.values), fingerprints(dataset.values)).sum():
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


def describe_baselines(n_training_rows: int) -> Iterator[str]:
    """Whether the baselines saw less than k-NN did."""
    if n_training_rows > MAX_ROWS:
        yield (
            f"To save time, the logistic regression and the random forest trained on a sample of "
            f"{MAX_ROWS:,} of the {n_training_rows:,} rows. They may do better on all."
        )


def _classes(labels: np.ndarray) -> str:
    names = ", ".join(repr(str(label)) for label in labels[:NAMES_SHOWN])
    more = f" and {len(labels) - NAMES_SHOWN} more" if len(labels) > NAMES_SHOWN else ""
    return f"class{'es' if len(labels) > 1 else ''} {names}{more}"
