"""What each ingredient adds: the test error when the choice has to do without it.

    python benchmarks/ingredients.py TABLES [--points FILE]

Each split's curves are computed once, for a study's opening geometries, on five folds and on the
test rows. Every variant then picks its winner among them by the folds alone.
"""

import argparse
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from knntune.datasets.loading import make_dataset
from knntune.evaluation.curves import Evaluator
from knntune.evaluation.splits import make_folds
from knntune.model.candidate import Geometry
from knntune.neighbors.votes import TAPERS
from knntune.tuning.proposals import OPENINGS
from knntune.tuning.selection import SMOOTH_WEIGHT
from splits import error_ratio, split_table, table_names

VOTES = [(weights, "none") for weights in TAPERS]
GEOMETRIES = [Geometry(**change) for change in ({}, *OPENINGS) if "metric" not in change]
VARIANTS = {
    "every learned metric": "learning == 'none'",
    "all maps": "learning in ('none', 'weights')",
    **{name: f"learning != '{name}'" for name in ("weights", "linear", "nonlinear", "sparse")},
    "tapered votes": "weights in ('uniform', 'distance')",
    "p = 1": "p == 2",
}


def points(frame, test_frame, labels, test_labels) -> pd.DataFrame:
    """Every point of every curve, with its scores on the folds and its error on the test rows."""
    dataset = make_dataset(frame, labels)
    rows, folds = np.arange(len(frame) + len(test_frame)), make_folds(dataset, 5, 0)
    whole = replace(
        dataset,
        values=np.vstack([dataset.values, dataset.schema.encode(test_frame)]),
        targets=np.append(dataset.targets, dataset.task.classes.searchsorted(test_labels)).astype(
            "i4"
        ),
        rows=rows,
    )
    tuning = Evaluator(dataset, folds, VOTES, "accuracy", 2)
    testing = Evaluator(whole, [np.split(rows, [len(frame)])], VOTES, "accuracy", 2)
    ks = list(range(1, max(31, math.isqrt(len(frame))) + 2, 2))
    return pd.concat(
        pd.DataFrame({"k": ks, "error": curve.scores["error"], "brier": curve.smooth}).assign(
            test=tested.scores["error"],
            p=geometry.p,
            scaler=geometry.scaler,
            learning=geometry.metric_learning,
            weights=curve.candidate.vote,
        )
        for geometry in GEOMETRIES
        for curve, tested in zip(
            tuning.curves(geometry, ks), testing.curves(geometry, ks), strict=True
        )
    )


def test_errors(found: pd.DataFrame, brier_weight: float = SMOOTH_WEIGHT) -> pd.Series:
    ranked = found.assign(loss=found["error"] + brier_weight * found["brier"])
    winners = ranked.sort_values(["loss", "brier"]).groupby(["table", "split"]).head(1)
    return winners.groupby("table")["test"].mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path)
    parser.add_argument("--points", type=Path, help="a Parquet file to keep the points in")
    args = parser.parse_args()
    if args.points and args.points.exists():
        found = pd.read_parquet(args.points)
    else:
        found = pd.concat(
            points(*split).assign(table=name, split=number)
            for name in table_names(args.tables)
            for number, split in enumerate(split_table(args.tables, name))
        )
        if args.points:
            found.to_parquet(args.points)
    everything = test_errors(found)
    without = {name: test_errors(found.query(kept)) for name, kept in VARIANTS.items()}
    for name, errors in (without | {"the robust choice": test_errors(found, 0)}).items():
        worst = (errors - everything).idxmax()
        print(
            f"Without {name}: {error_ratio(errors, everything):.3f} times the errors; on {worst}, "
            f"{errors[worst]:.1%} against {everything[worst]:.1%}"
        )


if __name__ == "__main__":
    main()
