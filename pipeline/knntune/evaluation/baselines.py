"""Other classifiers, untuned, to show whether k-NN suits a table at all."""

import math
import warnings

import numpy as np
from numpy.typing import NDArray

from knntune.halting import checkpoint
from knntune.tables.dataset import Dataset

TEXTBOOK = "textbook k-NN"
MAJORITY = "majority class"
LOGISTIC = "logistic regression"
FOREST = "random forest"

# Logistic regression and the forest train on all rows up to the first number. Beyond it they take a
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


def baseline_probabilities(
    train: Dataset, queries: NDArray[np.float64], *, balanced: bool, seed: int | None, n_jobs: int
) -> dict[str, NDArray[np.float64]]:
    """Each baseline's probabilities of `train.classes`. `balanced` weighs all classes alike."""
    rng = np.random.default_rng(seed)
    shares = np.bincount(train.labels, minlength=len(train.classes)) / len(train)
    answers = {MAJORITY: np.tile(shares, (len(queries), 1))}
    if not trains_on_all(len(train)):
        train = train.take(_sample(train.labels, rng))
    present = np.unique(train.labels)
    if len(present) < 2:
        return answers | dict.fromkeys((LOGISTIC, FOREST), answers[MAJORITY])

    categorical = train.schema.n_categories > 0
    references, queries = _standardised(train.values, queries, categorical)
    weights = "balanced" if balanced else None
    with warnings.catch_warnings():
        # A baseline is taken as it comes: advice on mending it would only puzzle the user.
        warnings.simplefilter("ignore")
        fitted = {
            LOGISTIC: _logistic(references, train.labels, queries, weights, categorical),
            FOREST: _forest(references, train.labels, queries, weights, rng, n_jobs),
        }
    for name, probabilities in fitted.items():
        answers[name] = np.zeros_like(answers[MAJORITY])
        answers[name][:, present] = probabilities
    return answers


def _sample(labels: NDArray[np.int32], rng: np.random.Generator) -> NDArray[np.intp]:
    """`SAMPLED_ROWS` random positions, in the classes' proportions."""
    order = rng.permutation(len(labels))
    order = order[labels[order].argsort(kind="stable")]
    return order[np.linspace(0, len(labels) - 1, SAMPLED_ROWS).astype(int)]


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


def _logistic(
    references: NDArray[np.float64],
    labels: NDArray[np.int32],
    queries: NDArray[np.float64],
    class_weight: str | None,
    categorical: NDArray[np.bool_],
) -> NDArray[np.float64]:
    from sklearn.compose import make_column_transformer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder

    one_hot = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), categorical), remainder="passthrough"
    )
    model = make_pipeline(one_hot, LogisticRegression(class_weight=class_weight))
    checkpoint()
    return model.fit(references, labels).predict_proba(queries)


def _forest(
    references: NDArray[np.float64],
    labels: NDArray[np.int32],
    queries: NDArray[np.float64],
    class_weight: str | None,
    rng: np.random.Generator,
    n_jobs: int,
) -> NDArray[np.float64]:
    from sklearn.ensemble import RandomForestClassifier

    classes = len(np.unique(labels))
    # A batch also takes no more than about a second, so that a time limit can cut in.
    by_memory = TREES * len(labels) * classes / BATCH_CELLS
    by_time = _row_seconds(len(labels), references.shape[1], classes)
    n_batches = math.ceil(max(by_memory, by_time))
    n_jobs = n_jobs if len(labels) >= MIN_ROWS_FOR_THREADS else 1
    votes = np.zeros(1)
    for trees in np.array_split(np.arange(TREES), min(n_batches, TREES)):
        checkpoint()
        forest = RandomForestClassifier(
            len(trees), class_weight=class_weight, n_jobs=n_jobs, random_state=rng.integers(2**31)
        )
        votes = votes + len(trees) * forest.fit(references, labels).predict_proba(queries)
    return votes / TREES
