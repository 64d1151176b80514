"""The numbers behind the report, as tables for a spreadsheet."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from knntune.tables.schema import Schema
from knntune.tasks.task import Predictions
from knntune.tuning.trials import Trial


def curves_table(trials: Sequence[Trial]) -> pd.DataFrame:
    """One row for each trial and each k on its curve."""
    return pd.concat(
        pd.DataFrame(
            {"trial": trial.number}
            | trial.params
            | {"k": trial.ks}
            | trial.curves
            | _by_fold("error", trial.by_fold["error"])
            | {"pruned": trial.pruned}
        )
        for trial in trials
    )


def predictions_table(test: Predictions) -> pd.DataFrame:
    """One row for each test row, with all that any of the scores needs."""
    table = test.task.answer_table(test.estimates, "spelt")
    table["prediction"] = test.task.decode(test.predicted, "spelt")
    table.insert(0, "row", test.rows)
    table.insert(1, "truth", test.task.decode(test.truth, "spelt"))
    if (test.weights != 1).any():
        table["weight"] = test.weights
    return table


def columns_table(
    schema: Schema, in_model: NDArray[np.float64], fold_weights: NDArray[np.float64]
) -> pd.DataFrame:
    """One row for each column but the label. Those left out at reading have no weights."""
    readings = [(column.name, column.kind, column.note) for column in schema.columns]
    weights = {"weight": in_model} | _by_fold("weight", fold_weights)
    table = pd.DataFrame(readings, columns=["column", "kind", "note"])
    return table.join(pd.DataFrame(weights, index=schema.names), on="column")


def _by_fold(name: str, values: NDArray[np.float64]) -> dict[str, NDArray[np.float64]]:
    return {f"{name}_fold_{fold}": row for fold, row in enumerate(values, 1)}
