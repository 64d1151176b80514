"""Fitting a schema: each column is read, given its categories, and kept or left out."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from knntune.errors import UserError
from knntune.tables.categories import fit_categories, is_yes_no
from knntune.tables.cells import distinct
from knntune.tables.exclusions import has_no_order, names_rows, numbers_rows, tells_nothing
from knntune.tables.inference import Hints, Reading, infer_columns
from knntune.tables.schema import Column, Schema, side_by_side
from knntune.threads import map_over


def fit_schema(
    frame: pd.DataFrame,
    strata: NDArray[np.integer],
    copies_label: Callable[[NDArray[np.float64]], bool],
    hints: Hints,
) -> tuple[Schema, NDArray[np.float64]]:
    """The schema, and the frame encoded by it. Rows with like labels share one of the `strata`."""
    candidates = frame.drop(columns=list(hints.left_out))

    def settle(reading: Reading, cells: pd.Series) -> Reading:
        column, values = reading
        if column.name in hints.kinds:
            return _categorical(cells, as_written=True) if values is None else reading
        maybe_id = not hints.has_header and column.name == frame.columns[0]
        column, values = _if_comparable(reading, cells, strata, maybe_id)
        if values is not None and (why := tells_nothing(column, values, copies_label)):
            return _dropped(column.name, why)
        return column, values

    readings = infer_columns(candidates, hints)
    readings = map_over(len(frame), settle, readings, [cells for _, cells in candidates.items()])
    used = [values for _, values in readings if values is not None]
    readings += [_dropped(name, why) for name, why in hints.left_out.items()]
    columns = {column.name: column for column, _ in readings}
    schema = Schema(tuple(columns[name] for name in frame.columns), hints.has_header)
    if not used:
        reasons = "; ".join(f"{column.name!r}: {column.note}" for column in schema.columns[:3])
        remedy = hints.remedy("keep one by naming it in table.kinds", "pass a numeric array")
        raise UserError(
            f"No column is left to measure distance with ({reasons}). Add columns, or {remedy}."
        )
    return schema, side_by_side(used)


def _if_comparable(
    reading: Reading, cells: pd.Series, strata: NDArray[np.integer], maybe_id: bool
) -> Reading:
    """The column with its values, unless they only say which row it is."""
    column, values = reading
    if column.kind == "numeric" and values is not None:
        if why := numbers_rows(column.name, values, strata, maybe_id):
            return _dropped(column.name, why)
        if not has_no_order(column.name, values):
            return reading
    elif column.kind != "categorical":
        return reading
    return _categorical(cells, as_written=False)


def _categorical(cells: pd.Series, as_written: bool) -> Reading:
    found = distinct(cells)
    if not as_written and (why := names_rows(cells.name, found)):
        return _dropped(cells.name, why)
    categories, codes, merged = fit_categories(found, as_written)
    count = "yes or no" if is_yes_no(categories) else f"{len(categories):,} categories"
    note = count + "; spellings merged" * bool(merged)
    return Column(cells.name, "categorical", note, categories, quotes=merged), codes.astype(
        np.float64
    )


def _dropped(name: str, why: str) -> Reading:
    return Column(name, "dropped", why), None
