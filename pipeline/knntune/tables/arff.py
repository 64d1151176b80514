"""Weka's ARFF. The libraries for it cut fractions off integers, hang, or know no text or dates."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import pandas as pd

from knntune.tables.cells import CellError, quoted
from knntune.tables.layout import Row

_TOKEN = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|%.*|[{}]|[^\s,{}]+|(?<=,)(?=,)""")
_ESCAPE = re.compile(r"\\(.)")
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t"}
# The fields of Java's date patterns, longest first, as strptime's.
_FIELDS = {"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m", "dd": "%d"}
_FIELDS |= {"d": "%d", "HH": "%H", "hh": "%I", "mm": "%M", "ss": "%S", "SSS": "%f", "a": "%p"}
_FIELD = re.compile("|".join(["'[^']*'", *_FIELDS]))


@dataclass(frozen=True)
class Attribute:
    name: str
    kind: str  # "{" if it is nominal.
    details: list[str | None]  # A nominal attribute's values, or a date's pattern.

    def typed(self, cells: pd.Series) -> pd.Series:
        if self.kind == "{":
            return cells.astype("category")
        if self.kind in ("numeric", "real", "integer"):
            values = pd.to_numeric(cells, errors="coerce")
        elif self.kind == "date" and self.details:
            form = _FIELD.sub(lambda m: _FIELDS.get(m[0], m[0].strip("'")), self.details[0] or "")
            values = pd.to_datetime(cells, format=form, errors="coerce")
        else:
            return cells
        for line, cell in cells[values.isna() & cells.notna()].items():
            raise CellError(f"{quoted(cell)} does not fit the attribute {self.name!r}.", line)
        return values


def read_arff(lines: Iterable[str]) -> tuple[list[Attribute], Iterator[Row]]:
    tokens = ((line, found) for line, text in enumerate(lines, 1) if (found := _tokens(text)))
    attributes: list[Attribute] = []
    for _, (keyword, *rest) in tokens:
        if str(keyword).lower() == "@data":
            return attributes, ((line, _cells(line, row, attributes)) for line, row in tokens)
        if str(keyword).lower() == "@attribute" and len(rest) > 1:
            attributes.append(Attribute(str(rest[0]), str(rest[1]).lower(), rest[2:]))
    raise CellError("This ARFF file has no @data line. Check it, or save it again.")


def _tokens(text: str) -> list[str | None]:
    return [
        _ESCAPE.sub(lambda m: _ESCAPED.get(m[1], m[1]), token[1:-1])
        if len(token) > 1 and token[0] == token[-1] in "'\""
        else (None if token in ("", "?") else token)
        for token in _TOKEN.findall(text)
        if not token.startswith("%")
    ]


def _cells(line: int, row: list[str | None], attributes: list[Attribute]) -> list[str | None]:
    """A sparse row, in braces, lists only the cells that are not 0 or the first nominal value."""
    if row[0] == "{" and row[-1] == "}" and len(row) % 2 == 0:
        listed = dict(zip(row[1:-1:2], row[2:-1:2], strict=True))
        zeros = (each.details[0] if each.kind == "{" else "0" for each in attributes)
        row = [*(listed.pop(str(at), zero) for at, zero in enumerate(zeros)), *listed]
    if len(row) != len(attributes):
        message = f"This row has {len(row)} values for {len(attributes)} attributes."
        raise CellError(f"{message} Put quotes around any with a space or a comma.", line)
    return row
