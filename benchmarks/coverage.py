"""How often the reported 95% interval covers the true error of the model that ships.

    python benchmarks/coverage.py [SCENARIO]... [--runs 100] [--default-study]

Each run draws a table, finds its related rows with no flag, assesses it and refits the winner on
all rows. The truth is that model's error on many fresh subjects, or later days. The study is
narrowed to a few trials without a learned metric, unless --default-study is given.
"""

import argparse
import sys
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import binomtest

from knntune.datasets.loading import make_dataset
from knntune.evaluation.dependence import find_dependence
from knntune.evaluation.design import AssessmentSettings, make_design
from knntune.tuning.assessment import assess
from knntune.tuning.budget import Budget
from knntune.tuning.running import Studies
from knntune.tuning.study_settings import StudySettings

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from related import as_table, dated, shops, shuffled, visits, weak, windows

FRESH_ROWS = 10_000
NARROW_STUDY = {"trials": 6, "space": {"metric_learning": ["none"]}}

Draw = Callable[[np.random.Generator, int], pd.DataFrame]


def normal(gap: float) -> Draw:
    """Two classes whose means differ by `gap` in three of six columns."""

    def draw(rng: np.random.Generator, rows: int) -> pd.DataFrame:
        labels, values = rng.integers(2, size=rows), rng.normal(size=(rows, 6))
        values[:, :3] += gap * labels[:, None]
        return as_table(values, labels)

    return draw


def patients(each: int, jitter: float, mixed: bool, **keys: Callable) -> Draw:
    def draw(rng: np.random.Generator, rows: int) -> pd.DataFrame:
        table = visits(rng, rows // each, each, jitter, **keys)
        return shuffled(table, rng) if mixed else table

    return draw


SCENARIOS: dict[str, tuple[int, Draw]] = {
    "small-easy": (150, normal(1.8)),
    "small-hard": (150, normal(0.6)),
    "small-noise": (150, normal(0)),
    "medium": (2000, normal(1)),
    "sorted": (600, lambda rng, rows: weak(rng, rows).sort_values(["y", "v0"])),
    "shops": (2000, shops),
    "keyed-groups": (2000, patients(20, 0.5, True, who=lambda patient, _: patient)),
    "few-groups": (400, patients(20, 0.5, True, name=lambda *both: "S{}_{}".format(*both))),
    "unkeyed-runs": (2000, patients(5, 0.5, False)),
    "long-runs": (1000, patients(25, 0.5, False)),
    "copies": (450, patients(3, 0, True)),
    "near-copies": (1800, patients(3, 0.01, True)),
    "loose-copies": (2000, patients(5, 0.3, True)),
    "windows": (1500, windows),
    "dated-windows": (1500, lambda rng, rows: dated(windows(rng, rows))),
}


def simulate(rows: int, draw: Draw, seed: int, study: dict) -> tuple[str, list[float]]:
    """The split; whether the interval covers, its width over Wilson's, its error and the truth."""
    rng, settings = np.random.default_rng(seed), StudySettings(**study, seed=seed)
    table, fresh = draw(rng, rows), draw(rng, FRESH_ROWS)
    dependence = find_dependence(make_dataset(table.drop(columns="y"), table["y"]))
    design = make_design(dependence.dataset, None, AssessmentSettings(baselines=False), seed)
    studies = Studies.prepare(dependence.dataset, settings, design).run(Budget())
    result = assess(design, dependence, studies, studies[0].final_refit(Budget()), Budget())
    truth = (
        result.study.model(result.study.final_refit(Budget())).predict(fresh) != fresh["y"]
    ).mean()
    wrong, (low, high) = result.test.predicted != result.test.truth, result.interval
    wilson = binomtest(int(wrong.sum()), len(wrong)).proportion_ci(method="wilson")
    width = (high - low) / (wilson.high - wilson.low)
    return dependence.by, [low <= truth <= high, width, result.test_error, truth]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("scenarios", nargs="*", default=SCENARIOS, help=", ".join(SCENARIOS))
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--default-study", action="store_true")
    arguments = parser.parse_args()
    study = {} if arguments.default_study else NARROW_STUDY
    print("| Scenario | Split by | Covered | Mean width over Wilson's | Reported | True error |")
    print("|---|---|---|---|---|---|")
    for name in arguments.scenarios:
        runs = [simulate(*SCENARIOS[name], seed, study) for seed in range(arguments.runs)]
        splits = ", ".join(f"{by} {n}" for by, n in Counter(by for by, _ in runs).most_common())
        covered, widths, reported, truths = np.array([figures for _, figures in runs]).T
        print(
            f"| {name} | {splits} | {covered.sum():.0f} | {widths.mean():.2f} "
            f"| {reported.mean():.1%} | {truths.mean():.1%} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
