"""What the trials say about each setting and each column, at no further search."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, fields
from operator import attrgetter

import numpy as np
import pandas as pd

from knntune.model.candidate import Geometry, name_metric
from knntune.scores.score import Score
from knntune.tuning.result import StudyResult
from knntune.tuning.trials import Trial, ranked

GRID_KS = 12  # As many as fit across the page.
LISTED_CHOICES = 3  # The best ones, beside the winner's and the worst.
STEADY = 0.3  # A weight is unstable if the folds differ by more, or if some drop its column.


@dataclass(frozen=True)
class Grid:
    """The leading score over k and p: a row for each distance, from its best trial."""

    score: Score
    ks: list[int]
    rows: list[tuple[str, Trial, list[float | None]]]  # None past the end of a trial's curve

    def standing(self, value: float) -> float:
        """The share of the cells that are worse. One bad row does not wash out such a scale."""
        cells = np.array([row for *_, row in self.rows], float)
        return float(np.mean(self.score.gain(cells) < self.score.gain(value)))


@dataclass(frozen=True)
class Effect:
    """The best score that each choice of one setting reached, best first."""

    setting: str
    choices: list[tuple[str, float]]
    winners: str  # The choice of the winner.

    @property
    def listed(self) -> list[tuple[str, float] | None]:
        """None stands for those that are passed over."""
        shown = [
            each
            if at < LISTED_CHOICES or each is self.choices[-1] or each[0] == self.winners
            else None
            for at, each in enumerate(self.choices)
        ]
        return [each for at, each in enumerate(shown) if each or shown[at - 1]]

    @property
    def spread(self) -> float:
        return abs(self.choices[0][1] - self.choices[-1][1])


def leaders(trials: Sequence[Trial]) -> list[Trial]:
    """The trials that beat all before them."""
    found = [trials[0]]
    for trial in trials:
        if trial.value > found[-1].value:
            found.append(trial)
    return found


def score_grid(study: StudyResult) -> Grid:
    name, score = study.settings.scorecard.lead
    bests = {
        (name_metric(t.candidate.searched_by), t.candidate.p): t
        for t in reversed(ranked(study.trials))
    }
    ks = sorted({k for trial in bests.values() for k in trial.ks})
    if len(ks) > GRID_KS:  # Scores change fastest at small k, so the steps grow.
        steps = np.arange(GRID_KS) + np.linspace(0, 1, GRID_KS) ** 3 * (len(ks) - GRID_KS)
        ks = sorted({ks[round(step)] for step in steps} | {study.best.candidate.k})
    rows = []
    for (metric, p), trial in sorted(bests.items()):
        values = dict(zip(trial.ks, trial.curves[name].tolist(), strict=True))
        distance = f"p={_spelt(p)}" if metric == "minkowski" else metric
        rows.append((distance, trial, [values.get(k) for k in ks]))
    return Grid(score, ks, rows)


def effects(study: StudyResult) -> list[Effect]:
    """The settings that can be compared with all else equal, from the one that matters most.

    A trial counts at its best k, or the textbook's fixed k would be held against its settings.
    """
    score = study.settings.scorecard.chosen

    def along_k(trial: Trial) -> list[tuple[str, float]]:
        points = zip(map(str, trial.ks), trial.curves[score.name].tolist(), strict=True)
        return sorted(points, key=lambda point: -score.gain(point[1]))

    peaks = [(trial, along_k(trial)[0][1]) for trial in ranked(study.trials)]
    peaks.sort(key=lambda peak: -score.gain(peak[1]))
    found = [
        Effect(
            setting,
            along_k(study.best) if setting == "k" else _choices(setting, _spelt(own), peaks),
            _spelt(own),
        )
        for setting, own in study.best.params.items()
    ]
    varied = [effect for effect in found if len(effect.choices) > 1]
    return sorted(varied, key=attrgetter("spread"), reverse=True)


def weight_ranges(columns: pd.DataFrame) -> list[tuple[str, float, float, float, bool]]:
    """Each column's weight, its range over the folds, and whether it is steady. Heaviest first."""
    used = columns[columns["weight"] > 0].sort_values("weight", ascending=False, kind="stable")
    folds = used.filter(like="weight_fold_")
    if (columns["weight"].dropna() == 1).all() and (folds == 1).all(axis=None):
        return []
    low, high = folds.min(axis=1), folds.max(axis=1)
    steady = (high - low <= STEADY) & (low > 0)
    return list(zip(used["column"], used["weight"], low, high, steady, strict=True))


def _choices(
    setting: str, winners: str, peaks: list[tuple[Trial, float]]
) -> list[tuple[str, float]]:
    """A setting's scores in the largest family of trials that agree on the other settings.

    Each geometry is tried with its best vote, so votes need not agree to compare geometries. Nor
    need p to compare learned metrics, as some have none. The family must hold the winner's choice.
    """
    geometry = [field.name for field in fields(Geometry)]
    free = (setting, "k", "p") if setting == "metric_learning" else (setting, "k")
    families: dict[tuple[object, ...], dict[str, float]] = defaultdict(dict)
    for trial, peak in peaks:
        params = trial.params
        held = geometry if setting in geometry else params
        family = tuple(params[name] for name in held if name not in free)
        families[family].setdefault(_spelt(params[setting]), peak)
    return list(max((each for each in families.values() if winners in each), key=len).items())


def _spelt(choice: object) -> str:
    return f"{choice:.4g}".replace("inf", "∞") if isinstance(choice, float) else str(choice)
