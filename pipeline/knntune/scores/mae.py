"""The mean absolute error."""

from knntune.scores.score import Score, mean_of
from knntune.tasks.regression import Regression

MAE = Score(
    "mae",
    "MAE",
    Regression,
    larger_is_better=False,
    unit="target",
    aliases=("neg_mean_absolute_error",),
    **mean_of(lambda answers: abs(answers.residuals)),
)
