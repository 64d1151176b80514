"""What decides between two points.

A count of errors moves in jumps, so among hundreds of near-equal points the lowest is mostly luck.
A task's smooth score, such as Brier's, hears from every row and is far steadier. The robust choice
uses both. A ranking rests on the few rows of a rare class, and is steadied alike.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from knntune.evaluation.curves import Curve
from knntune.model.candidate import Candidate
from knntune.tuning.study_settings import StudySettings
from knntune.tuning.trials import SELECTION_SCORE, Point

SMOOTH_WEIGHT = 2.0  # Set by benchmarks/accuracy.py.
_MISTAKE = 1 + 2 * SMOOTH_WEIGHT  # The most that one row takes from the sum of the values.


class Selector:
    def __init__(self, settings: StudySettings, learned: bool, strata: NDArray[np.int32]) -> None:
        robust = settings.selection == "robust" or (settings.selection == "auto" and learned)
        self._score, self._smooth = settings.scorecard.chosen, settings.scorecard.smooth
        is_noisy = self._score.counts_decisions or self._score.ranks_rows
        self._smooth_weight = SMOOTH_WEIGHT * (robust and is_noisy)
        if self._score.needs_rule or self._score.ranks_rows:
            # Rare classes shrink the smooth score, but not these.
            shares = np.bincount(strata) / len(strata)
            self._smooth_weight *= (1 - 1 / len(shares)) / max(1e-9, 1 - float(shares @ shares))

    def point(self, curve: Curve, at: int) -> Point:
        curves = curve.scores | {self._smooth.name: curve.smooth}
        metrics = {f"cv_{name}": float(values[at]) for name, values in curves.items()}
        metrics[SELECTION_SCORE] = self.value(metrics)
        return Point(curve.at(at), metrics, curve.ks, curve.scores, curve.by_fold)

    def value(self, metrics: dict[str, float]) -> float:
        return self._weigh(metrics[f"cv_{self._score.name}"], metrics[f"cv_{self._smooth.name}"])

    def loss(self, value: float, rows: int) -> tuple[float, float]:
        """How far a value is from perfect, and roughly the standard error of that, as a share."""
        perfect = self._score.bounds[self._score.larger_is_better]
        loss = max(0.0, self._weigh(perfect, 0.0) - value)
        if self._score.unit == "target":
            return loss, 1 / math.sqrt(rows)
        # Rare mistakes come by chance, like any count, and the rows may just have missed one.
        loss += _MISTAKE / rows
        events = rows * min(1.0, loss)
        return loss, 1 / math.sqrt(events)

    def best(self, curves: list[Curve], other_than: Candidate | None = None) -> Point:
        """Among equals, the one with the best smooth score."""
        heights = np.array([self._weigh(c.scores[self._score.name], c.smooth) for c in curves])
        for height, curve in zip(heights, curves, strict=True) if other_than else ():
            height[[curve.at(at) == other_than for at in range(len(curve.ks))]] = -np.inf
        gains = [self._smooth.gain(curve.smooth) for curve in curves]
        best = np.where(heights == heights.max(), gains, -np.inf).argmax()
        which, at = divmod(int(best), heights.shape[1])
        return self.point(curves[which], at)

    def _weigh(self, score: Any, smooth: Any) -> Any:
        return self._score.gain(score) + self._smooth_weight * self._smooth.gain(smooth)
