"""Open users' files, and stream one to predict from. One reader also serves tuning and testing."""

import csv
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pyarrow import ArrowException
from python_calamine import CalamineError

from knntune.errors import UserError, suggest
from knntune.tables.cells import CellError, find_names, text_of
from knntune.tables.encoded import Inputs
from knntune.tables.inference import Hints, respelled
from knntune.tables.rows import Sieve
from knntune.tables.schema import Schema
from knntune.tables.sources import Source
from knntune.tables.table_settings import TableSettings

Table: TypeAlias = Path | str | pd.DataFrame
FRAME = "frame"  # The name of a table that is no file.

_UNREADABLE = (
    OSError,
    EOFError,
    ImportError,
    csv.Error,
    zlib.error,
    lzma.LZMAError,
    tarfile.TarError,
    zipfile.BadZipFile,
    ArrowException,
    CalamineError,
)


class Chunk(NamedTuple):
    """Some rows of a file to predict from."""

    values: Inputs  # Encoded.
    kept: pd.DataFrame  # The columns that are copied to the output, as they are spelt.
    is_data: NDArray[np.bool_]  # False for a line such as a remark, which has no answer.


def read_chunks(
    path: Path | str,
    schema: Schema,
    settings: TableSettings,
    keep: Sequence[str] = (),
    notes: list[str] | None = None,
) -> Iterator[Chunk]:
    """Every row from the header to the last row of data, in order and in bounded memory.

    They come encoded, so that a bad cell is refused here, where its line is known.
    What was skipped or guessed is added to `notes`.
    """
    categories = {column.name: column.categories for column in schema.used}
    sieve = Sieve([] if notes is None else notes, True, categories)
    with reading(path, settings, list(dict.fromkeys([*schema.names, *keep])), sieve) as source:
        spelling, source.wide_cells = None, schema.wide_cells
        for frame in source.chunks():
            if not source.has_header:
                frame = _named_by_position(frame, schema)
            spelling = spelling or respelled(schema, frame, hints_of(source))
            kept = frame[list(dict.fromkeys(find_column(frame, name) for name in keep))]
            if not source.is_typed:
                kept = kept.map(lambda cell: cell if isinstance(cell, str) else text_of(cell))
            is_data = ~frame.index.isin(sieve.clutter)
            yield Chunk(spelling.encode(frame), kept, is_data)


@contextmanager
def reading(
    path: Table, settings: TableSettings, known: Collection[str], sieve: Sieve | None = None
) -> Iterator[Source]:
    """Whatever goes wrong inside is told with the file's name, and its line where that is known."""
    frame = None
    if isinstance(path, pd.DataFrame):
        frame, path = path, FRAME
    source = Source(Path(path).expanduser(), settings, known, sieve or Sieve([]), frame=frame)
    try:
        if frame is None and not source.path.is_file() and not source.path.is_dir():
            problem = "This is not a file" if source.path.exists() else "There is no such file"
            raise UserError(f"{problem}. Check the path.")
        yield source
    except UserError as error:
        row = error.row if isinstance(error, CellError) else None
        place = "" if row is None else f", {source.place} {row}"
        raise UserError(f"{path}{place}: {error}") from None
    except UnicodeError as error:
        raise UserError(f"{path}: {error}. Name the right encoding in table.encoding.") from None
    except _UNREADABLE as error:
        cause = " ".join(str(error).split()).rstrip(".")
        raise UserError(f"{path} cannot be read: {cause}. Check it, or save it again.") from None


def file_of(table: Table | None) -> Path | None:
    return None if table is None or isinstance(table, pd.DataFrame) else Path(table)


def name_of(table: Table | None) -> str | None:
    return file.name if (file := file_of(table)) else None if table is None else FRAME


def hints_of(source: Source) -> Hints:
    return Hints(
        decimal=source.settings.decimal,
        date_order=source.settings.date_order,
        separator=source.separator,
        has_header=source.has_header,
    )


def find_column(frame: pd.DataFrame, name: str) -> str:
    (found,) = find_names([name], frame.columns)
    if len(found) != 1:
        raise UserError(f"There is no column {name!r}. {suggest(name, frame.columns)}")
    return frame.columns[found[0]]


def _named_by_position(frame: pd.DataFrame, schema: Schema) -> pd.DataFrame:
    """A model from a file without a header takes such a file with its label or without."""
    names = [column.name for column in schema.columns]
    if schema.named:
        raise UserError(
            f"No header was found. Add one that names the model's columns, such as "
            f"{schema.names[0]!r}, or give its line in table.header."
        )
    if frame.shape[1] not in (len(names), len(names) + 1):
        raise UserError(f"The rows have {frame.shape[1]} cells: give {len(names)}, or a header.")
    return frame.set_axis(names, axis=1) if frame.shape[1] == len(names) else frame
