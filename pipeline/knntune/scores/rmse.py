"""The root of the mean squared error."""

import numpy as np

from knntune.scores.score import Score, mean_of
from knntune.tasks.regression import Regression

RMSE = Score(
    "rmse",
    "RMSE",
    Regression,
    larger_is_better=False,
    unit="target",
    of_error=float,
    aliases=("neg_root_mean_squared_error",),
    **mean_of(lambda answers: answers.residuals**2, then=np.sqrt),
)
