"""Tables that we hand back, which people open in spreadsheets."""

import re
from pathlib import Path
from typing import IO

import pandas as pd
import pyarrow.csv

# A spreadsheet runs a cell that starts like this. Bare signs and plain numbers compute nothing,
# and are common labels, so they are left alone.
_FORMULA = re.compile(r"\s*[=@+-]")
_HARMLESS = re.compile(r"\s*([+-]+|[+-](\d+\.?\d*|\.\d+)([eE][+-]?\d+)?%?)\s*")
_NEEDS_QUOTES = re.compile(r'[",\r\n]')


def write_csv(frame: pd.DataFrame, target: Path | IO[bytes], header: bool = True) -> None:
    """Write CSV in which an apostrophe guards any text that would run as a formula."""
    frame = frame.rename(columns=_guarded)
    texts = list(frame.columns)
    for name in frame.select_dtypes(exclude="number"):
        spellings = {cell: _guarded(cell) for cell in frame[name].dropna().unique()}
        frame[name] = frame[name].astype(object).map(spellings).astype(str)
        texts += spellings.values()
    # Arrow writes numbers eight times as fast as pandas, but quotes all text or none.
    quoting = "needed" if any(map(_NEEDS_QUOTES.search, texts)) else "none"
    options = pyarrow.csv.WriteOptions(
        include_header=header, quoting_style=quoting, quoting_header=quoting
    )
    pyarrow.csv.write_csv(pyarrow.Table.from_pandas(frame, preserve_index=False), target, options)


def _guarded(cell: object) -> str:
    text = str(cell)
    return f"'{text}" if _FORMULA.match(text) and not _HARMLESS.fullmatch(text) else text
