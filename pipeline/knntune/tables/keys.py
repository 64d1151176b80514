"""What the columns that are no features still say about the rows: whose they are, and when."""

import string
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from knntune.errors import UserError
from knntune.tables.cells import NO_VALUE, text_of
from knntune.tables.inference import Hints, Reading, infer_columns

Cut = Callable[[pd.Series], pd.Series]

_LONGEST_NAME = 200  # Characters, on average. Longer cells are prose.
_MOST_FIELDS, _MOST_TRIMS = 4, 5
_SEPARATORS = r"\s_./\\:#|()-"
_ENDINGS = (string.ascii_letters, string.digits, string.punctuation + " ")


def read_aside(cells: pd.Series) -> Reading | None:
    """The column's kind, with its values if they have an order. None if it cannot be read."""
    with suppress(UserError):
        return infer_columns(cells.to_frame(), Hints())[0]
    return None


def key_codes(keys: pd.Series) -> NDArray[np.intp]:
    """A code from 0 for each key. A row without one has a code of its own."""
    codes = pd.factorize(keys)[0]
    blank = codes < 0
    codes[blank] = codes.max() + 1 + np.arange(blank.sum())
    return codes


def as_names(cells: pd.Series) -> pd.Series:
    """Text in lower case and without padding, and NaN where a cell says nothing."""
    texts = cells if isinstance(cells.dtype, pd.StringDtype) else cells.map(text_of).astype("str")
    texts = texts.str.strip().str.lower()
    return texts.mask(texts.isin(NO_VALUE))


def stems(sample: pd.Series) -> Iterator[Cut]:
    """Ways to cut names down to a part that rows share: `s07` of `s07_3`, or `p12` of `p12b.png`.

    Each groups the sample in a way of its own. Where names are plenty, cutting all takes seconds.
    """
    if sample.str.len().mean() > _LONGEST_NAME:
        return
    seen = {key_codes(sample).tobytes(), bytes(8 * len(sample))}
    for cut in _cuts():
        if (partition := key_codes(cut(sample)).tobytes()) not in seen:
            seen.add(partition)
            yield cut


def _cuts() -> Iterator[Cut]:
    """The quickest first."""
    for count in range(1, _MOST_TRIMS + 1):
        yield partial(_trim, count)
    field = f"[{_SEPARATORS}]*[^{_SEPARATORS}]+"
    for count in range(1, _MOST_FIELDS + 1):
        yield partial(_keep, f"^((?:{field}){{1,{count}}}).*")
    yield partial(_keep, f"^{field}(.*)")


def _keep(pattern: str, names: pd.Series) -> pd.Series:
    return names.str.replace(pattern, r"\1", regex=True).replace("", None)


def _trim(count: int, names: pd.Series) -> pd.Series:
    for step in range(count):
        names = names.str.rstrip(_ENDINGS[step % len(_ENDINGS)])
    return names.replace("", None)
