"""What decides between two points.

A count of errors moves in jumps, so among hundreds of near-equal points the lowest is mostly luck.
A task's smooth score, such as Brier's, hears from every row and is far steadier. The robust choice
uses both. A score that counts no decisions is steady enough by itself.
"""

import numpy as np
from numpy.typing import NDArray

from knntune.evaluation.curves import Curve
from knntune.tuning.study_settings import StudySettings
from knntune.tuning.trials import SELECTION_SCORE, Point

SMOOTH_WEIGHT = 2.0  # Set by benchmarks/accuracy.py.


class Selector:
    def __init__(self, settings: StudySettings, learned: bool) -> None:
        robust = settings.selection == "robust" or (settings.selection == "auto" and learned)
        self._score, self._smooth = settings.scorecard.chosen, settings.scorecard.smooth
        self._smooth_weight = SMOOTH_WEIGHT * (robust and self._score.counts_decisions)

    def point(self, curve: Curve, at: int) -> Point:
        curves = curve.scores | {self._smooth.name: curve.smooth}
        metrics = {f"cv_{name}": float(values[at]) for name, values in curves.items()}
        metrics[SELECTION_SCORE] = float(self._values(curve)[at])
        return Point(curve.at(at), metrics, curve.ks, curve.scores, curve.by_fold)

    def score(self, point: Point) -> float:
        """The study's bare score, signed so that larger is better."""
        return self._score.gain(point.metrics[f"cv_{self._score.name}"])

    def best(self, curves: list[Curve]) -> Point:
        return self._highest(curves, np.array([self._values(curve) for curve in curves]))

    def top_scoring(self, curves: list[Curve]) -> Point:
        return self._highest(curves, np.array([self._scores(curve) for curve in curves]))

    def _highest(self, curves: list[Curve], heights: NDArray[np.float64]) -> Point:
        """Among equals, the one with the best smooth score."""
        gains = [self._smooth.gain(curve.smooth) for curve in curves]
        best = np.where(heights == heights.max(), gains, -np.inf).argmax()
        which, at = divmod(int(best), heights.shape[1])
        return self.point(curves[which], at)

    def _scores(self, curve: Curve) -> NDArray[np.float64]:
        return self._score.gain(curve.scores[self._score.name])

    def _values(self, curve: Curve) -> NDArray[np.float64]:
        return self._scores(curve) + self._smooth_weight * self._smooth.gain(curve.smooth)
