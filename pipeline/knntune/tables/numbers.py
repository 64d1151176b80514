"""Numbers as people write them: 1,234.5 and 1.234,5, (12) for -12, 5 cm and 1.2K."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from knntune.tables.cells import USUAL_BLANKS, cast

# With no more distinct numbers than this, a few words among them make a scale: 1, 2, 3, "more".
FEW_VALUES = 10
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
MULTIPLIERS = {"k": "e3", "K": "e3", "M": "e6", "B": "e9", "bn": "e9"}
_ABBREVIATED = re.compile(rf"(.*\d)({'|'.join(MULTIPLIERS)})")
_PLAIN = re.compile(r"-?(0|[1-9]\d*)(\.\d*)?([eE][-+]?\d+)?")
_CURRENCY_FIRST = re.compile(r"[-(]?([A-Z]{0,2}[$€£¥₹]) ?-?\d")
_UNIT_LAST = re.compile(r"[-+(]?[\d.,' ]*\d ?((?:[%$€£¥₹°]|[^\W\d])[^\s)]{0,7})\)?")


def parse_number(text: str, decimal: str, unit: str = "", abbreviated: bool = False) -> float:
    """Raises ValueError if the text is no number under this decimal mark.

    In an `abbreviated` column, 1.2K is 1,200.
    """
    text, power = text.replace(unit, "", 1).strip() if unit else text, ""
    if abbreviated and (short := _ABBREVIATED.fullmatch(text)):
        text, power = short[1], MULTIPLIERS[short[2]]
    if not text.isascii():
        text = text.translate(_ASCII)
    if text.endswith("-") or (text.startswith("(") and text.endswith(")")):
        text = "-" + text.removeprefix("(")[:-1].strip()
    match = _GRAMMARS[decimal].fullmatch(text)
    if match is None:
        raise ValueError(text)
    sign, whole, fraction, exponent = match.groups("")
    digits = whole if whole.isdigit() else re.sub(r"\D", "", whole)
    return float(f"{sign}{digits}.{fraction}{exponent}{power}")


def unit_of(texts: Sequence[str]) -> str:
    """The currency, percent sign or unit that most of the texts carry, or the empty string."""
    matches = [_CURRENCY_FIRST.match(text) or _UNIT_LAST.fullmatch(text) for text in texts]
    units = [match[1] for match in matches if match]
    return units[0] if len(set(units)) == 1 and len(units) > len(texts) / 2 else ""


def are_abbreviated(texts: Sequence[str]) -> bool:
    """Whether K and M stand for powers of ten: they do if the texts differ in them."""
    shorts = [short for short in map(_ABBREVIATED.fullmatch, texts) if short]
    letters = {short[2].upper() for short in shorts}
    # A few such as 4K and 720 are names, and 300 K is a temperature.
    is_scale = len(texts) > FEW_VALUES or any({".", ","} & set(short[1]) for short in shorts)
    differ = len(letters) > 1 or len(shorts) < len(texts)
    return is_scale and differ and bool(letters & {"K", "M"})


def are_plain(texts: Iterable[str]) -> bool:
    """Whether the texts are numbers that lose nothing when typed: none could be a postcode."""
    filled = [text for text in texts if text not in USUAL_BLANKS]
    if not filled or not all(map(_PLAIN.fullmatch, filled)):
        return False
    return any("." in text for text in filled) or max(map(len, filled)) <= 3


def is_whole(values: NDArray[np.float64]) -> bool:
    """Whether no value has a fraction. NaN has none."""
    return not (np.abs(values - np.rint(values)) > 0).any()


def is_evenly_spread(numbers: NDArray[np.float64]) -> bool:
    """Whether the distinct values fill their range as keys do, with no hump and no tail."""
    distinct = np.unique(numbers[~np.isnan(numbers)])
    gap = np.abs((distinct - distinct[0]) / np.ptp(distinct) - np.linspace(0, 1, len(distinct)))
    return bool(gap.max() < 0.05 + 1.4 / np.sqrt(len(distinct)))  # Kolmogorov's 95% bound.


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
