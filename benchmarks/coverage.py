"""How often the reported 95% interval covers the true error of the model that ships.

    python benchmarks/coverage.py [SCENARIO]... [--runs 100] [--default-study]

Each run draws a table of two normal classes, assesses it, refits the winner on all rows, and takes
that model's error on many fresh rows as the truth. The study is narrowed to a few trials without
a learned metric, unless --default-study is given.
"""

import argparse
from dataclasses import dataclass

import numpy as np
import optuna
from scipy.stats import binomtest

from knntune.evaluation.design import make_design
from knntune.evaluation.settings import AssessmentSettings
from knntune.tables.dataset import Dataset, make_dataset
from knntune.tuning.assessment import assess
from knntune.tuning.budget import Budget
from knntune.tuning.running import Studies
from knntune.tuning.settings import StudySettings

FRESH_ROWS = 10_000
NARROW_STUDY = {"trials": 6, "space": {"metric_learning": ["none"]}}


@dataclass(frozen=True)
class Scenario:
    rows: int
    gap: float  # between the classes' means, in each of the 3 useful columns out of 6
    copies: int = 1
    group_size: int = 1

    def draw(self, n_rows: int, rng: np.random.Generator) -> Dataset:
        labels = rng.integers(2, size=n_rows)
        values = rng.normal(size=(n_rows, 6))
        values[:, :3] += self.gap * labels[:, None]
        if self.group_size == 1:
            return make_dataset(values, labels)
        groups = np.arange(n_rows) // self.group_size
        shifts = rng.normal(size=(groups[-1] + 1, 2, 6))
        return make_dataset(values + shifts[groups, labels], labels, groups)


SCENARIOS = {
    "small-easy": Scenario(150, gap=1.8),
    "small-hard": Scenario(150, gap=0.6),
    "small-noise": Scenario(150, gap=0.0),
    "medium": Scenario(2000, gap=1.0),
    "copies": Scenario(150, gap=1.0, copies=3),
    "groups": Scenario(400, gap=1.5, group_size=20),
}


def simulate(scenario: Scenario, seed: int, study: dict) -> tuple[bool, float, float, float]:
    """Whether one run's interval covers, its width over Wilson's, its error, and the true error."""
    rng = np.random.default_rng(seed)
    table = scenario.draw(scenario.rows, rng).take(np.arange(scenario.rows).repeat(scenario.copies))
    settings = StudySettings(**study, seed=seed)
    design = make_design(table, None, AssessmentSettings(baselines=False), seed)
    result = assess(design, Studies.prepare(table, settings, design).run(Budget()), Budget())
    fresh = scenario.draw(FRESH_ROWS, rng)
    probabilities = result.study.final_model(Budget()).probabilities(fresh.values)
    truth = (probabilities.argmax(axis=1) != fresh.labels).mean()
    wrong = result.test.wrong
    wilson = binomtest(int(wrong.sum()), len(wrong)).proportion_ci(method="wilson")
    low, high = result.interval
    return low <= truth <= high, (high - low) / (wilson.high - wilson.low), result.test_error, truth


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("scenarios", nargs="*", default=SCENARIOS, help=", ".join(SCENARIOS))
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--default-study", action="store_true")
    arguments = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = {} if arguments.default_study else NARROW_STUDY
    print("| Scenario | Covered | Widest, over Wilson's | Mean reported error | Mean true error |")
    print("|---|---|---|---|---|")
    for name in arguments.scenarios:
        runs = [simulate(SCENARIOS[name], seed, study) for seed in range(arguments.runs)]
        covered, widths, reported, truths = np.array(runs).T
        print(
            f"| {name} | {covered.sum():.0f} of {len(runs)} | {widths.max():.2f} "
            f"| {reported.mean():.1%} | {truths.mean():.1%} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
