"""CSV and its relatives. Python's reader takes every file; Arrow's is a short cut for tidy ones."""

import csv
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from knntune.errors import UserError
from knntune.tables.cells import USUAL_BLANKS, CellError, folded
from knntune.tables.layout import Layout, Row
from knntune.tables.limits import check_room, check_size
from knntune.tables.numbers import are_plain
from knntune.tables.rows import may_have_clutter
from knntune.tables.text import TextFile, binary, blocks
from knntune.threads import threads_in_use

SEPARATORS = "\t;,|"  # first of equals wins: commas inside cells are the most common
SNIFFED_LINES = 100
# Below this size, typing saves under 50 ms, and every column is judged from all of its text.
LARGE_CELLS = 1_000_000
BLOCK_BYTES_PER_COLUMN = 2_000  # so that Arrow's blocks hold many rows of a wide table too


def find_separator(file: TextFile, known: Collection[str]) -> str:
    """The separator that cuts the most lines into the same number of cells."""
    lines = _first_lines(file)
    if lines and lines[0].count("\0") > len(lines[0]) / 4:
        raise UserError(
            "This is no table that knntune reads: save it as CSV or Parquet. If it is UTF-16 "
            "text, set table.encoding to utf-16-le."
        )
    if len(known) == 1 and lines and folded(lines[0].strip('"\n')) == folded(*known):
        return "\t"  # one column, whose cells may hold commas and spaces

    def fit(separator: str) -> tuple[int, int]:
        try:
            widths = Counter(len(row) for row in _reader(lines, separator) if len(row) > 1)
        except csv.Error:  # A long line that this separator leaves in one piece.
            return 0, 1
        width, count = widths.most_common(1)[0] if widths else (1, 0)
        return count, width

    best = max(SEPARATORS, key=lambda separator: fit(separator)[0])
    (count, width), (spaced, spaced_width) = fit(best), fit(" ")
    return " " if spaced > (count if spaced_width >= width else 2 * count) else best


def read_rows(file: TextFile, separator: str) -> Iterator[Row]:
    with file.lines() as stream:
        # An open quote swallows the empty line that is added here, and so gives itself away.
        reader = _reader(chain(stream, ["\n"]), separator)
        line, held = 1, None
        try:
            for row in reader:
                if held:
                    yield held
                held, line = (line, row), reader.line_num + 1
        except csv.Error:
            held = line, [""]
        if held and held[1]:
            raise CellError('A quote (") is never closed, or a cell is huge. Mend it.', held[0])


def read_tidy(
    file: TextFile, separator: str, layout: Layout, numbers: Collection[str]
) -> pd.DataFrame | None:
    """The whole table, if each line below the header is one full row of data.

    In a large table the columns in `numbers` come typed, which halves the time.
    """
    rows, block = 1 - layout.first_line, b""
    for block in blocks(file.path):
        rows += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
        check_size(rows, len(layout.names))
    rows += 1 - block.count(b"\n", len(block.rstrip(b"\r\n")))  # line ends after the last row
    check_room(rows, len(layout.names))
    # Arrow would keep the quotes of a cell that starts with a space.
    padded_quotes = any(f'{separator} "' in line for line in _first_lines(file))
    if separator == " " or padded_quotes or rows < 1:
        return None
    frame = None
    if numbers and rows * len(layout.names) > LARGE_CELLS:
        frame = _read_with_arrow(file, separator, layout, numbers)
    if frame is None:
        frame = _read_with_arrow(file, separator, layout, ())
    return None if frame is None or len(frame) != rows or may_have_clutter(frame, layout) else frame


def plain_columns(layout: Layout, separator: str) -> set[str]:
    """The columns that start with plain numbers, in a file with no sign of decimal commas."""
    cells = chain.from_iterable(layout.sample)
    if separator == ";" or any("," in cell and cell[-1].isdigit() for cell in cells):
        return set()
    columns = zip(layout.names, zip(*layout.sample, strict=False), strict=False)
    return {name for name, texts in columns if are_plain(set(texts))}


def _read_with_arrow(
    file: TextFile, separator: str, layout: Layout, numbers: Collection[str]
) -> pd.DataFrame | None:
    types = {name: pa.float64() if name in numbers else pa.large_utf8() for name in layout.names}
    try:
        with binary(file.path) as stream:
            table = arrow_csv.read_csv(
                stream,
                arrow_csv.ReadOptions(
                    use_threads=threads_in_use() > 1,
                    encoding=file.encoding,
                    column_names=layout.names,
                    skip_rows=layout.first_line - 1,
                    block_size=max(1 << 20, BLOCK_BYTES_PER_COLUMN * len(types)),
                ),
                arrow_csv.ParseOptions(delimiter=separator),
                arrow_csv.ConvertOptions(column_types=types, null_values=USUAL_BLANKS),
            )
    except (pa.ArrowInvalid, UnicodeError):
        return None
    return table.to_pandas(use_threads=threads_in_use() > 1).set_axis(
        pd.RangeIndex(len(table)) + layout.first_line
    )


def _first_lines(file: TextFile) -> list[str]:
    with file.lines() as stream:
        lines = (line for line in stream if line.strip() and not line.startswith("# "))
        return [_with_rest(line, lines) for line in islice(lines, SNIFFED_LINES)]


def _with_rest(line: str, lines: Iterator[str]) -> str:
    """NumPy prints a vector over many lines, whose spaces would pass for separators."""
    while '"[' in line and line.count('"') % 2 and len(line) < csv.field_size_limit():
        if not (more := next(lines, "")):
            break
        line = line.rstrip("\r\n") + more
    return line


def _reader(lines: Iterable[str], separator: str) -> Any:
    if separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)
