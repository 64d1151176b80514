"""Each file format, as frames of raw cells under their column names."""

import json
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from pyarrow import dataset as arrow_dataset
from python_calamine import CalamineWorkbook, SheetVisibleEnum

from knntune.errors import UserError, suggest
from knntune.tables import delimited
from knntune.tables.arff import read_arff
from knntune.tables.cells import CellError, find_names, folded
from knntune.tables.frames import from_arrow
from knntune.tables.layout import Layout, Row, find_layout
from knntune.tables.limits import check_room, check_size
from knntune.tables.rows import Sieve, batches, frames
from knntune.tables.table_settings import TableSettings
from knntune.tables.text import TextFile
from knntune.threads import threads_in_use

CHUNK_CELLS = 1_000_000  # some tens of megabytes while they are Python objects
CHUNK_RECORDS = 10_000  # where the width is not known beforehand
_UNREAD = {
    **dict.fromkeys([".sav", ".zsav", ".por"], "an SPSS"),
    **dict.fromkeys([".sas7bdat", ".xpt"], "a SAS"),
    **dict.fromkeys([".rds", ".rda", ".rdata"], "an R"),
    **dict.fromkeys([".feather", ".arrow"], "a Feather"),
    **{".dta": "a Stata", ".mat": "a MATLAB", ".h5": "an HDF5", ".pkl": "a pickle"},
}


@dataclass
class Source:
    """One pass over a file. What the pass learns of the file is recorded here as it goes."""

    path: Path
    settings: TableSettings
    known: Collection[str]  # names that the header is expected to have
    sieve: Sieve
    separator: str = ","
    has_header: bool = True
    wide_cells: int = 0  # the numbers in a row's vectors and texts, which make chunks shorter
    place: str = "line"  # what the frames' index counts
    is_typed: bool = False  # whether each column has one type in all frames
    frame: pd.DataFrame | None = None  # a table in memory, in place of the file

    @property
    def notes(self) -> list[str]:
        return self.sieve.notes

    def chunks(self) -> Iterator[pd.DataFrame]:
        """At least one frame; an empty one if the table has no rows."""
        return self._frames(whole=False)

    def whole(self) -> pd.DataFrame:
        parts, rows = [], 0
        for part in self._frames(whole=True):
            rows += len(part)
            check_size(rows, part.shape[1])
            parts.append(part)
        return pd.concat(parts) if len(parts) > 1 else parts[0]

    def _frames(self, whole: bool) -> Iterator[pd.DataFrame]:
        if self.frame is not None:
            return _in_memory(self, self.frame)
        # The last ending that names a format counts, so `x.parquet.gzip` is Parquet.
        ends = [end for end in map(str.lower, self.path.suffixes) if end in _FORMATS | _UNREAD]
        if ends and ends[-1] in _UNREAD:
            name = _UNREAD[ends[-1]]
            raise UserError(f"This is {name} file, which knntune does not read. Save it as CSV.")
        read = _parquet if self.path.is_dir() else _FORMATS[ends[-1]] if ends else _delimited
        return read(self, whole)

    def text(self) -> TextFile:
        file = TextFile.at(self.path, self.settings.encoding)
        self.notes.extend(file.notes)
        return file

    def layout(self, rows: Iterator[Row]) -> Layout:
        layout = find_layout(rows, self.known, self.settings.header)
        check_size(0, len(layout.names))
        self.notes.extend(layout.notes)
        self.has_header = bool(layout.header)
        return layout

    def chunk_rows(self, width: int) -> int:
        return max(1, CHUNK_CELLS // max(1, width + self.wide_cells))


def _in_memory(source: Source, frame: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """As it would be read from Parquet."""
    source.place, source.is_typed = "row", True
    frame = frame.reset_index(drop=not any(frame.index.names), allow_duplicates=True)
    yield frame.rename(columns=str).set_axis(pd.RangeIndex(len(frame)) + 1)


def _delimited(source: Source, whole: bool) -> Iterator[pd.DataFrame]:
    file = source.text()
    separator = source.settings.separator or delimited.find_separator(file, source.known)
    source.separator = separator
    layout = source.layout(delimited.read_rows(file, separator))
    if whole and (frame := _tidy(source, file, layout)) is not None:
        yield frame
    else:
        rows = delimited.read_rows(file, separator)
        yield from frames(rows, layout, source.chunk_rows(len(layout.names)), source.sieve, str)


def _tidy(source: Source, file: TextFile, layout: Layout) -> pd.DataFrame | None:
    numbers = set()
    if source.settings.decimal != ",":
        # The label and the columns that settings name keep their text.
        named = chain([-1], *find_names(source.known, layout.names))
        numbers = delimited.plain_columns(layout, source.separator)
        numbers -= {layout.names[at] for at in named}
    return delimited.read_tidy(file, source.separator, layout, numbers)


def _workbook(source: Source, whole: bool) -> Iterator[pd.DataFrame]:
    source.place = "row"
    grid = _read_sheet(source)
    layout = source.layout(enumerate(grid, 1))
    size = source.chunk_rows(len(layout.names))
    for frame in frames(enumerate(grid, 1), layout, size, source.sieve, object):
        yield frame.mask(frame == "").infer_objects()


def _read_sheet(source: Source) -> list[list[Any]]:
    with CalamineWorkbook.from_path(source.path) as book:
        name = source.settings.sheet or _data_sheet(book, source.known)
        if name not in book.sheet_names:
            raise UserError(f"There is no sheet {name!r}. {suggest(name, book.sheet_names)}")
        if len(book.sheet_names) > 1:
            source.notes.append(f"Sheet {name!r} was read; table.sheet chooses another.")
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        return sheet.to_python(skip_empty_area=False)


def _data_sheet(book: CalamineWorkbook, known: Collection[str]) -> str:
    """The first visible sheet with the expected header, or else that is more than a note."""
    wanted, sizes = set(map(folded, known)), {}
    visible = [
        each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible
    ]
    for name in visible or book.sheet_names:
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        top = sheet.to_python(nrows=10)
        if len(wanted) > 1 and any(wanted <= set(map(folded, row)) for row in top):
            return name
        sizes[name] = sheet.height * sheet.width
    return next(name for name, size in sizes.items() if size >= max(sizes.values()) / 10)


def _parquet(source: Source, whole: bool) -> Iterator[pd.DataFrame]:
    source.place, source.is_typed = "row", True
    # Spark's old timestamps would overflow in nanoseconds.
    form = arrow_dataset.ParquetFileFormat(coerce_int96_timestamp_unit="us")
    is_folder = source.path.is_dir()  # It may hold other files beside the parts.
    options = {"format": form, "partitioning": "hive", "exclude_invalid_files": is_folder}
    table = arrow_dataset.dataset(source.path, **options)
    parts = sorted(table.get_fragments(), key=lambda part: _in_natural_order(part.path))
    if not parts:
        raise UserError("This is not a file, nor a folder of Parquet files. Check the path.")
    schemas = [table.schema, *(part.physical_schema for part in parts)]
    schema = pa.unify_schemas(schemas, promote_options="permissive")
    table = arrow_dataset.FileSystemDataset(parts, schema, form, table.filesystem)
    rows, first, threads = table.count_rows(), 1, threads_in_use() > 1
    if whole:
        check_room(rows, len(schema))
    pieces = (
        [table.to_table(use_threads=threads)]
        if whole or not rows
        else (
            batch
            for part in parts
            for batch in part.to_batches(
                schema, batch_size=source.chunk_rows(len(schema)), use_threads=False
            )
        )
    )
    for frame in map(from_arrow, pieces):
        yield frame.rename(columns=str).set_axis(pd.RangeIndex(len(frame)) + first)
        first += len(frame)


def _in_natural_order(name: str) -> str:
    """`part.2` comes before `part.10`."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), name)


def _json(source: Source, whole: bool) -> Iterator[pd.DataFrame]:
    with source.text().lines() as stream:
        lines = ((line, text) for line, text in enumerate(stream, 1) if text.strip())
        first = next(lines, (1, "[]"))
        records: Iterator[tuple[int, Any]]
        if first[1].lstrip().startswith("["):
            source.place = "record"
            records = enumerate(_loads(first[0], first[1] + stream.read()), 1)
        else:
            records = ((line, _loads(line, text)) for line, text in chain([first], lines))
        names: dict[str, None] = {}  # a key that is left out is a blank
        for batch in map(dict, batches(records, min(CHUNK_RECORDS, source.chunk_rows(0)))):
            for line, record in batch.items():
                if not isinstance(record, dict):
                    raise CellError("Expected a JSON object of column names and values.", line)
                names.update(dict.fromkeys(record))
            yield pd.DataFrame(list(batch.values()), list(batch), list(names), object)


def _loads(line: int, text: str) -> Any:
    try:
        return json.loads(text.rstrip())
    except json.JSONDecodeError as error:
        message = f"This is not JSON ({error.msg}). Write one object on each line."
        raise CellError(message, line + error.lineno - 1) from None


def _arff(source: Source, whole: bool) -> Iterator[pd.DataFrame]:
    with source.text().lines() as stream:
        attributes, rows = read_arff(stream)
        names = [attribute.name for attribute in attributes]
        for batch in map(dict, batches(rows, None if whole else source.chunk_rows(len(names)))):
            frame = pd.DataFrame(list(batch.values()), list(batch), names, str)
            columns = [each.typed(frame.iloc[:, at]) for at, each in enumerate(attributes)]
            yield pd.concat(columns, axis=1) if columns else frame


_FORMATS = {
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], _workbook),
    **dict.fromkeys([".parquet", ".pq"], _parquet),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], _json),
    ".arff": _arff,
    **dict.fromkeys([".csv", ".tsv", ".txt"], _delimited),
}
