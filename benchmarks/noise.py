"""Test error of a default study among noise columns, and on madelon's standard split.

python benchmarks/noise.py TABLES
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from knntune import TunedKNNClassifier
from knntune.datasets.loading import make_dataset
from knntune.tuning.noise_experiment import MOST_NOISE, ROWS, Subject, papers_subjects
from timing import read_table

SEEDS, TRAINING, MADELON_TRAINING = range(5), 700, 2000


def first_rows_error(x, y, training: int) -> float:
    model = TunedKNNClassifier().fit(x[:training], y[:training])
    return 1 - model.score(x[training:], y[training:])


def xor(seed: int) -> Subject:
    points = np.random.default_rng(seed).random((ROWS, 2 + MOST_NOISE))
    labels = (points[:, 0] > 0.5) ^ (points[:, 1] > 0.5)
    return Subject("xor", make_dataset(points[:, :2], labels), points[:, 2:])


def main(tables: Path) -> None:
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


if __name__ == "__main__":
    main(Path(sys.argv[1]))
