"""Fitting a schema: each column is read, given its categories, and kept or left out."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from knntune.errors import UserError
from knntune.tables.categories import fit_categories, is_yes_no
from knntune.tables.cells import distinct, text_of
from knntune.tables.encoded import Inputs, join
from knntune.tables.exclusions import (
    FIRST_ROWS,
    IDENTIFIER,
    has_no_order,
    names_rows,
    numbers_rows,
    tells_nothing,
)
from knntune.tables.inference import Hints, Reading, infer_columns
from knntune.tables.prose import is_prose
from knntune.tables.schema import Column, Schema, side_by_side
from knntune.tables.vectors import find_length
from knntune.threads import map_over


def fit_schema(
    frame: pd.DataFrame,
    strata: NDArray[np.integer],
    copies_label: Callable[[NDArray[np.float64]], bool],
    hints: Hints,
) -> tuple[Schema, Inputs]:
    """The schema, and the frame encoded by it. Rows with like labels share one of the `strata`."""
    candidates, blocks = frame.drop(columns=list(hints.left_out)), {}
    found = (_declared_or_vector(cells, hints) for _, cells in candidates.items())
    wide = [column for column in found if column]
    candidates = candidates.drop(columns=[column.name for column in wide])

    def encode_wide(column: Column) -> Reading:
        hashes, blocks[column.name] = column.encode_wide(frame[column.name])
        if column.name not in hints.kinds and (why := tells_nothing(column, hashes, copies_label)):
            return _dropped(column.name, why)
        return column, hashes

    def settle(reading: Reading, cells: pd.Series) -> Reading:
        column, values = reading
        if column.name in hints.kinds:
            return _categorical(cells, as_written=True) if values is None else reading
        maybe_id = not hints.has_header and column.name == frame.columns[0]
        column, values = _if_comparable(reading, cells, strata, maybe_id)
        if column.is_wide:
            return encode_wide(column)
        if values is not None and (why := tells_nothing(column, values, copies_label)):
            return _dropped(column.name, why)
        return column, values

    readings = infer_columns(candidates, hints)
    readings = map_over(len(frame), settle, readings, [cells for _, cells in candidates.items()])
    readings += [*map(encode_wide, wide)]
    encoded = {column.name: values for column, values in readings if values is not None}
    used = [encoded[name] for name in frame.columns if name in encoded]
    readings += [_dropped(name, why) for name, why in hints.left_out.items()]
    columns = {column.name: column for column, _ in readings}
    schema = Schema(tuple(columns[name] for name in frame.columns), hints.has_header)
    if not used:
        reasons = "; ".join(f"{column.name!r}: {column.note}" for column in schema.columns[:3])
        remedy = hints.remedy("keep one by naming it in table.kinds", "pass a numeric array")
        raise UserError(
            f"No column is left to measure distance with ({reasons}). Add columns, or {remedy}."
        )
    return schema, join(side_by_side(used), {c.name: blocks[c.name] for c in schema.wide.values()})


def _declared_or_vector(cells: pd.Series, hints: Hints) -> Column | None:
    declared = hints.kinds.get(name := cells.name)
    if declared == "text":
        return _text(name)
    if declared in (None, "vector") and (length := find_length(cells)):
        return Column(name, "vector", f"{length:,} numbers", length=length)
    if declared == "vector":
        raise UserError(f"Column {name!r} holds no vectors of one length, such as [0.1, 0.2].")
    return None


def _text(name: str) -> Column:
    return Column(name, "text", "its words and runs of letters")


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
        texts = list(filter(None, map(text_of, found[1][:: 1 + len(found[1]) // FIRST_ROWS])))
        is_text = why != IDENTIFIER and is_prose(cells.name, texts)
        return (_text(cells.name), None) if is_text else _dropped(cells.name, why)
    categories, codes, merged = fit_categories(found, as_written)
    count = "yes or no" if is_yes_no(categories) else f"{len(categories):,} categories"
    note = count + "; spellings merged" * bool(merged)
    return Column(cells.name, "categorical", note, categories, quotes=merged), codes.astype(
        np.float64
    )


def _dropped(name: str, why: str) -> Reading:
    return Column(name, "dropped", why), None
