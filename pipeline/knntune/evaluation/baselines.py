"""Other models, untuned, to show whether k-NN suits a table at all."""

import math
import warnings
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from knntune.datasets.dataset import Dataset
from knntune.evaluation.sampling import sample_rows
from knntune.evaluation.splits import make_folds
from knntune.halting import checkpoint
from knntune.learners.lineage import Lineage
from knntune.tables.encoded import Inputs, values_of
from knntune.tasks.task import Aim, Floats, Task
from knntune.threads import one_blas_thread

TEXTBOOK, FOREST = "textbook k-NN", "random forest"  # The task names the other two.

# The linear model and the forest train on all rows up to the first number. Beyond it they take a
# sample of the second, to stay a small share of the run, and k-NN is not said to beat them.
MAX_ROWS, SAMPLED_ROWS = 50_000, 20_000
# Half of scikit-learn's default, to save time: further trees change the error little.
TREES = 50
# On fewer rows a tree grows faster than a thread can be handed it.
MIN_ROWS_FOR_THREADS = 1000
# Every node of a tree stores a number for each class. Trees are grown in batches that hold about
# this many rows x classes x trees, a few hundred MB at worst.
BATCH_CELLS = 2e7
# Seconds: to import scikit-learn, to fit the smallest table, and on each row for each class and
# each column that a tree's node looks at.
IMPORT_SECONDS, FIT_SECONDS, CLASS_SECONDS, COLUMN_SECONDS = 0.7, 0.2, 2.5e-6, 3e-5
# Test rows far outside the training range must still fit the forest's float32.
MAX_DEVIATIONS = 1e6


def baseline_seconds(sizes: list[int], columns: int, classes: int) -> float:
    """Roughly, for training sets of these sizes, to share out a time limit."""
    return IMPORT_SECONDS + sum(FIT_SECONDS + _row_seconds(n, columns, classes) for n in sizes)


def trains_on_all(rows: int) -> bool:
    return rows <= MAX_ROWS


def _row_seconds(rows: int, columns: int, classes: int) -> float:
    rows = rows if trains_on_all(rows) else SAMPLED_ROWS
    return rows * (COLUMN_SECONDS * math.sqrt(columns) + CLASS_SECONDS * classes)


def baseline_estimates(
    train: Dataset, inputs: Inputs, *, seed: int | None, n_jobs: int
) -> dict[str, Floats]:
    """Each baseline's estimates."""
    task = train.task
    constant = np.tile(task.constant(train.targets, train.weights), (len(inputs), 1))
    if not trains_on_all(len(train)):
        train = train.take(sample_rows(train.strata, SAMPLED_ROWS / len(train), favour_rare=False))
    references, queries = _standardised(
        train.values, values_of(inputs), train.schema.n_categories > 0
    )
    if train.blocks:  # They get the very features that a learned metric does.
        with one_blas_thread():
            wide = Lineage(train, np.arange(len(train))).condense(train.inputs, inputs)
        references, queries = np.hstack([references, wide[0]]), np.hstack([queries, wide[1]])
        references[:, list(train.schema.wide)] = queries[:, list(train.schema.wide)] = 0
    linear, forest = task.rivals()
    n_jobs = n_jobs if len(train) >= MIN_ROWS_FOR_THREADS else 1
    with warnings.catch_warnings():
        # A baseline is taken as it comes: advice on mending it would only puzzle the user.
        warnings.simplefilter("ignore")
        with one_blas_thread():  # More only slow such thin products down.
            by_line = _linear(linear, train, references, queries)
        by_forest = _forest(forest.set_params(n_jobs=n_jobs), train, references, queries, seed)
    return {task.constant_rival: constant, task.linear_rival: by_line, FOREST: by_forest}


def baseline_rules(train: Dataset, aim: Aim, *, seed: int, n_jobs: int) -> dict[str, Task]:
    """The linear model's and the forest's, if k-NN has one. They are tuned alike, on two folds."""
    if not (task := train.task).has_rule(aim):
        return {}
    folds = make_folds(train, 2, seed)
    parts = [
        baseline_estimates(train.take(own), train.inputs[valid], seed=seed, n_jobs=n_jobs)
        for own, valid in folds
    ]
    rows = np.concatenate([valid for _, valid in folds])
    return {
        name: task.with_rule(train.predicted(rows, np.vstack([p[name] for p in parts])), aim)
        for name in (task.linear_rival, FOREST)
    }


def _standardised(
    references: NDArray[np.float64], queries: NDArray[np.float64], categorical: NDArray[np.bool_]
) -> list[NDArray[np.float64]]:
    """Numbers in standard deviations, with blanks at the mean. Categories keep their codes."""
    known = np.ma.masked_invalid(references)
    centre = np.where(categorical, -1, known.mean(axis=0).filled(0))  # code 0 is left for unseen
    spread = known.std(axis=0).filled(0)
    spread[categorical | (spread == 0)] = 1
    return [
        np.nan_to_num((values - centre) / spread).clip(-MAX_DEVIATIONS, MAX_DEVIATIONS)
        for values in (references, queries)
    ]


def _linear(model: Any, train: Dataset, references: Floats, queries: Floats) -> Floats:
    from sklearn.compose import make_column_transformer
    from sklearn.preprocessing import OneHotEncoder

    one_hot = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), np.flatnonzero(train.schema.n_categories)),
        remainder="passthrough",
    )
    return _estimates(model, train, one_hot.fit_transform(references), one_hot.transform(queries))


def _forest(
    forest: Any, train: Dataset, references: Floats, queries: Floats, seed: int | None
) -> Floats:
    rng, classes = np.random.default_rng(seed), train.task.width
    # A batch also takes no more than about a second, so that a time limit can cut in.
    by_memory = TREES * len(train) * classes / BATCH_CELLS
    by_time = _row_seconds(len(train), references.shape[1], classes)
    votes = np.zeros(1)
    for trees in np.array_split(np.arange(TREES), min(math.ceil(max(by_memory, by_time)), TREES)):
        forest.set_params(n_estimators=len(trees), random_state=rng.integers(2**31))
        votes = votes + len(trees) * _estimates(forest, train, references, queries)
    return votes / TREES


def _estimates(model: Any, train: Dataset, references: Any, queries: Any) -> Floats:
    checkpoint()
    weights = None if train.weights is None else train.weights / train.weights.mean()
    fit = partial(model.fit, references, sample_weight=weights)
    return train.task.rival_estimates(fit, train.targets, queries)
