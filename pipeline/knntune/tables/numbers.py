"""Numbers as people write them: 1,234.5 and 1.234,5, (12) for -12, and 5 cm."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from knntune.tables.cells import USUAL_BLANKS, cast

DECIMAL_MARKS = ".,"
# 1,234 and 1.234 are each a thousand times larger under one decimal mark than under the other.
AMBIGUOUS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")

_ASCII = str.maketrans("\u2212\u2013\uff0d\uff0e\uff0c\u2019", "---.,'")
_GRAMMARS = {
    decimal: re.compile(
        rf"([-+]?) ?(\d*|[1-9]\d{{0,2}}(?:[{group} ']\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}})"
        rf"(?:[{decimal}](\d*))?([eE][-+]?\d+)?"
    )
    for decimal, group in (".,", ",.")
}
_PLAIN = re.compile(r"-?(0|[1-9]\d*)(\.\d*)?([eE][-+]?\d+)?")
_CURRENCY_FIRST = re.compile(r"[-(]?([A-Z]{0,2}[$€£¥₹]) ?-?\d")
_UNIT_LAST = re.compile(r"[-+(]?[\d.,' ]*\d ?((?:[%$€£¥₹°]|[^\W\d])[^\s)]{0,7})\)?")


def parse_number(text: str, decimal: str, unit: str = "") -> float:
    """Raises ValueError if the text is no number under this decimal mark."""
    text = text.replace(unit, "", 1).strip() if unit else text
    if not text.isascii():
        text = text.translate(_ASCII)
    if text.endswith("-") or (text.startswith("(") and text.endswith(")")):
        text = "-" + text.removeprefix("(")[:-1].strip()
    match = _GRAMMARS[decimal].fullmatch(text)
    if match is None:
        raise ValueError(text)
    sign, whole, fraction, exponent = match.groups("")
    digits = whole if whole.isdigit() else re.sub(r"\D", "", whole)
    return float(f"{sign}{digits}.{fraction}{exponent}")


def unit_of(texts: Sequence[str]) -> str:
    """The currency, percent sign or unit that most of the texts carry, or the empty string."""
    matches = [_CURRENCY_FIRST.match(text) or _UNIT_LAST.fullmatch(text) for text in texts]
    units = [match[1] for match in matches if match]
    return units[0] if len(set(units)) == 1 and len(units) > len(texts) / 2 else ""


def are_plain(texts: Iterable[str]) -> bool:
    """Whether the texts are numbers that lose nothing when typed: none could be a postcode."""
    filled = [text for text in texts if text not in USUAL_BLANKS]
    if not filled or not all(map(_PLAIN.fullmatch, filled)):
        return False
    return any("." in text for text in filled) or max(map(len, filled)) <= 3


def is_whole(values: NDArray[np.float64]) -> bool:
    """Whether no value has a fraction. NaN has none."""
    return not (np.abs(values - np.rint(values)) > 0).any()


def plain_numbers(cells: pd.Series, decimal: str) -> NDArray[np.float64] | None:
    """The whole column at once, if it needs no look at single cells."""
    if cells.dtype.kind not in "biuf":
        if decimal == "," and isinstance(cells.dtype, pd.StringDtype):
            # A point would group thousands here, so it must fail the cast.
            cells = cells.str.replace(".", "_").str.replace(",", ".")
        cells = cast(cells, "float64[pyarrow]")
        if cells is None:
            return None
    values = cells.astype(np.float64).to_numpy()
    return None if np.isinf(values).any() else values
