"""Which spellings are one category, at fit, and which category a cell is, ever after."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from knntune.tables.cells import WRITTEN_BLANKS, Distinct, as_texts, folded, quoted

TRUTHS = {"true": "1", "false": "0"}
_YES_NO = (
    dict.fromkeys(["1", "y", "t", "yes", "ja", "wahr", "oui", "vrai", "si", "sí", "sim"], "1")
    | dict.fromkeys(["0", "n", "f", "no", "nein", "falsch", "non", "faux", "não"], "0")
    | {"verdadero": "1", "falso": "0"}
)
# Shares of a word's cells: from which a spelling is no slip, and from which the others are slips.
_COMMON, _USUAL = 0.05, 0.75
_NUMBER = re.compile(r"([-+]?)0*(\d+)(?:(\.\d*[1-9])0*|\.0*)?")


class Categories:
    """Finds a text's code: as it is spelt if that is a category, or else by its loose spelling.

    The second look is what lets a value that pandas or JSON has typed, such as 1234 for 01234 or
    a blank for NA, find the category that the file's text had.
    """

    def __init__(self, texts: Sequence[str]) -> None:
        self._yes_no = is_yes_no(texts)
        self._exact = {text: code for code, text in enumerate(texts)}
        self._words = {folded(text): code for code, text in enumerate(texts) if len(text) > 2}
        self._loose = {_loose(text, self._yes_no): self._exact[text] for text in reversed(texts)}
        # Where letter case tells categories apart, a spelling that is none of them is new.
        for word, count in Counter(map(folded, texts)).items():
            if count > 1 and _loose(word):
                self._words.pop(word, None)
                self._loose.pop(word, None)

    def code(self, text: str) -> int | None:
        code = self._exact.get(text)
        code = self._words.get(folded(text)) if code is None else code
        return self._loose.get(_loose(text, self._yes_no)) if code is None else code


def is_yes_no(texts: Collection[str]) -> bool:
    words = {_loose(text) for text in texts} - {""}
    letters = words & set("yntf")  # y beside t, or n beside f, are codes of something else
    paired = letters <= set("yn") or letters <= set("tf")
    return paired and {_YES_NO.get(word) for word in words} == {"0", "1"}


def fit_categories(
    found: Distinct, as_written: bool
) -> tuple[tuple[str, ...], NDArray[np.intp], str]:
    """A column's categories, each cell's code, and words on the spellings merged, if any were."""
    positions, texts = as_texts(found)
    counts = dict(zip(texts, np.bincount(positions).tolist(), strict=True))
    categories = tuple(texts) if as_written else _choose_spellings(counts)
    codes = np.array(list(map(Categories(categories).code, texts)), np.intp)
    merges = [
        f"{quoted(text)} is read as {quoted(categories[code]) if categories[code] else 'blank'}"
        for text, code in zip(texts, codes, strict=True)
        if text != categories[code]
    ]
    more = f" and {len(merges) - 3:,} more like these" if len(merges) > 3 else ""
    return categories, codes[positions], ", ".join(merges[:3]) + more


def _choose_spellings(counts: Mapping[str, int]) -> tuple[str, ...]:
    """The categories among these texts, sorted, each in its most frequent spelling.

    `Male`, `male` and `male.` are one. Short codes (`a`, `A`), numbers (`01`, `1`) and words for
    nothing (`NA`, `None`) may differ on purpose, and stay apart.
    """
    yes_no = is_yes_no(counts)
    alike = defaultdict(list)
    for text in sorted(counts):
        alike[_loose(text, yes_no)].append(text)
    if not yes_no and _case_matters(alike, counts):
        return tuple(sorted({"" if text == "?" else text for text in counts}))
    chosen = []
    for key, texts in sorted(alike.items()):
        is_word = (len(key) > 2 or key == "no") and not _NUMBER.fullmatch(key)
        if key and (yes_no or is_word):
            chosen.append(max(texts, key=counts.__getitem__))
        else:
            by_count = sorted(texts, key=counts.__getitem__)
            cased = {folded(text) if len(text) > 2 else text: text for text in by_count}
            chosen.extend(sorted({"" if text == "?" else text for text in cased.values()}))
    return tuple(chosen)


def _case_matters(alike: Mapping[str, list[str]], counts: Mapping[str, int]) -> bool:
    """Whether spellings differ on purpose, as in the genotypes `AABB`, `AaBb` and `aabb`.

    They do if merging would leave nothing to tell apart, or if a common one has capitals where no
    habit of typing puts them, and is not the usual spelling, as `iPhone` is.
    """
    words = [texts for key, texts in alike.items() if key]
    for texts in words:
        total, usual = sum(map(counts.__getitem__, texts)), max(texts, key=counts.__getitem__)
        common = [text for text in texts if counts[text] >= _COMMON * total]
        if len(words) == 1 and len(set(map(folded, common))) < len(common):
            return True
        odd = [t for t in common if t not in (t.lower(), t.upper(), t.title(), t.capitalize())]
        if odd and counts[usual] < _USUAL * total and len(set(map(folded, common))) < len(common):
            return True
    return False


def _loose(text: str, yes_no: bool = False) -> str:
    if text in WRITTEN_BLANKS or text.lower() == "none":
        return ""
    text = folded(text)
    if number := _NUMBER.fullmatch(text):
        return "".join(number.groups("")).removeprefix("+")
    text = text.removesuffix(".") or text
    text = TRUTHS.get(text, text)
    return _YES_NO.get(text, text) if yes_no else text
