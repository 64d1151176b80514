"""Tell a column of sentences from one of names, addresses or codes."""

import re
import unicodedata

import numpy as np

from knntune.tables.exclusions import name_words

_FEWEST_WORDS, _LONG = 3.5, 10  # The mean in a cell. From the second on, capitals do not matter.
_ORDINARY = 0.55  # The share of words that begin with a letter, and no capital.
_NUMBERED = 0.8  # The share of short cells with a digit in them, as in addresses.
_PERSONAL = {"name", "address", "addr", "street", "email", "url", "path", "author", "company"}
_UNSPACED_WORD = 2  # Characters, in a script that writes no spaces.


def is_prose(name: str, texts: list[str]) -> bool:
    """From some of a column's distinct texts."""
    if not texts or _PERSONAL.intersection(name_words(name)[-1:]):
        return False
    cells = [_words(text) for text in texts]
    words = [word for cell in cells for word in cell]
    has_case = any(text != text.upper() for text in texts)
    ordinary = sum(word[0].isalpha() and not (has_case and word[0].isupper()) for word in words)
    length = len(words) / len(cells)
    if length >= _LONG:
        return sum(word[0].isalpha() for word in words) >= _ORDINARY * len(words)
    is_numbered = np.mean([bool(re.search(r"\d", text)) for text in texts]) >= _NUMBERED
    is_shouted = not has_case and texts[0] != texts[0].lower()  # Names look no different then.
    is_long_enough = length >= _FEWEST_WORDS * (1 + is_shouted / 2)
    return bool(is_long_enough and ordinary >= _ORDINARY * len(words) and not is_numbered)


def _words(text: str) -> list[str]:
    """A script without spaces is cut into pieces of about a word's length."""
    found = []
    for word in text.split():
        is_unspaced = unicodedata.east_asian_width(word[0]) == "W" or "\u0e00" <= word[0] < "\u10a0"
        size = _UNSPACED_WORD if is_unspaced else len(word)
        found += [word[at : at + size] for at in range(0, len(word), size)]
    return found
