"""A labelled table, encoded and ready to be split."""

import hashlib
import json
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from knntune.errors import UserError
from knntune.tables.cells import CellError, as_texts, distinct, folded
from knntune.tables.fingerprints import fingerprints
from knntune.tables.fitting import fit_schema
from knntune.tables.inference import Hints, infer_columns
from knntune.tables.labels import Labels, check_classes, given_labels
from knntune.tables.limits import check_size
from knntune.tables.schema import Column, Schema, as_frame


@dataclass(frozen=True, eq=False)
class Dataset:
    """The labelled rows. `labels` index `classes`; `rows` count the source's data rows from 1."""

    values: NDArray[np.float64]
    labels: NDArray[np.int32]
    classes: NDArray[Any]
    schema: Schema
    target: str
    rows: NDArray[np.int64]
    groups: NDArray[np.int64] | None = None
    times: NDArray[np.float64] | None = None
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def digest(self) -> str:
        """A fingerprint of everything that a study sees."""
        names = [self.schema.names, self.classes.astype(str).tolist()]
        digest = hashlib.sha256(json.dumps(names).encode())
        for array in (self.values, self.labels, self.groups, self.times):
            if array is not None:
                digest.update(array.tobytes())
        return digest.hexdigest()[:32]

    @cached_property
    def fingerprints(self) -> NDArray[np.uint64]:
        return fingerprints(self.values)

    def take(self, positions: NDArray[Any]) -> "Dataset":
        """Some of the rows, with the schema and the classes of the whole."""
        if len(positions) == len(self) and np.array_equal(positions, np.arange(len(self))):
            return self
        return replace(
            self,
            values=self.values[positions],
            labels=self.labels[positions],
            rows=self.rows[positions],
            groups=None if self.groups is None else self.groups[positions],
            times=None if self.times is None else self.times[positions],
        )

    def summary(self) -> dict[str, Any]:
        """How the table was read, ready for JSON."""
        counts = np.bincount(self.labels, minlength=len(self.classes))
        zero_is_blank = [column.blank_is_category for column in self.schema.used]
        missing = np.isnan(self.values).sum() + (self.values[:, zero_is_blank] == 0).sum()
        return {
            "rows": len(self),
            "target": self.target,
            "classes": dict(zip(map(str, self.classes), counts.tolist(), strict=True)),
            "missing": int(missing),
            "columns": {column.name: column.kind for column in self.schema.columns},
        }


def make_dataset(
    X: pd.DataFrame | ArrayLike,
    y: ArrayLike,
    groups: ArrayLike | None = None,
    times: ArrayLike | None = None,
) -> Dataset:
    """A frame is read like a file, and a numeric array as it is. Labels keep their type."""
    frame = X.rename(columns=str) if isinstance(X, pd.DataFrame) else as_frame(X).add_prefix("x")
    labels = given_labels(y)
    beside = [None if cells is None else pd.Series(cells) for cells in (groups, times)]
    if any(len(each) != len(frame) for each in (labels[0], *beside) if each is not None):
        raise UserError(f"X has {len(frame):,} rows: give y, and any groups, one value for each.")
    hints = Hints(has_header=isinstance(X, pd.DataFrame))
    as_it_is = not hints.has_header and all(dtype.kind in "biuf" for dtype in frame.dtypes)
    target = str(getattr(y, "name", None) or "label")
    return build_dataset(frame, labels, target, None if as_it_is else hints, *beside)


def build_dataset(
    frame: pd.DataFrame,
    labels: Labels,
    target: str,
    hints: Hints | None,
    groups: pd.Series | None,
    times: pd.Series | None,
) -> Dataset:
    """Fit a schema to the labelled rows. Without hints, every column is a number and is used."""
    if frame.empty:
        raise UserError("The table is empty: it needs rows, and a column beside the label.")
    if frame.columns.has_duplicates:
        twice = frame.columns[frame.columns.duplicated()][0]
        raise UserError(f"Two columns are named {twice!r}: rename one.")
    check_size(*frame.shape)
    codes, classes = labels
    kept, notes = labelled_rows(codes)
    check_classes(classes, len(kept), target)
    if notes:
        frame, codes = frame.iloc[kept], codes[kept]
    if hints is None:
        schema = Schema(tuple(Column(name, "numeric") for name in frame.columns), named=False)
        values = schema.encode(frame)
    else:
        schema, values = fit_schema(frame, codes, hints)
    return Dataset(
        values,
        codes,
        classes,
        schema,
        target,
        kept + 1,
        None if groups is None else group_codes(groups.iloc[kept]),
        None if times is None else read_times(times.iloc[kept], hints or Hints()),
        notes,
    )


def labelled_rows(codes: NDArray[np.int32]) -> tuple[NDArray[np.int64], tuple[str, ...]]:
    """The positions of the rows that have a label, and a note if others do not."""
    kept = np.flatnonzero(codes >= 0)
    lost = len(codes) - len(kept)
    return kept, (f"{lost:,} row(s) without a label were set aside.",) if lost else ()


def group_codes(cells: pd.Series) -> NDArray[np.int64]:
    return as_texts(distinct(cells), folded)[0].astype(np.int64)


def read_times(cells: pd.Series, hints: Hints) -> NDArray[np.float64]:
    name = str(cells.name or "time")
    ((_, times),) = infer_columns(cells.to_frame(name), hints)
    if times is None:  # digits that passed for codes, or else an error that shows the cell
        try:
            times = Column(name, "numeric").encode(cells)
        except CellError as error:
            message = f"The time column {name!r} must hold dates, like 2024-01-31, or numbers."
            raise CellError(message, error.row) from None
    if np.isnan(times).any():
        message = f"The time column {name!r} has a blank. Give every labelled row its time."
        raise CellError(message, cells.index[np.isnan(times).argmax()])
    return times
