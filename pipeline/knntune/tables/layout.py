"""Finding the table in a grid of cells: where it starts, and what its columns are named."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from statistics import median
from typing import Any

from knntune.errors import UserError
from knntune.tables.cells import NO_VALUE, folded, text_of

HEAD_ROWS = 200  # the layout is judged from these
HEAD_CELLS = 50_000  # or from fewer rows, if they are wide
LAST_HEADER_ROW = 30
MOST_EXTRA_HEADERS = 3
_TELLING_ROWS = 20  # Fewer do not show what a column of categories can hold.

_VALUE = re.compile(r"[-+\u2212(]?[$€£]? ?[.,]?\d[\d.,:/' TZeE+-]*[)%€]?")  # a number or a date

_BOUND = re.compile(r"[<>≤≥~]")  # as in <0.5, which is a value

Row = tuple[int, list[Any]]  # a line's number, and its cells


@dataclass(frozen=True)
class Layout:
    names: list[str]
    header: list[str]  # as written; empty if there is none
    first_line: int  # of the data
    sample: list[list[str]]  # the first rows of data
    needed: int  # cells that a row must have: columns past these have no name
    notes: tuple[str, ...]


def find_layout(grid: Iterable[Row], known: Collection[str], header_line: int | None) -> Layout:
    """`known` are names that the header should have; `header_line` is the user's word on it."""
    head = _read_head(row for row in grid if row[0] >= (header_line or 0))
    if not head and header_line:
        raise UserError(f"There is no header on line {header_line}: correct table.header.")
    if not head:
        raise UserError("The file is empty: give a table with a header and rows.")
    rows = [row for _, row in head]
    start, has_header = _find_start(rows, known) if header_line is None else (0, header_line > 0)
    notes = [f"{start} line(s) above the table were skipped."] if start else []
    line = head[start][0]
    if not has_header:
        width = max(len(trimmed(row)) for row in rows[start:])
        notes.append("There is no header, so the columns are named x0, x1 and so on.")
        names = [f"x{at}" for at in range(width)]
        return Layout(names, [], line, rows[start:], width, tuple(notes))
    header, body = rows[start], rows[start + 1 :]
    if _lacks_first_name(header, body):
        header = ["", *header]
    if extra := _count_extra_headers(body, header_line is None):
        line, body = head[start + extra][0], body[extra:]
        notes.append(
            f"{extra} line(s) below the header seem to describe the columns, and were skipped. To "
            "read them as data, give the header's line in table.header."
        )
    return Layout(_unique_names(header), header, line + 1, body, len(trimmed(header)), tuple(notes))


def _read_head(rows: Iterable[Row]) -> list[Row]:
    """The first rows that hold anything, as text."""
    head: list[Row] = []
    cells = 0
    for line, row in rows:
        texts = [text_of(cell) for cell in row]
        if any(texts):
            head.append((line, texts))
            cells += len(texts)
        if len(head) >= HEAD_ROWS or (cells > HEAD_CELLS and len(head) > LAST_HEADER_ROW):
            break
    return head


def _find_start(rows: list[list[str]], known: Collection[str]) -> tuple[int, bool]:
    """The position of the table's first row, and whether that row is a header."""
    top = rows[:LAST_HEADER_ROW]
    wanted = set(map(folded, known))
    matches = [len(wanted.intersection(map(folded, row))) for row in top] if wanted else [0]
    body = rows[len(rows) // 2 :]
    full = median(map(filled, body[-LAST_HEADER_ROW:]))
    if max(matches):
        named = max(range(len(top)), key=lambda at: (matches[at], filled(top[at]) > full / 2))
        if filled(top[named]) > full / 2:
            return named, True
    valued = _value_columns(body)
    words = [sum(is_word(row[at]) for at in valued if at < len(row)) for row in top]
    best = max(range(len(top)), key=lambda at: (words[at], len(set(top[at]) - {""})))
    if words[best] and filled(top[best]) > max([full / 2, *map(filled, top[:best])]):
        return best, True
    start = next(at for at, row in enumerate(rows) if filled(row) > full / 2)
    if wanted and all(re.fullmatch(r"x\d+", name) for name in wanted):
        return start, False  # the names given to columns that have none
    return start, _is_header(rows[start], rows[start + 1 :], valued)


def _lacks_first_name(header: list[str], body: list[list[str]]) -> bool:
    """R's write.table gives its row names no cell in the header, and people do so with labels."""
    if not all(len(row) == len(header) + 1 > 2 for row in body) or not any(r[-1] for r in body):
        return False
    valued = _value_columns(body)
    return len({row[0] for row in body}) == len(body) or (0 not in valued and len(header) in valued)


def _count_extra_headers(body: list[list[str]], guess: bool) -> int:
    """Lines of units, types or a survey's questions: they hold what their columns never do."""
    no_units = bool(body) and set(body[0]) == {"", "-"}  # Dashes among blanks say so.
    if no_units or not guess:
        return int(no_units)
    below = body[MOST_EXTRA_HEADERS:]
    valued, columns = _value_columns(below), list(zip_longest(*below, fillvalue=""))
    for count, row in enumerate(body[:MOST_EXTRA_HEADERS]):
        alien = native = 0
        for at, (cell, cells) in enumerate(zip(row, columns, strict=False)):
            if at in valued:
                alien += is_word(cell) and not _BOUND.match(cell)
                native += bool(_VALUE.fullmatch(cell))
            elif cell and len(set(cells)) <= len(cells) / 4 and len(cells) >= _TELLING_ROWS:
                alien, native = alien + (len(cell) > max(map(len, cells))), native + (cell in cells)
        if alien < (1 if count and not native else 2 + 2 * native):
            return count
    return min(len(body), MOST_EXTRA_HEADERS)


def _is_header(row: list[str], body: list[list[str]], valued: Collection[int]) -> bool:
    """A row is data if it looks like the rows below it."""
    if any(is_word(row[at]) for at in valued if at < len(row)):
        return True
    numbers = [cell for cell in row if _VALUE.fullmatch(cell)]
    if len(numbers) > 2 and numbers == [str(at) for at in range(len(numbers))]:
        return True  # pandas' default names
    recurs = []  # for each column of categories, whether the cell is one of them
    for at, cell in enumerate(row):
        below = [other[at] for other in body if at < len(other)]
        if at not in valued and cell and 0 < len(set(below)) <= len(below) / 4:
            recurs.append(cell in below)
    return sum(recurs) <= len(recurs) / 2 if recurs else not numbers


def _value_columns(rows: list[list[str]]) -> set[int]:
    """The columns that hold mostly numbers or dates."""
    balance: Counter[int] = Counter()
    for row in rows[-LAST_HEADER_ROW:]:
        for at, cell in enumerate(row):
            # Up to a quarter may be words, such as the header of a short table.
            balance[at] += 1 if _VALUE.fullmatch(cell) else -3 * is_word(cell)
    return set(+balance)


def is_word(text: str) -> bool:
    return text.casefold() not in NO_VALUE and not _VALUE.fullmatch(text)


def filled(row: Sequence[Any]) -> int:
    return sum(bool(text_of(cell)) for cell in row)


def trimmed(row: list[Any]) -> list[Any]:
    end = len(row)
    while end and not text_of(row[end - 1]):
        end -= 1
    return row[:end]


def _unique_names(header: list[str]) -> list[str]:
    """Named as pandas would, so that a frame that it read from this file fits the model."""
    names: dict[str, None] = {}
    repeats: Counter[str] = Counter()
    for at, text in enumerate(header):
        name = text or f"Unnamed: {at}"
        while name in names:
            repeats[text] += 1
            name = f"{text}.{repeats[text]}"
        names[name] = None
    return list(names)
