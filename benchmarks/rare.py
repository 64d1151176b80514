"""Probabilities, ranking and a floor on recall for a rare class, beside a logistic regression.

    python benchmarks/rare.py FOLDER NAME [SCORING ...]

Figures are for the test rows of five 70/30 splits. The regression's penalty is tuned by five folds.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline

from accuracy import encoder
from knntune import TunedKNNClassifier
from knntune.scores import SCORES
from knntune.tasks import Classification
from timing import read_table

SPLITS = 5


def models(scorings: list[str]) -> dict:
    search = GridSearchCV(
        LogisticRegression(max_iter=1000), {"C": np.logspace(-3, 1, 9)}, scoring="roc_auc"
    )
    scorings = scorings or [name for name in SCORES if SCORES[name].task is Classification]
    return {
        "logistic regression": make_pipeline(encoder("standard"), search),
        **{name: TunedKNNClassifier(scoring=name, split="random") for name in scorings},
        "min_recall=0.8": TunedKNNClassifier(min_recall=0.8, split="random"),
    }


def main(folder: Path, name: str, scorings: list[str]) -> None:
    frame, labels = read_table(folder, name)
    labels, found = labels == labels.value_counts().idxmin(), []
    for seed in range(SPLITS):
        x, new, y, truth = train_test_split(
            frame, labels, test_size=0.3, stratify=labels, random_state=seed
        )
        for title, model in models(scorings).items():
            chances, flagged = model.fit(x, y).predict_proba(new)[:, 1], model.predict(new)
            found.append(
                {
                    "model": title,
                    "probability / rate": chances.mean() / truth.mean(),
                    "AUC": metrics.roc_auc_score(truth, chances),
                    "precision": metrics.precision_score(truth, flagged),
                    "recall": metrics.recall_score(truth, flagged),
                }
            )
    table = pd.DataFrame(found).groupby("model", sort=False)
    print(table.agg(["mean", "min", "max"]).round(3).to_string())


if __name__ == "__main__":
    with warnings.catch_warnings(action="ignore"):
        main(Path(sys.argv[1]), sys.argv[2], sys.argv[3:])
