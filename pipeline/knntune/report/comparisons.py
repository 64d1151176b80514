"""What the trials say about each setting, read from their curves at no further search."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter

import numpy as np

from knntune.evaluation.scores import gain
from knntune.tuning.study import StudyResult, Trial

GRID_KS = 12  # As many as fit across the page.


@dataclass(frozen=True)
class Grid:
    """Errors over k and p: a row for each distance, from its best trial."""

    ks: list[int]
    rows: list[tuple[str, Trial, list[float | None]]]  # None past the end of a trial's curve
    lowest: float
    highest: float


@dataclass(frozen=True)
class Effect:
    """The best score that each choice of one setting reached, best first."""

    setting: str
    choices: list[tuple[str, float]]

    @property
    def spread(self) -> float:
        return abs(self.choices[0][1] - self.choices[-1][1])


def ranked(trials: Sequence[Trial]) -> list[Trial]:
    """Best first, and the earlier of equals, as the study chooses."""
    return sorted(trials, key=lambda trial: -trial.metrics["selection_score"])


def leaders(trials: Sequence[Trial]) -> list[Trial]:
    """The trials that beat all before them."""
    found = [trials[0]]
    for trial in trials:
        if trial.metrics["selection_score"] > found[-1].metrics["selection_score"]:
            found.append(trial)
    return found


def error_grid(study: StudyResult) -> Grid:
    bests = {(t.params["metric"], t.candidate.p): t for t in reversed(ranked(study.trials))}
    ks = sorted({k for trial in bests.values() for k in trial.ks})
    if len(ks) > GRID_KS:  # Errors change fastest at small k, so the steps grow.
        steps = np.arange(GRID_KS) + np.linspace(0, 1, GRID_KS) ** 3 * (len(ks) - GRID_KS)
        ks = sorted({ks[round(step)] for step in steps} | {study.best.candidate.k})
    rows = []
    for (metric, p), trial in sorted(bests.items()):
        errors = dict(zip(trial.ks, trial.curves["error"].tolist(), strict=True))
        distance = f"p={_spelt(p)}" if metric == "minkowski" else metric
        rows.append((distance, trial, [errors.get(k) for k in ks]))
    known = [error for *_, row in rows for error in row if error is not None]
    return Grid(ks, rows, min(known), max(known))


def effects(study: StudyResult, scoring: str) -> list[Effect]:
    """The settings that were varied, from the one whose choices differ most.

    A trial counts at its best k, or the textbook's fixed k would be held against its settings.
    """

    def along_k(trial: Trial) -> list[tuple[str, float]]:
        points = zip(map(str, trial.ks), trial.curves[scoring].tolist(), strict=True)
        return sorted(points, key=lambda point: -gain(scoring, point[1]))

    reached: dict[str, dict[str, float]] = defaultdict(dict)
    peaks = {trial: along_k(trial)[0][1] for trial in study.trials}
    for trial in sorted(peaks, key=lambda trial: -gain(scoring, peaks[trial])):
        for setting, choice in trial.params.items():
            reached[setting].setdefault(_spelt(choice), peaks[trial])
    reached["k"] = dict(along_k(study.best))
    varied = [Effect(name, list(each.items())) for name, each in reached.items() if len(each) > 1]
    return sorted(varied, key=attrgetter("spread"), reverse=True)


def _spelt(choice: object) -> str:
    return f"{choice:g}".replace("inf", "∞") if isinstance(choice, float) else str(choice)
