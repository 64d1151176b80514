"""Columns that would mislead a distance: they say which row it is, or repeat the answer."""

import re
from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from knntune.tables.cells import Distinct, text_of
from knntune.tables.limits import MAX_CLASSES
from knntune.tables.numbers import is_evenly_spread, is_whole
from knntune.tables.schema import Column

# With fewer rows, a real column takes the shape of a row number or of the label by chance.
MIN_ROWS = 20
# A column is cleared on this many rows where it can be, which spares sorting all of them.
FIRST_ROWS = 1_000
# Ages and percentages can run through their range without a repeat; larger measures do not.
LARGEST_SCALE = 100
# An ID or a sentence that is shared by more rows than this, on average, is a real category.
ROWS_PER_CATEGORY = 10
PROSE_WORDS = 6
# Shares that leave room for removed and repeated rows in a column that counts the rows.
DENSE, DISTINCT, RISING = 0.8, 0.9, 0.8
SMALLEST_SERIAL, LONG_SERIAL = 10_000, 10_000_000
# Labels follow a number if their chi-squared over its tenths is so many standard errors too high.
FOLLOWING = 4

IDENTIFIER = "an identifier"
EMPTY, CONSTANT, LABEL_COPY = "empty", "constant", "a copy of the label"
GIVES_GROUPS, GIVES_TIMES = "gives the groups", "gives the order in time"
GIVES_WEIGHTS, GIVES_KEYS = "gives the sample weights", "gives the keys"
# A column that is left out for any other reason may still show which rows belong together.
NO_KEYS = (EMPTY, CONSTANT, LABEL_COPY, GIVES_GROUPS, GIVES_TIMES, GIVES_WEIGHTS)

_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+")
_ID_WORDS = {"id", "identifier", "uuid", "guid", "rowid", "userid", "customerid", "patientid"}
_SERIAL_WORDS = {"no", "nr", "num", "number", "code", "key", "idx", "row"}


def numbers_rows(
    name: str, values: NDArray[np.float64], strata: NDArray[np.integer], maybe_id: bool
) -> str | None:
    """Why numbers only count the rows, if they do. `maybe_id`: they come first, with no name."""
    first = values[:FIRST_ROWS]
    first = first[~np.isnan(first)]
    if len(first) < MIN_ROWS or not is_whole(first):
        return None
    if len(np.unique(first)) < DISTINCT * len(first):
        return None
    strata, values = strata[~np.isnan(values)], values[~np.isnan(values)]
    low, high = values.min(), values.max()
    dense = DENSE * (high - low) < len(values) <= high - low + 1
    counting = dense and (low in (0, 1) or high > LARGEST_SCALE)
    if counting and is_whole(values) and np.bincount((values - low).astype(np.intp)).max() == 1:
        return "a row number"
    words, rises = name_words(name), np.mean(np.diff(values) > 0) > RISING
    if not name.strip() or words in (["index"], ["unnamed"], ["rownames"]):
        return "an identifier"
    # `Account No` and `Reynolds_number` are named alike, so their values must tell them apart.
    if _SERIAL_WORDS.intersection(words[-1:]) or _ID_WORDS.intersection(words[:1]):
        is_long = low >= SMALLEST_SERIAL and len(str(int(low))) == len(str(int(high)))
        is_long |= np.median(values) >= LONG_SERIAL
        if (rises and is_evenly_spread(values)) or (is_long and not labels_follow(values, strata)):
            return "an identifier"
    if maybe_id and low >= SMALLEST_SERIAL and rises:
        return "an identifier: long numbers that rise"
    return None


def has_no_order(name: str, values: NDArray[np.float64]) -> bool:
    """Whether numbers stand for things, or are one tick mark among blanks."""
    if _ID_WORDS.intersection(name_words(name)[-1:]) and is_whole(values):  # Unlike ID_mm.
        return True
    return not _varies(values) and bool(np.isnan(values).any())


def names_rows(name: str, found: Distinct) -> str | None:
    """Why a column's values are too many to be categories, if they are."""
    positions, values = found
    counts = np.bincount(positions)
    counts[[at for at in np.flatnonzero(counts > 1) if not text_of(values[at])]] = 0
    rows, kinds = counts.sum(), np.count_nonzero(counts)
    if kinds < MIN_ROWS / 2:
        return None
    if _named_as_id(name) and kinds >= rows / ROWS_PER_CATEGORY:
        return IDENTIFIER
    if np.count_nonzero(counts == 1) > rows / 2:
        return "an identifier or free text: most values occur once"
    words = np.mean([len(text_of(value).split()) for value in values[:FIRST_ROWS]])
    return "free text" if words >= PROSE_WORDS and kinds >= rows / ROWS_PER_CATEGORY else None


def tells_nothing(
    column: Column, values: NDArray[np.float64], copies_label: Callable[[NDArray[np.float64]], bool]
) -> str | None:
    """Why a column cannot help with a new row, if it cannot."""
    if not _varies(values):
        return EMPTY if column.categories == ("",) or np.isnan(values[0]) else CONSTANT
    if column.blank_is_category:
        values = np.where(values == 0, np.nan, values)
    return LABEL_COPY if copies_label(values) else None


def labels_follow(values: NDArray[np.float64], strata: NDArray[np.integer]) -> bool:
    """Whether near values have like labels, as those of a measurement may."""
    tenths = values.argsort(kind="stable").argsort() * 10 // len(values)
    counts = pd.crosstab(tenths, strata).to_numpy()
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / len(values)
    freedom = (len(counts) - 1) * (counts.shape[1] - 1)
    excess = (np.square(counts - expected) / expected).sum() - freedom
    return bool(excess > FOLLOWING * np.sqrt(2 * freedom))


def _varies(values: NDArray[np.float64]) -> bool:
    parts = (values[:FIRST_ROWS], values)
    return any(np.fmin.reduce(part) < np.fmax.reduce(part) for part in parts)


def _named_as_id(name: str) -> bool:
    words = name_words(name)
    return bool(_ID_WORDS & {*words[:1], *words[-1:]})


def name_words(name: str) -> list[str]:
    return [word.lower() for word in _WORDS.findall(name)]


def copies_classes(values: NDArray[np.float64], labels: NDArray[np.int32]) -> bool:
    """One value for each class and one class for each value. A real predictor has more values."""
    for rows in (slice(FIRST_ROWS), slice(None)):
        filled = ~np.isnan(values[rows])
        cells, classes = values[rows][filled], labels[rows][filled]
        by_class = np.full(MAX_CLASSES, np.nan)
        by_class[classes] = cells
        if (by_class[classes] != cells).any():
            return False
    seen = by_class[~np.isnan(by_class)]
    return len(cells) >= MIN_ROWS and len(np.unique(seen)) == len(seen) > 1
