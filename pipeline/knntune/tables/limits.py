"""The largest table that is tuned on. Prediction streams, and has no limit on rows."""

from knntune.errors import UserError
from knntune.memory import require_memory

MAX_ROWS = 10_000_000
MAX_COLUMNS = 100_000
MAX_CELLS = 500_000_000  # 4 GB as float64, and a study holds a few copies
MAX_CLASSES = 1_000
MAX_VECTOR = 4_096  # numbers
MAX_CHARACTERS = 5_000  # of a text; the rest is not read
BYTES_TO_READ_A_CELL = 24  # as it is parsed, in a frame, and encoded


def check_size(rows: int, columns: int) -> None:
    for size, limit, what in (
        (rows, MAX_ROWS, "rows"),
        (columns, MAX_COLUMNS, "columns"),
        (rows * columns, MAX_CELLS, "cells"),
    ):
        if size > limit:
            raise UserError(f"The table has more than {limit:,} {what}: tune on a part of it.")


def check_room(rows: int, columns: int) -> None:
    """Before a whole table is read, if its size is known."""
    check_size(rows, columns)
    work = f"Reading {rows:,} rows of {columns:,} columns"
    require_memory(BYTES_TO_READ_A_CELL * rows * columns, work, "Tune on a part of the table.")
