"""What decides between two points.

A count of errors moves in jumps, so among hundreds of near-equal points the lowest is mostly luck.
The Brier score, the squared error of the probabilities, hears from every row and is far steadier.
The robust choice uses both. ROC AUC and log loss are steady enough by themselves.
"""

import numpy as np
from numpy.typing import NDArray

from knntune.evaluation.curves import Curve
from knntune.evaluation.scores import gain
from knntune.tuning.study_settings import StudySettings
from knntune.tuning.trials import SELECTION_SCORE, Point

BRIER_WEIGHT = 2.0  # Set by benchmarks/accuracy.py.


class Selector:
    def __init__(self, settings: StudySettings, learned: bool) -> None:
        robust = settings.selection == "robust" or (settings.selection == "auto" and learned)
        self._scoring = settings.scoring
        self._brier_weight = BRIER_WEIGHT * (
            robust and self._scoring not in ("roc_auc", "log_loss")
        )

    def point(self, curve: Curve, at: int) -> Point:
        metrics = {f"cv_{name}": float(values[at]) for name, values in curve.scores.items()}
        metrics |= {
            "cv_brier": float(curve.brier[at]),
            SELECTION_SCORE: float(self._values(curve)[at]),
        }
        return Point(curve.at(at), metrics, curve.ks, curve.scores, curve.fold_errors)

    def score(self, point: Point) -> float:
        """The study's bare score, signed so that larger is better."""
        return float(gain(self._scoring, point.metrics[f"cv_{self._scoring}"]))

    def best(self, curves: list[Curve]) -> Point:
        return self._highest(curves, np.array([self._values(curve) for curve in curves]))

    def top_scoring(self, curves: list[Curve]) -> Point:
        return self._highest(curves, np.array([self._scores(curve) for curve in curves]))

    def _highest(self, curves: list[Curve], heights: NDArray[np.float64]) -> Point:
        """Among equals, the one with the best probabilities."""
        briers = np.where(heights == heights.max(), [curve.brier for curve in curves], np.inf)
        which, at = divmod(int(briers.argmin()), heights.shape[1])
        return self.point(curves[which], at)

    def _scores(self, curve: Curve) -> NDArray[np.float64]:
        return np.asarray(gain(self._scoring, curve.scores[self._scoring]))

    def _values(self, curve: Curve) -> NDArray[np.float64]:
        return self._scores(curve) - self._brier_weight * curve.brier
