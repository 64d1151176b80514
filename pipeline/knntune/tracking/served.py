"""What `mlflow.pyfunc.load_model` gives. Every exported model names this module: do not move it."""

from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from mlflow import MlflowException

from knntune.errors import UserError
from knntune.model.fitted import Model
from knntune.model.saved import load_model
from knntune.tables.cells import naming_rows
from knntune.tables.frames import to_pandas
from knntune.tables.inference import Hints, respelled
from knntune.tracking.bundling import INSTALLED, PACKAGE, is_installed_alike
from knntune.tracking.shortcuts import IS_CSV, take_input_as_it_comes


@dataclass(frozen=True)
class ServedModel:
    model: Model
    folder: str

    def predict(self, rows: Any, params: dict[str, Any] | None = None) -> np.ndarray | pd.DataFrame:
        """The answers or, if `params` ask for them, probabilities or intervals."""
        try:
            rows, model = to_pandas(rows), self.model
            schema = model.schema
            if rows.attrs.get(IS_CSV):  # Read as `knntune predict` would read that file.
                schema = respelled(schema, rows, Hints(has_settings=False))
            with naming_rows():
                estimates = model.estimate(schema.encode(rows))
            if params and params.get(model.task.details):
                return model.task.detail_table(estimates).set_axis(rows.index)
            return model.decide(estimates)
        except UserError as error:
            # MLflow's server passes on the message, as a 400, of its own exceptions only.
            raise MlflowException.invalid_parameter_value(str(error)) from None

    def get_raw_model(self) -> Any:
        """The same model as a fitted estimator, of the installed knntune if any.

        This needs knntune's requirements.
        """
        if PACKAGE != INSTALLED and find_spec(INSTALLED):
            return _load_with_installed(self.folder).get_raw_model()
        return import_module(f"{PACKAGE}.api.self_tuning").as_estimator(self.model)


def _load_pyfunc(folder: str, loader: str = __name__) -> ServedModel:
    if PACKAGE != INSTALLED and is_installed_alike():
        return _load_with_installed(folder, loader)
    model = load_model(Path(folder))
    take_input_as_it_comes(loader, model.schema.names)
    model.predict(model.schema.example())  # compile now, rather than during a client's request
    return ServedModel(model, folder)


def _load_with_installed(*arguments: str) -> Any:
    return import_module(__name__.replace(PACKAGE, INSTALLED, 1))._load_pyfunc(*arguments)
