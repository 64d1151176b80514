"""What `mlflow.pyfunc.load_model` gives. Every exported model names this module: do not move it."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import mlflow.pyfunc
import numpy as np
import pandas as pd
from mlflow import MlflowException

from knntune.errors import UserError
from knntune.model.fitted import Model
from knntune.model.saved import load_model

PROBABILITIES = "probabilities"


@dataclass(frozen=True)
class ServedModel:
    model: Model

    def predict(
        self, rows: pd.DataFrame, params: dict[str, Any] | None = None
    ) -> np.ndarray | pd.DataFrame:
        """Labels, or with `params={"probabilities": True}` one column for each class."""
        try:
            if params and params.get(PROBABILITIES):
                names = [str(label) for label in self.model.classes]
                return pd.DataFrame(self.model.predict_proba(rows), rows.index, names)
            return self.model.predict(rows)
        except UserError as error:
            # MLflow's server passes on the message, as a 400, of its own exceptions only.
            raise MlflowException.invalid_parameter_value(str(error)) from None

    def get_raw_model(self) -> Any:
        """The same model as a fitted `TunedKNNClassifier`. This needs knntune's requirements."""
        import knntune

        return knntune.TunedKNNClassifier.from_model(self.model)


def _load_pyfunc(folder: str) -> ServedModel:
    _pass_frames_unchecked()
    model = load_model(Path(folder))
    model.predict(model.schema.example())  # compile now, rather than during a client's request
    return ServedModel(model)


@cache
def _pass_frames_unchecked() -> None:
    """Spare knntune's models, and no others, MLflow's walk over every cell of a frame.

    The signature's `AnyType` accepts anything, yet MLflow visits each cell in Python, which takes
    several times as long as the prediction, and it has no public switch for that. The model checks
    its own input. Should MLflow rename this function, we lose only the speed.
    """
    if enforce := getattr(mlflow.pyfunc, "_enforce_schema", None):

        def enforce_on_others(rows: Any, *args: Any, **kwargs: Any) -> Any:
            # MLflow passes the name of the model's loader module.
            if __name__ in args and isinstance(rows, pd.DataFrame):
                return rows
            return enforce(rows, *args, **kwargs)

        mlflow.pyfunc._enforce_schema = enforce_on_others  # type: ignore[attr-defined]
