"""What a sample of a column's cells shows about the way that it is written."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd

from knntune.tables.cells import NO_VALUE, distinct, parses, text_of
from knntune.tables.dates import begin_with_year, needs_order, parse_date
from knntune.tables.durations import DAYS, DURATION, is_duration
from knntune.tables.numbers import DECIMAL_MARKS, FEW_VALUES, are_abbreviated, parse_number, unit_of

# A first guess reads this many cells. Every cell is then held to it, and a miss reads them all.
SAMPLE_CELLS = 100


@dataclass(frozen=True)
class Evidence:
    """Some distinct cells of a column, without the blanks, and the spelling that they prove."""

    cells: list[object]
    counts: list[int]

    @classmethod
    def of(cls, cells: pd.Series, size: int = SAMPLE_CELLS) -> "Evidence":
        if cells.dtype.kind in "biufM":
            return cls([], [])
        positions, values = distinct(evenly_spaced(cells, size))
        texts = list(map(text_of, values))
        kept = [at for at, text in enumerate(texts) if text.casefold() not in NO_VALUE]
        tidy = [texts[at] if isinstance(values[at], str) else values[at] for at in kept]
        counts = np.bincount(positions)[kept].tolist()
        if sum(counts) < FEW_VALUES and size < len(cells):  # mostly blank, so look further
            return cls.of(cells, 10 * size)
        return cls(tidy, counts)

    @cached_property
    def texts(self) -> list[str]:
        return [cell for cell in self.cells if isinstance(cell, str)]

    @cached_property
    def unit(self) -> str:
        if self.cells and 2 * sum(map(is_duration, self.cells)) > len(self.cells):
            return DURATION
        unit = unit_of(self.texts)
        # A handful of values such as 3G and 4G are names.
        is_name = unit.isalpha() and unit != DAYS and len(self.texts) <= FEW_VALUES
        return "" if is_name or (self.abbreviated and unit.isalpha()) else unit

    @cached_property
    def abbreviated(self) -> bool:
        return are_abbreviated(self.texts)

    @cached_property
    def decimal(self) -> str | None:
        texts = [text for text in self.texts if "." in text or "," in text]
        mostly_numbers = sum(not text[0].isalpha() for text in self.texts) > len(self.texts) / 2
        parse = partial(parse_number, unit=self.unit, abbreviated=self.abbreviated)
        return _proven_style(texts, parse, DECIMAL_MARKS) if mostly_numbers else None

    @cached_property
    def date_order(self) -> str | None:
        texts = list(filter(needs_order, self.texts))
        return "ymd" if begin_with_year(texts) else _proven_style(texts, parse_date, ("dmy", "mdy"))


def evenly_spaced(cells: pd.Series, size: int) -> pd.Series:
    """At least `size` cells, if there are so many, from top to bottom."""
    return cells.iloc[np.arange(0, len(cells), max(1, len(cells) // size))]


def _proven_style(
    texts: Sequence[str], parse: Callable[[str, str], object], styles: Iterable[str]
) -> str | None:
    """The style that reads more of the texts than any other, if it reads most of them."""
    read = Counter({style: sum(parses(parse, t, style) for t in texts) for style in styles})
    (best, most), (_, second) = read.most_common(2)
    return best if most > max(second, len(texts) / 2) else None
