"""Dates and times in their usual spellings, as seconds since 1970. No time zone means UTC."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from functools import cache

import numpy as np
import pandas as pd
from dateutil import parser
from numpy.typing import NDArray

from knntune.tables.cells import cast
from knntune.tables.durations import DAY

DATE_ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_CLOCK = r"(?:,?[ T](\d\d?:.*|\d\d))?"
_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d\d?)(?:[-/.](\d\d?))?" + _CLOCK)
# The look-ahead keeps version numbers, such as 3.9.12, from passing as dates.
_YEAR_LAST = re.compile(
    r"(?!\d\.\d\d?\.\d\d$|\d\d\.\d\.\d\d$)(\d\d?)[-/.](\d\d?)[-/.](\d{4}|\d\d)" + _CLOCK
)
_MONTH_NAME = re.compile(r"jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec", re.IGNORECASE)
_HAS_YEAR = re.compile(r"\d{4}|\d\d?\D+\d\d(?![\d:])")
_LONGEST = 64  # characters: anything longer is prose, and slow to refuse
FIRST_SHORT_YEAR = 1969  # as in POSIX, 69 is 1969 and 68 is 2068
_LATEST_MIDDLE = 2040  # Two-digit years that centre on a later one are from the century before.
# Milliseconds, as pandas writes dates to JSON. A smaller number may be seconds or a spreadsheet's
# serial, unless it is whole days.
_FEWEST_MILLISECONDS, _MOST_MILLISECONDS = 1e10, 3e14


def parse_date(text: str, order: str | None, first_year: int = FIRST_SHORT_YEAR) -> float:
    """Raises ValueError if the text is no date, or needs an order and has none.

    A year of two digits is one of the hundred from `first_year` on.
    """
    if match := _YEAR_FIRST.fullmatch(text):
        year, month, day, clock = match.groups()
    elif (match := _YEAR_LAST.fullmatch(text)) and order:
        day, month, year, clock = match.groups()
        if order == "mdy":
            day, month = month, day
        if order == "ymd" and len(year) == 2:
            day, year = year, day.zfill(2)
        if len(year) == 2:
            year = str(_whole_year(int(year), first_year))
    elif len(text) <= _LONGEST and _MONTH_NAME.search(text) and _HAS_YEAR.search(text):
        return _seconds(_parse_freely(text, first_year))
    else:
        raise ValueError(text)
    iso = f"{year}-{month:0>2}-{day or 1:0>2}"
    moment = datetime.fromisoformat(iso)
    if clock:
        try:
            moment = datetime.fromisoformat(f"{iso} {clock}")
        except ValueError:
            moment = _parse_freely(f"{iso} {clock}", first_year)
    return _seconds(moment)


def from_milliseconds(number: float) -> float:
    """Raises ValueError if the number could be something else."""
    if abs(number) < _MOST_MILLISECONDS and (
        abs(number) >= _FEWEST_MILLISECONDS or not number % DAY
    ):
        return number / 1000
    raise ValueError(number)


def first_short_year(seconds: NDArray[np.float64]) -> int:
    """The start of the hundred years that keep these dates, written with two digits, in one run."""
    years = seconds[~np.isnan(seconds)].astype("datetime64[s]").astype("datetime64[Y]")
    short = np.unique((years.astype(int) + 1970) % 100)
    gaps = np.diff(short, append=short[0] + 100)
    first, gap = int(np.roll(short, -1)[gaps.argmax()]), int(gaps.max())
    century = 2000 if 2000 + first + (100 - gap) / 2 <= _LATEST_MIDDLE else 1900
    return century + first - gap // 2


def _whole_year(short: int, first_year: int) -> int:
    return first_year + (short - first_year) % 100


def begin_with_year(texts: Sequence[str]) -> bool:
    """Whether dates like 24-03-11 do: their first number is no day, or the last runs as days do."""
    matches = [match for match in map(_YEAR_LAST.fullmatch, texts) if match]
    firsts, months, lasts = ({int(match[at]) for match in matches} for at in (1, 2, 3))
    if not matches or max(months) > 12 or not lasts <= set(range(1, 32)):
        return False
    return max(firsts) > 31 or (max(lasts) >= 28 and len(lasts) > 2 * len(firsts))


def needs_order(text: str) -> bool:
    return _YEAR_LAST.fullmatch(text) is not None


def plain_dates(cells: pd.Series) -> NDArray[np.float64] | None:
    """The whole column at once, if it needs no look at single cells."""
    if cells.dtype.kind != "M":
        cells = cast(cells, "timestamp[us][pyarrow]")
        if cells is None:
            return None
    moments = cells.to_numpy("datetime64[us]", na_value=np.datetime64("NaT"))
    return np.where(np.isnat(moments), np.nan, moments.view(np.int64) / 1e6)


@cache
def _parser(first_year: int) -> parser.parser:
    class Calendar(parser.parserinfo):
        def convertyear(self, year: int, century_specified: bool = False) -> int:
            return year if century_specified or year > 99 else _whole_year(year, first_year)

    return parser.parser(Calendar())


def _parse_freely(text: str, first_year: int) -> datetime:
    # Left to itself, dateutil fills gaps from today's date and this machine's time zone.
    try:
        return _parser(first_year).parse(text, _EPOCH, tzinfos=lambda _, offset: offset or 0)
    except OverflowError:
        raise ValueError(text) from None


def _seconds(moment: datetime) -> float:
    elapsed = moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH
    return elapsed // timedelta(microseconds=1) / 1e6
