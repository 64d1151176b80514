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
from knntune.tables.schema import Column, Schema


@dataclass(frozen=True, eq=False)
class Dataset:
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

    def take(self, positions: NDArray[Any]) -> "Dataset":
        """Some of the rows, with the schema and the classes of the whole."""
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
        return {
            "rows": len(self),
            "target": self.target,
            "classes": dict(zip(map(str, self.classes), counts.tolist(), strict=True)),
            "missing": int(np.isnan(self.values).sum()),
            "columns": {column.name: column.kind for column in self.schema.columns},
        }


def make_dataset(
    X: pd.DataFrame | ArrayLike,
    y: ArrayLike,
    groups: ArrayLike | None = None,
    times: ArrayLike | None = None,
) -> Dataset:
    frame = X if isinstance(X, pd.DataFrame) else pd.DataFrame(X).add_prefix("x")
    if frame.empty:
        raise UserError("The table is empty: it needs rows, and a column beside the label.")
    classes, labels = np.unique(np.asarray(y), return_inverse=True)
    if len(classes) < 2:
        raise UserError("The label has one class: choose a column with two or more.")
    schema = Schema(
        tuple(
            Column(str(name), "numeric")
            if pd.api.types.is_numeric_dtype(cells)
            else Column(
                str(name), "categorical", "", tuple(sorted({*cells.astype(str).fillna("")}))
            )
            for name, cells in frame.items()
        )
    )
    return Dataset(
        schema.encode(frame),
        labels.astype(np.int32),
        classes,
        schema,
        str(getattr(y, "name", None) or "label"),
        np.arange(1, len(frame) + 1),
        None if groups is None else pd.factorize(np.asarray(groups), sort=True)[0],
        None if times is None else np.asarray(times, np.float64),
    )
