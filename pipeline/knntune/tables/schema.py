"""What was decided about each column at fit, and the encoding of raw rows that follows from it."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from knntune.errors import UserError

Kind = Literal["numeric", "categorical", "datetime", "dropped"]


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    note: str = ""
    categories: tuple[str, ...] = ()

    def encode(self, cells: pd.Series) -> NDArray[np.float64]:
        if self.kind == "categorical":
            codes = pd.Index(self.categories).get_indexer(cells.astype(str).fillna(""))
            return np.where(codes < 0, np.nan, codes)
        try:
            return cells.to_numpy(np.float64, na_value=np.nan)
        except ValueError:
            raise UserError(f"Column {self.name!r} must hold numbers or blanks.") from None


@dataclass(frozen=True)
class Schema:
    columns: tuple[Column, ...]

    @cached_property
    def used(self) -> list[Column]:
        return [column for column in self.columns if column.kind != "dropped"]

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.used]

    @property
    def n_categories(self) -> NDArray[np.int64]:
        return np.array([len(column.categories) for column in self.used], np.int64)

    def encode(self, rows: pd.DataFrame | ArrayLike) -> NDArray[np.float64]:
        if not isinstance(rows, pd.DataFrame):
            rows = pd.DataFrame(rows, columns=[column.name for column in self.columns])
        rows = rows.rename(columns=str)
        values = np.empty((len(rows), len(self.used)))
        for position, column in enumerate(self.used):
            if column.name not in rows:
                raise UserError(f"Column {column.name!r} is missing: the model needs it.")
            values[:, position] = column.encode(rows[column.name])
        return values

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> "Schema":
        return cls(
            tuple(Column(**c | {"categories": tuple(c["categories"])}) for c in saved["columns"])
        )
