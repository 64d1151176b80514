"""The scores that a study can tune for, one in each file. Each equals scikit-learn's."""

from typing import NamedTuple

from knntune.scores.accuracy import ACCURACY, ERROR_RATE
from knntune.scores.average_precision import AVERAGE_PRECISION
from knntune.scores.balanced_accuracy import BALANCED_ACCURACY
from knntune.scores.brier import BRIER
from knntune.scores.f1 import F1
from knntune.scores.f1_macro import F1_MACRO
from knntune.scores.log_loss import LOG_LOSS
from knntune.scores.mae import MAE
from knntune.scores.r2 import R2
from knntune.scores.rmse import RMSE
from knntune.scores.roc_auc import ROC_AUC
from knntune.scores.score import Score

SCORES = {
    score.name: score
    for score in (
        ACCURACY,
        BALANCED_ACCURACY,
        F1,
        F1_MACRO,
        ROC_AUC,
        AVERAGE_PRECISION,
        LOG_LOSS,
        RMSE,
        MAE,
        R2,
    )
}
_ALL = SCORES | {score.name: score for score in (ERROR_RATE, BRIER)}  # These are only reported.


class Scorecard(NamedTuple):
    """All that a study measures, given what it tunes for. `Task` says what each is for."""

    chosen: Score
    error: Score
    fit: Score
    smooth: Score

    @property
    def curves(self) -> dict[str, Score]:
        """By their names in MLflow."""
        return {"error": self.error, self.fit.name: self.fit, self.chosen.name: self.chosen}

    @property
    def shown(self) -> dict[str, Score]:
        """The score that leads, and then the error if that says something else."""
        if self.chosen.name == self.chosen.task.default_score:
            return {"error": self.error}
        return {self.chosen.name: self.chosen, "error": self.error}

    @property
    def plotted(self) -> dict[str, Score]:
        return self.shown | {self.fit.name: self.fit}

    @property
    def lead(self) -> tuple[str, Score]:
        return next(iter(self.shown.items()))


def scorecard(scoring: str | Score) -> Scorecard:
    chosen = scoring if isinstance(scoring, Score) else SCORES[scoring]
    names = chosen.task.error_score, chosen.task.fit_score, chosen.task.smooth_score
    return Scorecard(chosen, *(_ALL[name] for name in names))
