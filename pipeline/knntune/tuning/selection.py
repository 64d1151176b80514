"""What decides between two points."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from knntune.evaluation.curves import Curve
from knntune.evaluation.scores import gain
from knntune.model.candidate import Candidate
from knntune.tuning.settings import StudySettings


@dataclass(frozen=True, eq=False)
class Point:
    curve: Curve
    candidate: Candidate
    metrics: dict[str, float]

    @property
    def value(self) -> float:
        return self.metrics["selection_score"]


class Selector:
    def __init__(self, settings: StudySettings) -> None:
        self._scoring = settings.scoring

    def point(self, curve: Curve, at: int) -> Point:
        metrics = {f"cv_{name}": values for name, values in curve.scores.items()}
        metrics |= {"cv_brier": curve.brier, "selection_score": self._values(curve)}
        return Point(curve, curve.at(at), {name: float(v[at]) for name, v in metrics.items()})

    def best(self, curves: list[Curve]) -> Point:
        """The best point of any curve. Among equals, the one with the best probabilities."""
        values = np.array([self._values(curve) for curve in curves])
        briers = np.where(values == values.max(), [curve.brier for curve in curves], np.inf)
        which, at = divmod(int(briers.argmin()), values.shape[1])
        return self.point(curves[which], at)

    def _values(self, curve: Curve) -> NDArray[np.float64]:
        return np.asarray(gain(self._scoring, curve.scores[self._scoring]))
