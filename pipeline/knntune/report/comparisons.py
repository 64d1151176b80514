"""What the trials say about each setting, read from their curves at no further search."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, fields
from operator import attrgetter

import numpy as np

from knntune.model.candidate import Geometry, name_metric
from knntune.tuning.result import StudyResult
from knntune.tuning.trials import Trial

GRID_KS = 12  # As many as fit across the page.


@dataclass(frozen=True)
class Grid:
    """Errors over k and p: a row for each distance, from its best trial."""

    ks: list[int]
    rows: list[tuple[str, Trial, list[float | None]]]  # None past the end of a trial's curve

    def standing(self, error: float) -> float:
        """The share of the cells that are worse. One bad row does not wash out such a scale."""
        return float(np.mean(np.array([row for *_, row in self.rows], float) > error))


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
    return sorted(trials, key=lambda trial: -trial.value)


def leaders(trials: Sequence[Trial]) -> list[Trial]:
    """The trials that beat all before them."""
    found = [trials[0]]
    for trial in trials:
        if trial.value > found[-1].value:
            found.append(trial)
    return found


def error_grid(study: StudyResult) -> Grid:
    bests = {
        (name_metric(t.candidate.searched_by), t.candidate.p): t
        for t in reversed(ranked(study.trials))
    }
    ks = sorted({k for trial in bests.values() for k in trial.ks})
    if len(ks) > GRID_KS:  # Errors change fastest at small k, so the steps grow.
        steps = np.arange(GRID_KS) + np.linspace(0, 1, GRID_KS) ** 3 * (len(ks) - GRID_KS)
        ks = sorted({ks[round(step)] for step in steps} | {study.best.candidate.k})
    rows = []
    for (metric, p), trial in sorted(bests.items()):
        errors = dict(zip(trial.ks, trial.curves["error"].tolist(), strict=True))
        distance = f"p={_spelt(p)}" if metric == "minkowski" else metric
        rows.append((distance, trial, [errors.get(k) for k in ks]))
    return Grid(ks, rows)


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
        Effect(setting, along_k(study.best) if setting == "k" else _choices(setting, peaks))
        for setting in study.best.params
    ]
    varied = [effect for effect in found if len(effect.choices) > 1]
    return sorted(varied, key=attrgetter("spread"), reverse=True)


def _choices(setting: str, peaks: list[tuple[Trial, float]]) -> list[tuple[str, float]]:
    """A setting's scores in the largest family of trials that agree on the other settings.

    Each geometry is tried with its best vote, so votes need not agree to compare geometries.
    """
    geometry = [field.name for field in fields(Geometry)]
    families: dict[tuple[object, ...], dict[str, float]] = defaultdict(dict)
    for trial, peak in peaks:
        params = trial.params
        held = geometry if setting in geometry else params
        family = tuple(params[name] for name in held if name not in (setting, "k"))
        families[family].setdefault(_spelt(params[setting]), peak)
    return list(max(families.values(), key=len).items())


def _spelt(choice: object) -> str:
    return f"{choice:.4g}".replace("inf", "∞") if isinstance(choice, float) else str(choice)
