"""A cell's text, whatever type it came in, and what every kind of column does with cells."""

import datetime
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from knntune.errors import UserError

# The spellings that programs write for a blank. Any other, such as Na or NAT, is a value among
# categories, and even these may be: NA is also North America.
WRITTEN_BLANKS = frozenset(
    {"", "?", "NA", "na", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "NaT", "\\N"}
    | {"NULL", "Null", "null"}
)
SPREADSHEET_ERRORS = frozenset({"#div/0!", "#name?", "#null!", "#num!", "#ref!", "#value!"})
# Where a number or a date is due, all of these say that there is none, in any letter case.
NO_VALUE = (
    {text.lower() for text in WRITTEN_BLANKS}
    | {"none", "missing", "unknown", "n.a.", ".", "-", "--", "\N{EN DASH}", "\N{EM DASH}"}
    | SPREADSHEET_ERRORS
)
NESTED = (list, tuple, dict, np.ndarray)
USUAL_BLANKS = ["", " ", "?", "NA"]
_INVISIBLE = "\x00\ufeff\u200b "

Distinct = tuple[NDArray[np.intp], list[Any]]  # each cell's position in a list of values


class CellError(UserError):
    """A fault of one cell. It carries the frame's index there, which a reader turns into a line."""

    def __init__(self, message: str, row: Any = None) -> None:
        super().__init__(message)
        self.row = row


@contextmanager
def naming_rows() -> Iterator[None]:
    """For a frame, whose rows go by their index. A file's reader names the line instead."""
    try:
        yield
    except CellError as error:
        raise UserError(error if error.row is None else f"Row {error.row}: {error}") from None


def text_of(cell: Any) -> str:
    """The cell as a tidy file would spell it; empty for a blank."""
    if isinstance(cell, str):
        return " ".join(unicodedata.normalize("NFC", cell).split()).strip(_INVISIBLE)
    if isinstance(cell, bytes):
        return text_of(cell.decode(errors="backslashreplace"))
    if cell is None or cell is pd.NA or cell is pd.NaT:
        return ""
    if isinstance(cell, float | np.floating):
        return "" if cell != cell else str(cell + 0).removesuffix(".0")
    if isinstance(cell, datetime.datetime):
        return str(cell).removesuffix(" 00:00:00")
    if isinstance(cell, datetime.timedelta):
        return text_of(cell.total_seconds())
    return str(cell)


def quoted(cell: Any) -> str:
    """The cell for a message: short, and with its control characters escaped."""
    text = text_of(cell)
    return repr(text if len(text) <= 40 else text[:40] + "...")


def folded(cell: Any) -> str:
    """The cell's text without letter case or typographic forms."""
    return unicodedata.normalize("NFKC", text_of(cell)).casefold()


def find_names(wanted: Iterable[str], names: Sequence[str]) -> list[list[int]]:
    """Where each name stands: as it is spelt if anywhere, or else in any case and padding."""
    wanted = list(wanted)
    taken = set(wanted)  # beside a column x, a missing X must not be found as x
    exact: dict[str, list[int]] = defaultdict(list)
    loose: dict[str, list[int]] = defaultdict(list)
    for at, name in enumerate(names):
        (exact[name] if name in taken else loose[folded(name)]).append(at)
    return [exact[name] or loose[folded(name)] for name in wanted]


def distinct(cells: pd.Series) -> Distinct:
    if cells.dtype == object and pd.api.types.infer_dtype(cells).startswith("mixed"):
        # Hashing would take True for 1, and fail on a list.
        codes = pd.factorize(cells.map(repr))[0]
        return codes, cells.iloc[np.unique(codes, return_index=True)[1]].tolist()
    codes, values = pd.factorize(cells, use_na_sentinel=False)
    return codes, values.tolist()


def as_texts(found: Distinct, spell: Callable[[Any], str] = text_of) -> Distinct:
    """The same cells as positions among their distinct texts, which are sorted."""
    codes, values = found
    texts, merged = np.unique(np.array(list(map(spell, values)), object), return_inverse=True)
    return merged[codes], texts.tolist()


def parses(parse: Callable[..., object], *arguments: Any) -> bool:
    try:
        parse(*arguments)
    except ValueError:
        return False
    return True


def cast(cells: pd.Series, dtype: str) -> pd.Series | None:
    """Text converted by Arrow, some 50 times faster than cell by cell, if all of it is plain."""
    if isinstance(cells.dtype, pd.StringDtype) and cells.dtype.storage == "pyarrow":
        with suppress(ValueError):
            return cells.astype(dtype)
        with suppress(ValueError):
            return cells.mask(cells.isin(USUAL_BLANKS)).astype(dtype)
    return None
