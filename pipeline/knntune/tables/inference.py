"""Deciding what each column holds, and how it is written."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from knntune.errors import UserError
from knntune.tables.categories import TRUTHS
from knntune.tables.cells import NESTED, CellError, distinct, parses, quoted, text_of
from knntune.tables.dates import DATE_ORDERS, first_short_year, needs_order
from knntune.tables.durations import DURATION
from knntune.tables.evidence import Evidence, evenly_spaced
from knntune.tables.numbers import AMBIGUOUS, FEW_VALUES, MULTIPLIERS
from knntune.tables.schema import Column, Kind, Schema
from knntune.threads import map_over

# No cell fails for a leading zero, so the search for one looks further.
CODE_CELLS = 5_000
# Up to this share of a column's distinct values, text among numbers is a slip and not a code.
STRAY_SHARE = 0.1
# Even on a short scale, words that fill no more than this share of the cells are slips.
RARE_SHARE = 0.01

_WITNESSES = 200  # The columns that are heard on how one other is spelt.
_UNIT_SLACK = 3  # A bare number may be this many times smaller or larger than any with a unit.
_SHORTEST_CODE = 5  # digits: 09 and 0930 are a month and a time, 01234 is a postcode
_LONGEST_NUMBER = 15  # digits: float64 would merge longer ones


# A column, with its values if it has an order. Categories are counted later, if they are used.
Reading = tuple[Column, NDArray[np.float64] | None]
Numbers = tuple[Column, NDArray[np.float64]]


@dataclass(frozen=True)
class Hints:
    """What is known of a table beside its cells."""

    kinds: Mapping[str, Kind] = field(default_factory=dict)
    left_out: Mapping[str, str] = field(default_factory=dict)  # each name, with the reason
    decimal: str | None = None
    date_order: str | None = None
    separator: str = ","
    has_header: bool = True
    has_settings: bool = True  # Python and HTTP have none, and need other remedies.

    def remedy(self, by_setting: str, otherwise: str) -> str:
        return by_setting if self.has_settings else otherwise


def infer_columns(frame: pd.DataFrame, hints: Hints, only: str | None = None) -> list[Reading]:
    """Each column's kind and spelling. One that proves no spelling follows the others."""
    if only is not None and frame.shape[1] > _WITNESSES:
        frame = frame[list(dict.fromkeys([*frame.columns[:_WITNESSES], only]))]
    columns = [cells for _, cells in frame.items()]
    samples = list(map(_sample, columns))
    decimal = _agreed({sample.decimal for sample in samples})
    order = _agreed({sample.date_order for sample in samples})

    def read(cells: pd.Series, sample: Evidence) -> Reading:
        try:
            return _read(cells, sample, hints, decimal, order)
        except UserError:
            return _read(cells, Evidence.of(cells, len(cells)), hints, decimal, order)

    if only is not None:
        return [read(frame[only], samples[frame.columns.get_loc(only)])]
    return map_over(len(frame), read, columns, samples)


def holds_numbers(frame: pd.DataFrame, name: str, hints: Hints) -> bool:
    """Whether a column would be read as numbers, or be refused as such for a slip."""
    try:
        return infer_columns(frame[[name]], hints)[0][0].kind == "numeric"
    except UserError:
        return not any(map(needs_order, Evidence.of(frame[name]).texts))


def read_numbers(
    frame: pd.DataFrame, name: str, hints: Hints, expected: str = "numbers"
) -> Numbers:
    """A column that must have an order: as numbers or dates, or else an error that shows a cell."""
    # Only text needs the other columns to show how it is spelt.
    is_text = frame[name].dtype.kind == "O"
    ((column, values),) = infer_columns(frame if is_text else frame[[name]], hints, only=name)
    if values is None:  # Its digits may have passed for codes.
        try:
            values = (column := Column(name, "numeric")).encode(frame[name])
        except CellError as error:
            cell = quoted(frame[name].loc[[error.row]].iloc[0])
            message = f"Column {name!r} has {cell}, and must hold {expected}."
            raise CellError(message, error.row) from None
    return column, values


def respelled(schema: Schema, frame: pd.DataFrame, hints: Hints) -> Schema:
    """The schema for a new file, which differs only if settings or cells prove another spelling.

    A file with 12,5 in it has decimal commas whatever the training file had, and its 3.515 must
    not be read by the old rule.
    """
    decimal, order = hints.decimal, hints.date_order
    columns = [frame.iloc[:, at] for at in schema.positions(frame.columns)]
    columns = [cells[: 0 if at in schema.wide else None] for at, cells in enumerate(columns)]
    samples = list(map(Evidence.of, columns))
    settled = decimal or any(evidence.decimal for evidence in samples)
    for column, cells, evidence in zip(schema.used, columns, samples, strict=True):
        # The separator hints at the other mark, under which a number is a thousandth the size.
        grouping = {(",", ","): ".", (".", ";"): ","}.get((column.decimal, hints.separator))
        if column.kind == "numeric" and grouping and not settled:
            for text in Evidence.of(cells, len(cells)).texts:
                if grouping in text and AMBIGUOUS.fullmatch(_without(column.unit, text)):
                    raise _unsettled(cells, text, hints)
        if column.kind == "numeric" and evidence.decimal != column.decimal:
            decimal = decimal or evidence.decimal
        # A few dates that begin with the year pass for day first, so they prove nothing.
        if column.kind == "datetime" and column.date_order not in ("ymd", evidence.date_order):
            order = order or evidence.date_order

    def spelt(column: Column) -> Column:
        stays = column.date_order == "ymd" and not hints.date_order
        date_order = column.date_order if stays else order or column.date_order
        return replace(column, decimal=decimal or column.decimal, date_order=date_order)

    return replace(schema, columns=tuple(map(spelt, schema.columns)))


def _sample(cells: pd.Series) -> Evidence:
    """All cells, if a sample shows a unit that some of them lack."""
    sample = Evidence.of(cells)
    if sample.unit in ("", DURATION):
        return sample
    texts = cells.dropna().astype(str)
    bare = ~texts.str.contains(sample.unit, regex=False) & texts.str.contains(r"\d")
    return Evidence.of(cells, len(cells)) if bare.any() else sample


def _agreed(styles: set[str | None]) -> str | None:
    styles = styles - {None}
    return styles.pop() if len(styles) == 1 else None


def _read(
    cells: pd.Series, evidence: Evidence, hints: Hints, decimal: str | None, order: str | None
) -> Reading:
    name = cells.name
    if any(isinstance(cell, NESTED) for cell in evidence.cells):
        return Column(name, "dropped", "lists or objects that are not vectors of one length"), None
    decimal = hints.decimal or evidence.decimal or decimal
    order = hints.date_order or evidence.date_order or order
    number = Column(
        name,
        "numeric",
        decimal=decimal or ".",
        unit=evidence.unit,
        abbreviated=evidence.abbreviated,
    )
    date = Column(name, "datetime", date_order=order or "dmy")
    declared = hints.kinds.get(name)
    kind = declared or _kind(cells, evidence, number, date)
    if kind == "categorical":
        return Column(name, kind), None
    column = number if kind == "numeric" else date
    if kind == "numeric" and decimal is None:
        _refuse_unsettled_numbers(cells, evidence, hints)
    if kind == "datetime" and order is None:
        column = replace(date, date_order=_unproven_order(cells, evidence, hints))
    if declared:
        strays = (c for c in distinct(cells)[1] if not parses(column.encode_cell, c))
        column = replace(column, blanks=tuple(sorted(set(map(text_of, strays)))))
    try:
        values = column.encode(cells)
    except CellError as error:
        remedy = hints.remedy(
            f"Or declare the column in table.kinds: as {kind}, such cells count as blank.",
            "Or make the column a pandas category.",
        )
        raise CellError(f"{error} {remedy}", error.row) from None
    if not declared and kind == "numeric" and _is_code(cells, evidence):
        return Column(name, "categorical"), None
    column = _settle_unit(cells, evidence, column, values, hints) if column.unit else column
    has_short_years = not all(re.search(r"\d{4}", text) for text in evidence.texts)
    if kind == "datetime" and has_short_years and not np.isnan(values).all():
        column = replace(column, first_year=first_short_year(values))
        values = column.encode(cells)
    quotes = f"text such as {quoted(column.blanks[0])} counts as blank" if column.blanks else ""
    return replace(column, note=_spelling_note(column, values), quotes=quotes), values


def _kind(cells: pd.Series, evidence: Evidence, number: Column, date: Column) -> Kind:
    if cells.dtype.kind in "iufM":
        return "datetime" if cells.dtype.kind == "M" else "numeric"
    if cells.dtype.kind == "b" or isinstance(cells.dtype, pd.CategoricalDtype):
        return "categorical"
    if not evidence.cells or any(text_of(cell).lower() in TRUTHS for cell in evidence.cells):
        return "categorical"
    for column in (number, date):
        fits = np.array([parses(column.encode_cell, cell) for cell in evidence.cells], bool)
        if fits.all() or _only_slips(fits, np.array(evidence.counts)):
            return column.kind
    return "categorical"


def _only_slips(fits: NDArray[np.bool_], counts: NDArray[np.int64]) -> bool:
    """Whether the values that do not fit are mistakes, and not categories beside the others."""
    if fits.sum() > FEW_VALUES:
        return (~fits).sum() <= max(2, STRAY_SHARE * fits.sum())
    return fits.sum() > 1 and counts[~fits].sum() <= round(RARE_SHARE * counts.sum())


def _is_code(cells: pd.Series, evidence: Evidence) -> bool:
    """Whether digits name things: then 01234 is not 1234, and neither is near 1235."""
    digits = [text for text in evidence.texts if text.isdecimal()]
    if not digits or len(digits) < len(evidence.texts):
        return False
    if max(map(len, digits)) > _LONGEST_NUMBER:
        return True
    texts = {text_of(cell) for cell in distinct(evenly_spaced(cells, CODE_CELLS))[1]}
    padded = {text for text in texts if text.startswith("0") and text.strip("0")}
    bare = set(filter(str.isdecimal, texts)) - padded
    twins = {text.lstrip("0") for text in padded} & bare
    widths = set(map(len, padded)) & {len(text) for text in bare if text.strip("0")}
    return bool(twins) or max(widths, default=0) >= _SHORTEST_CODE


def _settle_unit(
    cells: pd.Series, evidence: Evidence, column: Column, values: NDArray[np.float64], hints: Hints
) -> Column:
    """The column, with what it needs to judge a bare number in new rows."""
    if column.unit == DURATION:
        return replace(column, typical=float(np.nanmedian(np.abs(values))))
    if column.name in hints.kinds:
        return column
    _refuse_mixed_units(cells, evidence, column, hints)
    is_always_there = all(text.endswith(column.unit) for text in evidence.texts)
    return replace(column, needs_unit=column.unit in MULTIPLIERS and is_always_there)


def _refuse_mixed_units(cells: pd.Series, evidence: Evidence, column: Column, hints: Hints) -> None:
    """Bare numbers have the others' unit only if they are of their size: 850 is not like 1.2 kg."""
    bare = [text for text in evidence.texts if column.unit not in text and column.encode_cell(text)]
    if not bare:
        return
    marked = [abs(column.encode_cell(text)) for text in evidence.texts if column.unit in text]
    least, most = min(filter(None, marked), default=0), max(marked)
    doubtful = sorted(bare, key=lambda text: abs(column.encode_cell(text)))[len(bare) // 2]
    if not least / _UNIT_SLACK <= abs(column.encode_cell(doubtful)) <= most * _UNIT_SLACK:
        remedy = hints.remedy(", or declare it numeric in table.kinds to take the unit off", "")
        raise CellError(
            f"Column {column.name!r} has numbers in {quoted(column.unit)}, and {doubtful!r}, whose "
            f"size suggests another unit. Write them all in one{remedy}.",
            _first_row(cells, doubtful),
        )


def _refuse_unsettled_numbers(cells: pd.Series, evidence: Evidence, hints: Hints) -> None:
    """Without proof the mark is a point, but for files of the kind that decimal commas come in."""
    bare = {text: _without(evidence.unit, text) for text in evidence.texts}
    doubtful = next((text for text in bare if AMBIGUOUS.fullmatch(bare[text])), None)
    separator = hints.separator
    hundreds = any(len(text) == 3 and text.isdigit() for text in bare.values())
    if doubtful and separator != "," and ("," in doubtful or (hundreds and separator == ";")):
        raise _unsettled(cells, doubtful, hints)


def _without(unit: str, text: str) -> str:
    return text.replace(unit, "").strip()


def _unsettled(cells: pd.Series, doubtful: str, hints: Hints) -> CellError:
    remedy = hints.remedy("Set table.decimal to '.' or ','.", "Send it as a number, in JSON.")
    return CellError(
        f"Column {cells.name!r} has {doubtful!r}, and nothing shows whether that has decimals or "
        f"thousands. {remedy}",
        _first_row(cells, doubtful),
    )


def _unproven_order(cells: pd.Series, evidence: Evidence, hints: Hints) -> str | None:
    doubtful = next(filter(needs_order, evidence.texts), None)
    if doubtful is None:
        return None
    if "." in doubtful[:3]:  # points are written only where the day comes first
        return "dmy"
    remedy = hints.remedy(
        "Set table.date_order to dmy, mdy or ymd", "Convert it with pandas.to_datetime"
    )
    raise CellError(
        f"Column {cells.name!r} has {doubtful!r}, and nothing shows whether the day or the month "
        f"comes first. {remedy}, or write dates like 2024-01-31.",
        _first_row(cells, doubtful),
    )


def _first_row(cells: pd.Series, text: str) -> object:
    return next(row for row, cell in cells.items() if text_of(cell) == text)


def _spelling_note(column: Column, values: NDArray[np.float64]) -> str:
    blanks = np.count_nonzero(np.isnan(values))
    parts = [
        column.decimal == "," and "decimal comma",
        DURATION if column.unit == DURATION else column.unit and f"in {quoted(column.unit)}",
        column.abbreviated and "K is a thousand and M a million",
        column.date_order and DATE_ORDERS[column.date_order],
        blanks and f"{blanks:,} blank",
    ]
    return "; ".join(str(part) for part in parts if part)
