"""Count the hashed n-grams of a column of text."""

from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from knntune.tables.cells import NESTED, WRITTEN_BLANKS, CellError, folded
from knntune.tables.limits import MAX_CHARACTERS

HASHES = 2**22  # For words, and as many again for characters.


def tidy_texts(cells: pd.Series) -> list[str]:
    """Without letter case, and empty for a blank."""
    texts = []
    for row, cell in cells.items():
        if isinstance(cell, NESTED):
            raise CellError(f"Column {cells.name!r} has a nested value: give it text.", row)
        text = folded(cell[: 2 * MAX_CHARACTERS] if isinstance(cell, str) else cell)
        texts.append("" if text in WRITTEN_BLANKS else text[:MAX_CHARACTERS])
    return texts


def count_ngrams(texts: list[str]) -> Any:
    """A CSR array: hashed words and pairs of words, then runs of 2 to 5 characters."""
    from scipy import sparse  # A model without text does without it.

    if not texts:
        return sparse.csr_array((0, 2 * HASHES), dtype=np.float32)
    of_words, of_characters = _hashers()
    # A run lies within a word, so each distinct word's runs are found only once.
    words, numbers = [text.split() for text in texts], {"": 0}
    codes = [numbers.setdefault(word, len(numbers)) for text in words for word in text]
    uses = np.ones(len(codes), np.float32), codes, np.cumsum([0, *map(len, words)])
    runs = of_characters.transform(numbers)
    hashes, places = np.unique(runs.indices, return_inverse=True)  # A product would visit all.
    runs = sparse.csr_array((runs.data, places, runs.indptr), (len(numbers), len(hashes)))
    runs = (sparse.csr_array(uses, (len(texts), len(numbers))) @ runs).sorted_indices()
    parts = runs.data, hashes[runs.indices], runs.indptr.astype(hashes.dtype)
    halves = [of_words.transform(texts), sparse.csr_array(parts, (len(texts), HASHES))]
    return sparse.csr_array(sparse.hstack(halves, "csr"))


@cache
def _hashers() -> list[Any]:
    from sklearn.feature_extraction.text import HashingVectorizer

    options = {"n_features": HASHES, "alternate_sign": False, "norm": None, "dtype": np.float32}
    return [
        HashingVectorizer(ngram_range=(1, 2), token_pattern=r"\w+", **options),
        HashingVectorizer(ngram_range=(2, 5), analyzer="char_wb", **options),
    ]
