"""The rows below the header, without those that are no data: empty rows, headings and totals."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, TypeVar

import pandas as pd

from knntune.tables.cells import CellError, text_of
from knntune.tables.layout import Layout, Row, filled, trimmed

Item = TypeVar("Item")

_TOTAL = re.compile(r"((grand|sub) ?)?totals?:?|summe|gesamt")
_COMMENT = ("#", "```", "\x1a")


def frames(
    rows: Iterable[Row], layout: Layout, size: int, notes: list[str], dtype: Any
) -> Iterator[pd.DataFrame]:
    """The data rows, `size` at a time, indexed by line. What is skipped is added to `notes`."""
    for batch in batches(_data_rows(rows, layout, notes), size):
        lines = [line for line, _ in batch]
        yield pd.DataFrame([row for _, row in batch], lines, layout.names, dtype)


def batches(items: Iterator[Item], size: int | None) -> Iterator[list[Item]]:
    """The items, `size` at a time. No items give one empty batch, whose frame has the names."""
    yield list(islice(items, size))
    while batch := list(islice(items, size)):
        yield batch


def may_have_clutter(frame: pd.DataFrame, layout: Layout) -> bool:
    """Whether a table that was read whole may have rows that `frames` would skip."""
    marks, suspects = ["", " ", "-", *layout.header], frame
    for name in frame.columns:
        cells = suspects[name]
        suspects = suspects[cells.isna() if cells.dtype.kind == "f" else cells.isin(marks)]
        if suspects.empty:
            break
    return not suspects.empty or _says_total([frame.iloc[-1, 0]])


def _data_rows(rows: Iterable[Row], layout: Layout, notes: list[str]) -> Iterator[Row]:
    """Each row is held back until the next shows that it is no heading and no total."""
    width, header = len(layout.names), layout.header
    held: Row | None = None
    total_is_a_value, empty, first_empty = False, 0, 0
    for line, row in rows:
        if line < layout.first_line or not row:
            continue
        first = text_of(row[0])
        if first in ("", "-") and width > 1:
            marks = set(map(text_of, row))
            # Right below the header, dashes among blanks say that the columns have no units.
            if marks == {""} or (marks == {"", "-"} and line == layout.first_line):
                empty, first_empty = empty + 1, first_empty or line
                continue
        if width > 1 and header[:1] == [first] and list(map(text_of, row)) == header:
            if held and filled(held[1]) == 1 and width > 2:
                notes.append(f"Line {held[0]} is a heading, and was skipped.")
                held = None
            notes.append(f"Line {line} repeats the header, and was skipped.")
            continue
        if len(row) == 1 < width and (first.startswith(_COMMENT) or (" " in first and width > 2)):
            notes.append(f"Line {line} is a remark, and was skipped.")
            continue
        if len(row) != width:
            row = _fitted(line, row, layout)
        if held:
            total_is_a_value = total_is_a_value or _says_total(held[1])
            yield held
        held = line, row
    if empty:
        notes.append(f"{empty:,} row(s) of empty cells were skipped, from line {first_empty}.")
    if held and _says_total(held[1]) and not total_is_a_value and held[0] > layout.first_line:
        notes.append(f"Line {held[0]} holds totals, and was skipped.")
    elif held:
        yield held


def _says_total(row: list[Any]) -> bool:
    return isinstance(row[0], str) and bool(_TOTAL.fullmatch(row[0].strip().lower()))


def _fitted(line: int, row: list[Any], layout: Layout) -> list[Any]:
    width = len(layout.names)
    if len(row) < layout.needed or len(trimmed(row)) > width:
        raise CellError(
            f"This row has {len(row)} cell(s), and the table has {width} columns. Mend the row, "
            "or set table.separator or table.header if the table was misread.",
            line,
        )
    return (row + [""] * width)[:width]
