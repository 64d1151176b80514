"""The rows below the header, without those that are no data: empty rows, headings and totals."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, TypeVar

import pandas as pd

from knntune.tables.cells import CellError, find_names, text_of
from knntune.tables.layout import Layout, Row, filled, is_word, trimmed

Item = TypeVar("Item")

_TOTAL = re.compile(r"((grand|sub) ?)?totals?:?|summe|gesamt")
_EMPTY = "empty cells"
_COMMENT = ("#", "```", "\x1a")


def frames(
    rows: Iterable[Row], layout: Layout, size: int, sieve: "Sieve", dtype: Any
) -> Iterator[pd.DataFrame]:
    """The rows that pass the sieve, `size` at a time, indexed by line."""
    for batch in batches(sieve.sift(rows, layout), size):
        lines = [line for line, _ in batch]
        yield pd.DataFrame([row for _, row in batch], lines, layout.names, dtype)


def batches(items: Iterator[Item], size: int | None) -> Iterator[list[Item]]:
    """The items, `size` at a time. No items give one empty batch, whose frame has the names."""
    yield list(islice(items, size))
    while batch := list(islice(items, size)):
        yield batch


def may_have_clutter(frame: pd.DataFrame, layout: Layout) -> bool:
    """Whether a table that was read whole may have rows that `frames` would skip."""
    marks, suspects = ["", " ", *layout.header], frame
    for name in frame.columns:
        cells = suspects[name]
        suspects = suspects[cells.isna() if cells.dtype.kind == "f" else cells.isin(marks)]
        if suspects.empty:
            break
    return not suspects.empty or _says_total([frame.iloc[-1, 0]])


@dataclass
class Sieve:
    """Tells data from clutter. What it skips is added to `notes`.

    With `in_line`, nothing between the header and the last row of data is skipped: clutter comes
    as a row of blanks, and its line is added to `clutter`.
    """

    notes: list[str]
    in_line: bool = False
    categories: Mapping[str, Collection[str]] = field(default_factory=dict)  # Those known.
    clutter: set[int] = field(default_factory=set)

    def sift(self, rows: Iterable[Row], layout: Layout) -> Iterator[Row]:
        width, skipped = len(layout.names), defaultdict(list)
        waiting: list[tuple[int, str]] = []
        for line, row, kind in self._classify(rows, layout):
            if kind:
                waiting.append((line, kind))
                continue
            for earlier, what in waiting:
                if what != _EMPTY or not self.in_line:
                    skipped[what, self.in_line].append(earlier)
                    self.clutter.add(earlier)
                if self.in_line:
                    yield earlier, [""] * width
            waiting.clear()
            yield line, row
        for line, kind in waiting:
            skipped[kind, False].append(line)
        for (kind, kept), lines in skipped.items():
            fate = "got an empty answer" if kept else "were skipped"
            self.notes.append(f"{len(lines):,} row(s) of {kind} {fate}, from line {lines[0]}.")

    def _classify(
        self, rows: Iterable[Row], layout: Layout
    ) -> Iterator[tuple[int, list[Any], str]]:
        """Each row, and what kind of clutter it is, if any.

        A row of data is held back until the next shows that it is no heading and no total.
        """
        width, header = len(layout.names), layout.header
        known = find_names(self.categories, layout.names[:1])
        first_categories = (
            each for each, at in zip(self.categories.values(), known, strict=True) if at
        )
        total_is_a_value = any(_says_total([text]) for text in next(first_categories, ()))
        held: list[tuple[int, list[Any], str]] = []
        for line, row in rows:
            first = text_of(row[0]) if row else ""
            # An empty line is a row only where a blank looks no different.
            if line < layout.first_line or (len(row) < 2 <= width and not first):
                continue
            if not first and not filled(row) and (width > 1 or not row):
                held.append((line, row, _EMPTY))
            elif width > 1 and header[:1] == [first] and list(map(text_of, row)) == header:
                if held and not held[0][2] and filled(held[0][1]) == 1 and width > 2:
                    held[0] = (*held[0][:2], "headings")
                held.append((line, row, "repeated headers"))
            elif len(row) == 1 < width and (
                first.startswith(_COMMENT) or (" " in first and width > 2)
            ):
                held.append((line, row, "remarks"))
            else:
                total_is_a_value |= bool(held and not held[0][2] and _says_total(held[0][1]))
                yield from held
                held = [(line, row if len(row) == width else _fitted(line, row, layout), "")]
        if held and not held[0][2] and not total_is_a_value and self._is_total(held[0], layout):
            held[0] = (*held[0][:2], "totals")
        yield from held

    def _is_total(self, last: tuple[int, list[Any], str], layout: Layout) -> bool:
        """Words cannot be summed, so a row with any is data. One too many answers harms nobody."""
        line, row, _ = last
        if line == layout.first_line or not _says_total(row):
            return False
        words = [cell for cell in row[1:] if is_word(text_of(cell)) and not _says_total([cell])]
        return not words and not (self.in_line and filled(row) == len(row))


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
