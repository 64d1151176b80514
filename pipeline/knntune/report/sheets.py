"""The numbers behind the report, as tables for a spreadsheet."""

from collections.abc import Sequence

import pandas as pd

from knntune.evaluation.predictions import Predictions
from knntune.tuning.study import Trial


def curves_table(trials: Sequence[Trial]) -> pd.DataFrame:
    """One row for each trial and each k on its curve."""
    return pd.DataFrame(
        {"trial": trial.number}
        | trial.params
        | {"k": k}
        | {name: curve[at] for name, curve in trial.curves.items()}
        | {f"error_fold_{fold}": errors[at] for fold, errors in enumerate(trial.fold_errors, 1)}
        for trial in trials
        for at, k in enumerate(trial.ks)
    )


def predictions_table(test: Predictions) -> pd.DataFrame:
    """One row for each test row, with all that any of the scores needs."""
    table = pd.DataFrame(test.probabilities, columns=[f"probability_{c}" for c in test.classes])
    table.insert(0, "row", test.rows)
    table.insert(1, "truth", test.classes[test.truth])
    table.insert(2, "prediction", test.classes[test.predicted])
    return table
