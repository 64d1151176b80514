"""A label that holds classes: which rows have one, and how each class is spelt."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from knntune.errors import UserError
from knntune.tables.categories import TRUTHS, Categories, fit_categories, is_yes_no
from knntune.tables.cells import (
    SPREADSHEET_ERRORS,
    WRITTEN_BLANKS,
    as_texts,
    distinct,
    quoted,
    text_of,
)
from knntune.tables.limits import MAX_CLASSES
from knntune.tables.numbers import is_whole

# More values than this, if they are fractions, are a measure; half-star ratings have ten.
MAX_FRACTIONS = 10
# Many classes with fewer rows each than this are a measure or an identifier.
MANY_CLASSES, MIN_ROWS_EACH = 20, 3
# No merging of spellings brings this many within the limit, so none is tried.
MAX_SPELLINGS = 10 * MAX_CLASSES

_NUMBER = re.compile(r"[-+]?(0|[1-9]\d{0,14})([.,]\d+)?([eE][-+]?\d\d?)?")

# NA is a class among codes of capitals, if one has two letters; or if none has more than this many
# and NA has this share of the smallest one's rows.
LONGEST_CODE, COMMON_SHARE = 5, 0.25


class Labels(NamedTuple):
    codes: NDArray[np.int32]  # -1 for no label
    classes: NDArray[Any]
    names: tuple[str, ...]  # Each class as the file spells it.


def one_column(y: Any) -> NDArray[Any]:
    labels = np.asarray(y)
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    if labels.ndim != 1:
        raise UserError(f"y should be a 1d array with one label a row, not shape {labels.shape}.")
    return labels


def given_labels(y: Any) -> Labels:
    """Labels from Python, which are taken as they are."""
    labels = one_column(y)
    known = ~pd.isna(labels)
    present = labels[known]
    if hasattr(y, "dropna") and not known.all():
        present = np.asarray(y.dropna()).ravel()  # blanks turn pandas' integers into floats
    elif present.dtype == object and pd.api.types.infer_dtype(present) != "string":
        present = pd.Series(present).infer_objects().to_numpy()
    if present.dtype == object and pd.api.types.infer_dtype(present).startswith("mixed"):
        raise UserError("Unknown label type: the labels mix text and other values. Use one type.")
    codes = np.full(len(labels), -1, np.int32)
    codes[known], classes = pd.factorize(present, sort=True)
    return Labels(codes, classes := classes.astype(present.dtype), tuple(map(str, classes)))


def written_labels(cells: pd.Series, as_written: bool = False) -> tuple[Labels, list[str]]:
    """Labels from a file, as numbers or booleans if all are such, and notes on any guess."""
    found = distinct(cells)
    if len(found[1]) > MAX_SPELLINGS:
        raise _too_many(cells.name, len(found[1]))
    texts, positions, merged = fit_categories(found, as_written)
    counts = dict(zip(texts, np.bincount(positions).tolist(), strict=True))
    is_declared = as_written or isinstance(cells.dtype, pd.CategoricalDtype)
    blanks = {""} if is_declared else _blanks(counts)
    known = np.array([text not in blanks for text in texts])
    present = [text for text in texts if text not in blanks]
    codes = np.full(len(texts), -1, np.int32)
    typed = np.array(present, object) if as_written else _typed(present)
    classes, codes[known] = np.unique(typed, return_inverse=True)
    names = {codes[texts.index(text)]: text for text in sorted(present, key=counts.__getitem__)}
    notes = [f"Among the labels, {merged}."] if merged else []
    if words := sorted(blanks - {"", "?"}):
        notes.append(
            f"{', '.join(map(quoted, words))} means no label. To make it a class, declare the "
            "label categorical in table.kinds."
        )
    return Labels(codes[positions], classes, tuple(names[at] for at in range(len(classes)))), notes


def labels_like(cells: pd.Series, classes: NDArray[Any], spelt: tuple[str, ...]) -> Labels:
    """A second file's labels, by the classes of the first. New classes come after those."""
    positions, texts = as_texts(distinct(cells))
    names = [text_of(name) for name in classes]
    lookup = Categories(names)
    blanks = set(filter(_is_blank, texts)) - set(names)
    new = [text for text in texts if text not in blanks and lookup.code(text) is None]
    lookup = Categories([*names, *new])
    codes = np.array([-1 if text in blanks else lookup.code(text) for text in texts], np.int32)
    if new:
        typed = _typed(new)
        typed = typed if typed.dtype == classes.dtype else np.array(new, object)
        classes = np.concatenate([classes, typed])
    return Labels(codes[positions], classes, (*spelt, *new))


def check_classes(labels: Labels, target: str, to_regress: str) -> None:
    """`to_regress` tells the user how to ask for regression."""
    classes, count, rows = labels.classes, len(labels.classes), np.count_nonzero(labels.codes >= 0)
    fractions = classes.dtype.kind == "f" and not (np.isfinite(classes).all() and is_whole(classes))
    measure = fractions and (count > min(MAX_FRACTIONS, rows / 2) or np.isinf(classes).any())
    if measure or (count > MANY_CLASSES and rows < MIN_ROWS_EACH * count):
        what, remedy = "like an identifier", "Choose one that holds classes, or numbers of one unit"
        if classes.dtype.kind in "iuf":
            what, remedy = "continuous", f"{to_regress}, or cut it into ranges"
        raise UserError(
            f"The label {target!r} is {what}: it has {count:,} values in {rows:,} rows. {remedy}."
        )
    if count > MAX_CLASSES:
        raise _too_many(target, count)
    if count < 2:
        found = f"one class, {quoted(classes[0])}" if count else "only blanks (NaN)"
        raise UserError(f"The label {target!r} has {found}. Choose one with two classes or more.")


def _too_many(target: str, count: int) -> UserError:
    return UserError(
        f"The label {target!r} has {count:,} values, and the limit is {MAX_CLASSES:,} classes. "
        "Merge rare classes, or if it is continuous, ask for regression."
    )


def _is_blank(text: str) -> bool:
    return text in WRITTEN_BLANKS or text == "." or text.lower() in SPREADSHEET_ERRORS


def _blanks(counts: Mapping[str, int]) -> set[str]:
    """The texts that mean no label. NA is a class only among other codes, such as EU and APAC."""
    blanks = set(filter(_is_blank, counts))
    others = [text for text in counts if text not in blanks]
    lengths = sorted(map(len, others))
    if not others or lengths[0] < 2 or is_yes_no(others):
        return blanks
    is_common = counts.get("NA", 0) >= COMMON_SHARE * min(map(counts.__getitem__, others))
    if all(map(str.isupper, others)) and (
        lengths[0] == 2 or (is_common and lengths[-1] <= LONGEST_CODE)
    ):
        return blanks - {"NA"}
    return blanks - {"na"} if all(map(str.islower, others)) and lengths[0] == 2 else blanks


def _typed(texts: Sequence[str]) -> NDArray[Any]:
    if all(text.lower() in TRUTHS for text in texts):
        return np.array([text.lower() == "true" for text in texts], bool)
    if all(map(_NUMBER.fullmatch, texts)):
        numbers = np.array([float(text.replace(",", ".")) for text in texts])
        if is_whole(numbers):
            return numbers.astype(np.int64)
        if len(set(numbers)) == len(texts) or len(texts) > MAX_FRACTIONS:  # 1.1 is not code 1.10
            return numbers
    return np.array(texts, object)
