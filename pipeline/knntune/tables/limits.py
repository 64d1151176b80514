"""The largest table that is tuned on. Prediction streams, and has no limit on rows."""

from knntune.errors import UserError

MAX_ROWS = 10_000_000
MAX_COLUMNS = 100_000
MAX_CELLS = 500_000_000  # 4 GB as float64, and a study holds a few copies
MAX_CLASSES = 1_000


def check_size(rows: int, columns: int) -> None:
    for size, limit, what in (
        (rows, MAX_ROWS, "rows"),
        (columns, MAX_COLUMNS, "columns"),
        (rows * columns, MAX_CELLS, "cells"),
    ):
        if size > limit:
            raise UserError(f"The table has more than {limit:,} {what}: tune on a part of it.")
