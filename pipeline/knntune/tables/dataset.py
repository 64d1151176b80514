"""A labelled table, encoded and ready to be split."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from knntune.errors import UserError
from knntune.tables.cells import CellError, as_texts, distinct, folded
from knntune.tables.exclusions import NO_KEYS
from knntune.tables.fingerprints import fingerprints
from knntune.tables.fitting import fit_schema
from knntune.tables.inference import Hints, infer_columns
from knntune.tables.labels import Labels, check_classes, given_labels
from knntune.tables.limits import check_size
from knntune.tables.schema import Column, Schema, as_frame

RELATIONS = ("groups", "times", "places", "records", "parents")
# Places are cut into units of this length, so that few related rows lie across a cut.
_UNIT_LENGTH = 3


@dataclass(frozen=True, eq=False)
class Dataset:
    """The labelled rows. `labels` index `classes`; `rows` count the source's data rows from 1.

    The fields from `groups` to `parents` say which rows belong together. The user may give groups
    and times, and `evaluation.dependence` works out the rest.
    """

    values: NDArray[np.float64]
    labels: NDArray[np.int32]
    classes: NDArray[Any]
    class_names: tuple[str, ...]  # As the file spells them.
    schema: Schema
    target: str
    rows: NDArray[np.int64]
    groups: NDArray[np.int64] | None = None
    times: NDArray[np.float64] | None = None
    # Positions in the file or in time. Rows less than 1 apart resemble each other.
    places: NDArray[np.float64] | None = None
    records: NDArray[np.int64] | None = None  # A code that only copies share.
    # (rows, 2): the records that a row was interpolated between, or -1 for a real row.
    parents: NDArray[np.int64] | None = None
    notes: tuple[str, ...] = ()
    aside: pd.DataFrame | None = None  # The cells of left-out columns, which may hold a key.
    pinned: frozenset[str] = frozenset()  # Columns that are never left out.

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
        arrays = {name: getattr(self, name) for name in ("values", "labels", "rows", *RELATIONS)}
        taken = {name: array[positions] for name, array in arrays.items() if array is not None}
        aside = None if self.aside is None else self.aside.iloc[positions]
        return replace(self, **taken, aside=aside)

    def without(self, reasons: Mapping[str, str]) -> "Dataset":
        """The same rows with these columns left out, each for its reason."""
        columns = tuple(
            Column(column.name, "dropped", reasons[column.name])
            if column.name in reasons
            else column
            for column in self.schema.columns
        )
        kept = [name not in reasons for name in self.schema.names]
        values = self.values if all(kept) else self.values.compress(kept, axis=1)
        return replace(self, values=values, schema=replace(self.schema, columns=columns))

    @property
    def real(self) -> NDArray[np.intp]:
        """The positions of the rows that were not interpolated from others."""
        if self.parents is None:
            return np.arange(len(self))
        return np.flatnonzero(self.parents[:, 0] < 0)

    @property
    def units(self) -> NDArray[np.int64] | None:
        """A code that related rows share, or None if all rows are independent."""
        if self.groups is not None or self.places is None:
            return self.records if self.groups is None else self.groups
        return (self.places // _UNIT_LENGTH).astype(np.int64)

    def summary(self) -> dict[str, Any]:
        """How the table was read, ready for JSON."""
        counts = np.bincount(self.labels, minlength=len(self.classes))
        zero_is_blank = [column.blank_is_category for column in self.schema.used]
        missing = np.isnan(self.values).sum() + (self.values[:, zero_is_blank] == 0).sum()
        return {
            "rows": len(self),
            "target": self.target,
            "classes": dict(zip(self.class_names, counts.tolist(), strict=True)),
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
    if any(len(each) != len(frame) for each in (labels.codes, *beside) if each is not None):
        raise UserError(f"X has {len(frame):,} rows: give y, and any groups, one value for each.")
    hints = Hints(has_header=isinstance(X, pd.DataFrame), has_settings=False)
    as_it_is = not hints.has_header and all(dtype.kind in "biuf" for dtype in frame.dtypes)
    target = str(getattr(y, "name", None) or "label")
    dataset = build_dataset(frame, labels, target, None if as_it_is else hints, *beside)
    if frame.index.dtype.kind in "iu" and not frame.index.name:
        return dataset
    # An index of dates or keys is no feature, but may show which rows belong together.
    index = pd.DataFrame(index=frame.index[dataset.rows - 1]).reset_index(allow_duplicates=True)
    index.columns = pd.Index(
        f"{name} (index)" if name else "the index" for name in frame.index.names
    )
    aside = [] if dataset.aside is None else [dataset.aside.reset_index(drop=True)]
    return replace(dataset, aside=pd.concat([*aside, index], axis=1))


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
    codes, classes, class_names = labels
    kept, notes = labelled_rows(codes)
    check_classes(classes, len(kept), target)
    if notes:
        frame, codes = frame.iloc[kept], codes[kept]
    if hints is None:
        schema = Schema(tuple(Column(name, "numeric") for name in frame.columns), named=False)
        values = schema.encode(frame)
    else:
        schema, values = fit_schema(frame, codes, hints)
    aside = [c.name for c in schema.columns if c.kind == "dropped" and c.note not in NO_KEYS]
    return Dataset(
        values,
        codes,
        classes,
        class_names,
        schema,
        target,
        kept + 1,
        None if groups is None else group_codes(groups.iloc[kept]),
        None if times is None else read_times(times.iloc[kept], hints or Hints()),
        notes=notes,
        aside=frame[aside] if aside else None,
        pinned=frozenset(schema.names if hints is None else hints.kinds),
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
