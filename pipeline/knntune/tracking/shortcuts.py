"""Let a knntune model read its own input, in place of two functions of MLflow's.

MLflow has no public switch for either, so both are wrapped, once, and pass every other model's
input on untouched. A model pins its MLflow, and `tests/tracking/test_served.py` fails on a change.

- Its check of a signature visits each cell in Python, which takes several times as long as the
  prediction, and refuses the frames of polars and Arrow.
- Its reader of CSV requests turns `01234` into 1234 and `3.281` into a fraction, and `NA` into a
  blank even where the signature says `string`.
"""

import csv
from collections.abc import Callable
from contextlib import nullcontext
from functools import wraps
from pathlib import Path
from typing import Any

import mlflow.pyfunc
import pandas as pd
from mlflow import MlflowException
from mlflow.pyfunc import scoring_server
from mlflow.types.schema import AnyType

from knntune.tables.frames import is_frame

IS_CSV = "knntune_csv"  # Among the attributes of a frame whose cells are a request's own text.

_OURS = "knntune_models"  # On a wrapper. Every model's copy of this module shares it.


def take_input_as_it_comes(loader: str, columns: list[str]) -> None:
    """For the model with this loader module and these columns."""
    _ours(mlflow.pyfunc, "_enforce_schema", _enforce_on_others).add(loader)
    _ours(scoring_server, "parse_csv_input", _parse_for_others).add(tuple(columns))


def _ours(module: Any, name: str, handle: Callable[..., Any]) -> set[Any]:
    original = getattr(module, name)
    if not hasattr(original, _OURS):
        ours: set[Any] = set()

        @wraps(original)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            return handle(original, ours, *args, **kwargs)

        setattr(wrapper, _OURS, ours)
        setattr(module, name, wrapper)
    return getattr(getattr(module, name), _OURS)


def _enforce_on_others(
    enforce: Any, ours: set[Any], rows: Any, schema: Any, flavor: Any = None
) -> Any:
    """`flavor` is the name of the model's loader module."""
    if flavor in ours and is_frame(rows):
        return rows
    is_columns = isinstance(rows, dict) and all(map(pd.api.types.is_list_like, rows.values()))
    # MLflow would take lists of text for the cells of one row.
    return pd.DataFrame(rows) if flavor in ours and is_columns else enforce(rows, schema, flavor)


def _parse_for_others(parse: Any, ours: set[Any], csv_input: Any, schema: Any = None) -> Any:
    is_ours = schema and tuple(schema.input_names()) in ours
    if not (is_ours and all(isinstance(kind, AnyType) for kind in schema.input_types())):
        return parse(csv_input, schema)
    is_path = isinstance(csv_input, str | Path)
    try:
        with Path(csv_input).open(encoding="utf-8") if is_path else nullcontext(csv_input) as lines:
            header, *rows = csv.reader(lines, skipinitialspace=True, strict=True)
        while rows and not rows[-1]:
            rows.pop()
        rows = [row or [""] for row in rows if row or len(header) == 1]
        if uneven := [at for at, row in enumerate(rows, 1) if len(row) != len(header)]:
            raise ValueError(f"row {uneven[0]} does not have the header's {len(header)} cells")
    except (csv.Error, ValueError) as error:
        raise MlflowException.invalid_parameter_value(f"The CSV cannot be read: {error}.") from None
    frame = pd.DataFrame(rows, columns=header, dtype=str)
    frame.attrs[IS_CSV] = True
    return frame
