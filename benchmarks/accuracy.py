"""Test error of a default study: among noise columns, and on real tables beside a random forest.

    python benchmarks/accuracy.py TABLES [NAME ...]

A NAME is a table, or `noise` for the noise columns and madelon's standard split. Default: all.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from knntune import TunedKNNClassifier
from knntune.datasets.loading import make_dataset
from knntune.tuning.noise_experiment import MOST_NOISE, ROWS, Subject, papers_subjects
from splits import error_ratio, split_table, table_names
from timing import read_table

SEEDS, TRAINING, MADELON_TRAINING = range(5), 700, 2000


def forest():
    numbers = make_column_selector(dtype_include="number")
    words = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    columns = make_column_transformer((SimpleImputer(strategy="median"), numbers), remainder=words)
    return make_pipeline(columns, RandomForestClassifier(300, n_jobs=-1, random_state=0))


def error(model, x, test_x, y, test_y) -> float:
    return 1 - model.fit(x, y).score(test_x, test_y)


def first_rows_error(x, y, training: int) -> float:
    return error(TunedKNNClassifier(), x[:training], x[training:], y[:training], y[training:])


def xor(seed: int) -> Subject:
    points = np.random.default_rng(seed).random((ROWS, 2 + MOST_NOISE))
    labels = (points[:, 0] > 0.5) ^ (points[:, 1] > 0.5)
    return Subject("xor", make_dataset(points[:, :2], labels), points[:, 2:])


def noise(tables: Path) -> None:
    found = [
        (subject.name, count, first_rows_error(dataset.values, dataset.targets, TRAINING))
        for seed in SEEDS
        for subject in (*papers_subjects(18, seed), xor(seed))
        for count in (0, MOST_NOISE)
        for dataset in [subject.with_noise(count)]
    ]
    errors = pd.DataFrame(found, columns=["data", "noise columns", "error"])
    print((100 * errors.pivot_table("error", "data", "noise columns")).round(2).to_string())
    print(f"madelon: {first_rows_error(*read_table(tables, 'madelon'), MADELON_TRAINING):.2%}")


def main(tables: Path, names: list[str]) -> None:
    errors = pd.DataFrame(columns=["knntune", "forest"], dtype=float)
    for name in names or ["noise", *table_names(tables)]:
        if name == "noise":
            noise(tables)
            continue
        splits = split_table(tables, name)
        both = [
            [error(model, *s) for model in (TunedKNNClassifier(split="random"), forest())]
            for s in splits
        ]
        errors.loc[name] = ours, theirs = np.mean(both, axis=0)
        print(f"{name}: knntune {ours:.2%}, forest {theirs:.2%}", flush=True)
    if len(errors):
        print(f"{error_ratio(errors['knntune'], errors['forest']):.3f} of the forest's errors")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
