"""How the test rows were chosen and what they cannot show, in sentences."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from knntune.datasets.dataset import Dataset
from knntune.evaluation.baselines import FOREST, SAMPLED_ROWS, trains_on_all
from knntune.evaluation.design import Design
from knntune.evaluation.splits import Rows
from knntune.tasks.task import effective_rows


def describe_test(design: Design, tested: Rows) -> Iterator[str]:
    """Where the rows at the positions `tested` come from."""
    count = f"{len(tested):,}"
    if len(tested) < design.set_aside:
        count = f"a random {count} of the {design.set_aside:,}"
    elif design.method == "test file":
        count = f"the {count}"
    if design.method == "test file":
        yield f"The error is from {count} rows of the test file."
        yield from _describe_overlap(design, tested)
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
    if dataset.groups is not None and dataset.times is not None:
        yield "No group is on both sides of a cut in time: one that spans it is used on one side."


def describe_weights(source: Dataset, tested: Rows) -> Iterator[str]:
    if source.weights is not None:
        worth = effective_rows(source.weights[tested])
        yield f"Scores are weighted, so the test rows are worth {worth:,.0f} of equal weight."


def describe_repeats(dataset: Dataset) -> Iterator[str]:
    """What was done about identical rows."""
    records = len(dataset) if dataset.records is None else int(dataset.records.max()) + 1
    if copies := len(dataset) - records:
        yield f"Copies of other rows: {copies:,}. No split parts a row from its copy."
    if dataset.groups is not None:  # Repeats within one group stay together too.
        records = min(
            records,
            len(np.unique(np.c_[dataset.fingerprints.view(np.int64), dataset.groups], axis=0)),
        )
    if (repeats := records - len(pd.unique(dataset.fingerprints))) > 0:
        yield (
            f"Repeats taken as real observations: {repeats:,}. They may be on both sides of a "
            "split, as such rows may recur in new data."
        )


def _describe_overlap(design: Design, tested: Rows) -> Iterator[str]:
    """The user's own test rows are scored as they are, so say what they share with the table."""
    if shared := design.repeats_training[tested].sum():
        yield (
            f"Test rows identical to a training row: {shared:,}. If they are copies, the error "
            "is too low."
        )
    if design.dataset.groups is not None or design.dataset.places is not None:
        yield (
            "Only the tuning folds keep related rows together. If test rows are related to the "
            "table's, the error is too low."
        )


def describe_baselines(design: Design, scored: bool) -> Iterator[str]:
    """Whether the baselines saw less than k-NN did."""
    n_training_rows, task = design.most_trained, design.dataset.task
    if design.baselines and not scored:
        yield f"No time was left for the {task.constant_rival}, {task.linear_rival} and {FOREST}."
    elif scored and not trains_on_all(n_training_rows):
        yield (
            f"To save time, the {task.linear_rival} and the {FOREST} trained on a sample of "
            f"{SAMPLED_ROWS:,} of the {n_training_rows:,} rows."
        )
