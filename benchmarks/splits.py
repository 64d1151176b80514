"""The splits on which accuracy is measured."""

import argparse
import warnings
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.model_selection import train_test_split

from timing import read_table

MOST_ROWS, SMALL_ROWS = 6000, 2000
SOFTENER = 0.002  # Added to errors before they are divided, or solved tables would decide a mean.


def table_names(folder: Path) -> list[str]:
    return sorted(path.name.removesuffix(".csv.gz") for path in folder.glob("*.csv.gz"))


def split_table(folder: Path, name: str, has_classes: bool = True) -> Iterator[list]:
    """70/30 splits of up to 6,000 rows: six of a small table, and two of a large one."""
    frame, labels = read_table(folder, name)
    labels = labels.sample(min(len(labels), MOST_ROWS), random_state=0)
    labels = labels[labels.duplicated(keep=False)] if has_classes else labels.astype(float)
    frame, labels = frame.loc[labels.index].reset_index(drop=True), labels.reset_index(drop=True)
    strata = labels if has_classes else None
    for seed in range(6 if len(labels) < SMALL_ROWS else 2):
        yield train_test_split(frame, labels, test_size=0.3, stratify=strata, random_state=seed)


def read_arguments(description: str) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("tables", type=Path)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--task", choices=["classification", "regression"])
    parser.add_argument("--splits", type=int, help="the most of each table")
    args = parser.parse_args()
    args.has_classes = args.task != "regression"
    return args


def measure_splits(
    measure: Callable[[list, bool], dict[str, float]], args: argparse.Namespace, n_jobs: int = -1
) -> pd.DataFrame:
    """For each table, the means of what is measured on its splits, so many at once."""
    splits = [
        (name, split)
        for name in args.names or table_names(args.tables)
        for split in islice(split_table(args.tables, name, args.has_classes), args.splits)
    ]
    with warnings.catch_warnings(action="ignore"):
        found = Parallel(n_jobs)(delayed(measure)(split, args.has_classes) for _, split in splits)
    return pd.DataFrame(found, [name for name, _ in splits]).groupby(level=0).mean()


def error_of(predicted: np.ndarray, truth: pd.Series, has_classes: bool = True) -> float:
    """The error rate, or the RMSE over the targets' standard deviation."""
    if has_classes:
        return float(np.mean(predicted != truth.to_numpy()))
    return float(np.sqrt(np.mean((predicted - truth) ** 2)) / truth.std())


def error_ratio(errors: pd.Series, others: pd.Series, has_classes: bool = True) -> float:
    softener = SOFTENER * has_classes
    return float(np.exp(np.log((errors + softener) / (others + softener)).mean()))
