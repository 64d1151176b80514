"""What was decided about each column at fit, and the encoding of raw rows that follows from it.

`Column.encode_cell` defines the encoding. Whole columns take short cuts to the same numbers.
"""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from decimal import Decimal
from functools import cached_property, lru_cache
from itertools import repeat
from numbers import Real
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from knntune.errors import UserError
from knntune.tables.categories import TRUTHS, Categories
from knntune.tables.cells import NESTED, NO_VALUE, CellError, distinct, find_names, quoted, text_of
from knntune.tables.dates import (
    DATE_ORDERS,
    FIRST_SHORT_YEAR,
    from_milliseconds,
    parse_date,
    plain_dates,
)
from knntune.tables.durations import DAYS, DURATION, look_like_seconds, parse_duration
from knntune.tables.encoded import Inputs, hash_cells, join
from knntune.tables.frames import to_pandas
from knntune.tables.ngrams import count_ngrams, tidy_texts
from knntune.tables.numbers import parse_number, plain_numbers
from knntune.tables.vectors import read_vectors
from knntune.threads import map_over

Kind = Literal["numeric", "categorical", "datetime", "text", "vector", "dropped"]

# Up to this many rows, a loop over the cells costs less than pandas' overhead for each column.
FEW_ROWS = 32
BLOCK_ROWS = 8_192
_TEXT_WIDTH = 500  # The numbers that a text is usually worth, for the size of a batch.


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    note: str = ""
    categories: tuple[str, ...] = ()
    decimal: str = "."
    unit: str = ""
    date_order: str | None = None
    blanks: tuple[str, ...] = ()  # texts that count as blank here, beside the usual ones
    abbreviated: bool = False  # whether 1.2K is 1,200
    needs_unit: bool = False  # whether a bare number could be in the unit K or not, and is refused
    typical: float = 0.0  # the median of a column of durations, in seconds
    first_year: int = FIRST_SHORT_YEAR  # of the hundred that two digits can name
    length: int = 0  # of a vector
    # More of the note, which quotes cells. It is for the terminal, and neither logged nor saved.
    quotes: str = field(default="", compare=False)

    @property
    def is_wide(self) -> bool:
        return self.kind in ("text", "vector")

    def encode_wide(self, cells: pd.Series) -> tuple[NDArray[np.float64], Any]:
        """The cells' hashes, and their block."""
        if self.kind == "text":
            texts = tidy_texts(cells)
            return hash_cells(text.encode(errors="replace") for text in texts), count_ngrams(texts)
        vectors, blank = read_vectors(cells, self.length)
        hashes = hash_cells((vector + 0).tobytes() for vector in vectors)
        return np.where(blank, np.nan, hashes), vectors

    @property
    def blank_is_category(self) -> bool:
        """Whether blanks have a code, which is then 0."""
        return self.categories[:1] == ("",)

    def encode_cell(self, cell: Any, row: Any = None) -> float:
        """A number, seconds or a category's code; NaN for a blank or an unseen category."""
        if isinstance(cell, NESTED):
            raise CellError(f"Column {self.name!r} has a nested value: give one per cell.", row)
        if self.kind == "categorical":
            code = self._categories.code(text_of(cell))
            return math.nan if code is None else code
        try:
            value = self._parse(cell)
            if not math.isinf(value):
                return value
        except (ValueError, OverflowError):
            pass
        text = text_of(cell)
        if text.casefold() in NO_VALUE or text in self._blanks:
            return math.nan
        raise CellError(
            f"Column {self.name!r} has {quoted(cell)}, which is not {self._expected}. "
            "Correct it or leave it blank.",
            row,
        )

    def encode(self, cells: pd.Series) -> NDArray[np.float64]:
        values = None
        if self.kind == "numeric" and self.unit not in (DURATION, DAYS) and not self.needs_unit:
            values = plain_numbers(cells.infer_objects(), self.decimal)
        elif self.kind == "datetime":
            values = plain_dates(cells.infer_objects())
        if values is not None:
            return values
        codes, uniques = distinct(cells)
        try:
            return np.fromiter(map(self.encode_cell, uniques, range(len(uniques))), float)[codes]
        except CellError as error:
            error.row = cells.index[np.argmax(codes == error.row)]
            raise

    def _parse(self, cell: Any) -> float:
        if (duration := parse_duration(cell, self.unit)) is not None:
            return duration
        if self.needs_unit and not (text_of(cell).endswith(self.unit) or text_of(cell) == "0"):
            raise ValueError(cell)
        if isinstance(cell, float | int | Real | Decimal):
            return from_milliseconds(float(cell)) if self.kind == "datetime" else float(cell)
        text = text_of(cell)
        if self.kind == "datetime":
            return parse_date(text, self.date_order, self.first_year)
        text = TRUTHS.get(text.lower(), text)
        return parse_number(text, self.decimal, self.unit, self.abbreviated)

    @property
    def _expected(self) -> str:
        if self.needs_unit:
            return f"a number with the column's {self.unit}, such as 12{self.unit}"
        if self.unit == DURATION:
            return "a duration like 2 days 01:30:00"
        if self.kind == "numeric":
            return f"a finite number, such as 1234{self.decimal}5"
        order = f" or one with the {DATE_ORDERS[self.date_order]}" if self.date_order else ""
        return f"a date like 2024-01-31{order}"

    @cached_property
    def _categories(self) -> Categories:
        return Categories(self.categories)

    @cached_property
    def _blanks(self) -> frozenset[str]:
        return frozenset(self.blanks)


@dataclass(frozen=True)
class Schema:
    """Every column but the label, in the table's order."""

    columns: tuple[Column, ...]
    named: bool = True  # false if the table had no header, and the names x0, x1... are ours

    @cached_property
    def used(self) -> list[Column]:
        return [column for column in self.columns if column.kind != "dropped"]

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.used]

    @property
    def n_categories(self) -> NDArray[np.int64]:
        return np.array([len(column.categories) for column in self.used], np.int64)

    @cached_property
    def wide(self) -> dict[int, Column]:
        """The vectors and texts, by their places among the used columns."""
        return {at: column for at, column in enumerate(self.used) if column.is_wide}

    @property
    def wide_cells(self) -> int:
        """About how many more numbers a row holds than it has columns."""
        return sum(column.length or _TEXT_WIDTH for column in self.wide.values())

    def encode(self, rows: pd.DataFrame | ArrayLike) -> Inputs:
        """One row of numbers for each raw row, and one number for each used column.

        A frame's columns are found by name. An array has all of `columns`, in their order.
        """
        if isinstance(rows := to_pandas(rows), pd.DataFrame):
            positions = self.positions(rows.columns)
        else:
            rows = as_frame(rows)
            positions = self._in_order(rows.shape[1])
        for column, at in zip(self.used, positions, strict=True):
            if column.typical and look_like_seconds(rows.iloc[:, at], column.typical):
                raise UserError(
                    f"Column {column.name!r} holds durations, for which a number is milliseconds, "
                    "but these look like seconds. Give durations, or text like 2 days 01:30:00."
                )
        if len(rows) > FEW_ROWS or self.wide:
            cells = [rows.iloc[:, at] for at in positions]
            wide = {at: column.encode_wide(cells[at]) for at, column in self.wide.items()}
            columns = [
                wide[at][0] if at in wide else c.encode(cells[at]) for at, c in enumerate(self.used)
            ]
            return join(
                side_by_side(columns), {self.used[at].name: each[1] for at, each in wide.items()}
            )
        values = np.empty((len(rows), len(positions)))
        table = rows.to_numpy(object)[:, positions].tolist()
        for number, (row, cells) in enumerate(zip(rows.index, table, strict=True)):
            values[number] = list(map(Column.encode_cell, self.used, cells, repeat(row)))
        return values

    def find_blanks(self, values: NDArray[np.float64]) -> NDArray[np.bool_]:
        """Which of the encoded cells were blank."""
        return np.isnan(values) | (values == 0) & [c.blank_is_category for c in self.used]

    def positions(self, header: pd.Index) -> list[int]:
        """Where each used column stands in a frame with this header."""
        names = tuple(map(str, header.tolist()))
        nameless = not self.named or header.dtype.kind == "i"
        if nameless and set(names).isdisjoint(self.names):
            return self._in_order(len(names))
        return _locate(tuple(self.names), names)

    def _in_order(self, width: int) -> list[int]:
        if width != len(self.columns):
            raise UserError(
                f"The rows have {width} columns, and the model was fitted on {len(self.columns)}. "
                f"Give the same columns, or name them: {self.names[0]!r} and so on."
            )
        return [at for at, column in enumerate(self.columns) if column.kind != "dropped"]

    def example(self) -> pd.DataFrame:
        """One made-up raw row of the used columns."""
        made_up = {"numeric": 0.0, "datetime": "2024-01-31", "categorical": "text", "text": "text"}
        return pd.DataFrame([{c.name: made_up.get(c.kind, [0.0] * c.length) for c in self.used}])

    def to_dict(self) -> dict[str, Any]:
        columns = [asdict(column) | {"quotes": ""} for column in self.columns]
        return {"columns": columns, "named": self.named}

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> "Schema":
        columns = (
            Column(**fields | {key: tuple(fields[key]) for key in ("categories", "blanks")})
            for fields in saved["columns"]
        )
        return cls(tuple(columns), saved["named"])


@lru_cache(maxsize=16)  # a server sees the same header again and again
def _locate(wanted: tuple[str, ...], names: tuple[str, ...]) -> list[int]:
    """The position of each wanted name."""
    found = find_names(wanted, names)
    for name, positions in zip(wanted, found, strict=True):
        if len(positions) > 1:
            raise UserError(f"Column {name!r} appears more than once: rename or remove the others.")
    missing = [repr(name) for name, positions in zip(wanted, found, strict=True) if not positions]
    if missing:
        more = f" and {len(missing) - 5} more" if len(missing) > 5 else ""
        raise UserError(
            f"Missing column {', '.join(missing[:5])}{more}, which the model expects. "
            "Add it, with blanks if its values are not known."
        )
    return [positions[0] for positions in found]


def as_frame(rows: ArrayLike) -> pd.DataFrame:
    """An array or nested lists as a frame with numbered columns; each cell keeps its type."""
    array = np.asarray(rows)
    if array.dtype.kind == "c":
        raise UserError("Complex data not supported: give real and imaginary parts as columns.")
    if array.dtype.kind not in "biufM":
        array = np.asarray(rows, object)
    if array.ndim != 2:
        raise UserError(
            f"Expected a dense 2D table, not shape {array.shape}. Reshape your data to a frame."
        )
    return pd.DataFrame(array, copy=False)


def side_by_side(columns: Sequence[NDArray[np.float64]]) -> NDArray[np.float64]:
    """The columns as one C-ordered matrix, filled in blocks of rows that stay in cache."""
    values = np.empty((len(columns[0]), len(columns)))

    def fill(start: int) -> None:
        block = slice(start, start + BLOCK_ROWS)
        values[block] = np.array([column[block] for column in columns]).T

    map_over(len(values), fill, range(0, len(values), BLOCK_ROWS))
    return values
