"""Tables that we hand back, which people open in spreadsheets."""

import re
from pathlib import Path
from typing import IO

import pandas as pd

# A spreadsheet runs a cell that starts like this. Bare signs and plain numbers compute nothing,
# and are common labels, so they are left alone.
_FORMULA = re.compile(r"\s*[=@+-]")
_HARMLESS = re.compile(r"\s*([+-]+|[+-](\d+\.?\d*|\.\d+)([eE][+-]?\d+)?%?)\s*")


def write_csv(frame: pd.DataFrame, target: Path | IO, header: bool = True) -> None:
    """Write CSV in which an apostrophe guards any text that would run as a formula."""
    frame = frame.copy(deep=False)
    for name in frame.select_dtypes(["object", "string", "category"]):
        frame[name] = frame[name].map({cell: _guarded(cell) for cell in frame[name].unique()})
    frame.rename(columns=_guarded).to_csv(target, index=False, header=header)


def _guarded(cell: object) -> object:
    runs = isinstance(cell, str) and _FORMULA.match(cell) and not _HARMLESS.fullmatch(cell)
    return f"'{cell}" if runs else cell
