"""Users' files, for tuning, testing and predicting. One reader serves all three."""

import csv
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pyarrow import ArrowException, default_memory_pool
from python_calamine import CalamineError

from knntune.errors import UserError, suggest
from knntune.tables.cells import CellError, find_names, quoted, text_of
from knntune.tables.dataset import Dataset, build_dataset, group_codes, labelled_rows
from knntune.tables.exclusions import GIVES_GROUPS, GIVES_TIMES
from knntune.tables.inference import Hints, respelled
from knntune.tables.labels import labels_like, written_labels
from knntune.tables.rows import Sieve
from knntune.tables.schema import Schema
from knntune.tables.sources import Source
from knntune.tables.table_settings import TableSettings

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


def load_dataset(path: Path | str, settings: TableSettings) -> Dataset:
    """Read a table to tune on, and decide what each of its columns is."""
    named = [settings.target, settings.group, settings.time, *settings.drop, *settings.kinds]
    with _reading(path, settings, [name for name in named if name]) as source:
        frame = source.whole()
        if frame.empty:
            raise UserError("The table is empty: it needs a header and rows.")
        group, time = (_column(frame, n) if n else None for n in (settings.group, settings.time))
        left_out = {_column(frame, name): "left out on request" for name in settings.drop}
        if group:
            left_out[group] = GIVES_GROUPS
        if time:
            left_out[time] = GIVES_TIMES
        if settings.target:
            target = _column(frame, settings.target)
        else:
            target = _last_column(frame, left_out)
            source.notes.append(f"The last column, {target!r}, is the label.")
        if target in left_out:
            raise UserError(f"{target!r} is the label, so it cannot be a drop, group or time too.")
        kinds = {_column(frame, name): kind for name, kind in settings.kinds.items()}
        labels, notes = written_labels(frame[target], kinds.get(target) == "categorical")
        if len(labels.classes) == 1 and notes:
            raise UserError(f"The label {target!r} has one class, as {notes[-1]}")
        source.notes.extend(notes)
        hints = replace(_hints(source), kinds=kinds, left_out=left_out)
        groups, times = (frame[name] if name else None for name in (group, time))
        dataset = build_dataset(frame.drop(columns=target), labels, target, hints, groups, times)
    del frame, groups, times
    default_memory_pool().release_unused()  # Arrow would keep twice the table's size for reuse.
    return replace(dataset, notes=(*source.notes, *dataset.notes))


def load_like(path: Path | str, dataset: Dataset, settings: TableSettings) -> Dataset:
    """Read a test file by the dataset's schema. It has its own group codes, and no times."""
    with _reading(path, settings, [*dataset.schema.names, dataset.target]) as source:
        frame = source.whole()
        if not find_names([dataset.target], frame.columns)[0]:
            raise UserError(f"A test file needs the label's column, {dataset.target!r}. Add it.")
        cells = frame[_column(frame, dataset.target)]
        codes, classes, class_names = labels_like(cells, dataset.classes, dataset.class_names)
        kept, notes = labelled_rows(codes)
        if not len(kept):
            raise UserError(f"No row has a label in {dataset.target!r}, so none can be tested.")
        if codes[kept].min() >= len(dataset.classes):
            raise UserError(
                f"None of its labels, such as {quoted(classes[-1])}, is one of the table's, such "
                f"as {quoted(classes[0])}. Spell them alike in both files."
            )
        frame = frame.iloc[kept]
        values = respelled(dataset.schema, frame, _hints(source)).encode(frame)
        found = find_names([settings.group], frame.columns)[0] if settings.group else []
    return Dataset(
        values,
        codes[kept],
        classes,
        class_names,
        dataset.schema,
        dataset.target,
        rows=kept + 1,
        groups=group_codes(frame.iloc[:, found[0]]) if found else None,
        notes=(*source.notes, *notes),
    )


class Chunk(NamedTuple):
    """Some rows of a file to predict from."""

    values: NDArray[np.float64]  # Encoded.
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
    with _reading(path, settings, list(dict.fromkeys([*schema.names, *keep])), sieve) as source:
        spelling = None
        for frame in source.chunks():
            if not source.has_header:
                frame = _named_by_position(frame, schema)
            spelling = spelling or respelled(schema, frame, _hints(source))
            kept = frame[list(dict.fromkeys(_column(frame, name) for name in keep))]
            if not source.is_typed:
                kept = kept.map(lambda cell: cell if isinstance(cell, str) else text_of(cell))
            is_data = ~frame.index.isin(sieve.clutter)
            yield Chunk(spelling.encode(frame), kept.reset_index(drop=True), is_data)


@contextmanager
def _reading(
    path: Path | str, settings: TableSettings, known: Collection[str], sieve: Sieve | None = None
) -> Iterator[Source]:
    """Whatever goes wrong inside is told with the file's name, and its line where that is known."""
    source = Source(Path(path).expanduser(), settings, known, sieve or Sieve([]))
    try:
        if not source.path.is_file() and not source.path.is_dir():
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


def _hints(source: Source) -> Hints:
    return Hints(
        decimal=source.settings.decimal,
        date_order=source.settings.date_order,
        separator=source.separator,
        has_header=source.has_header,
    )


def _column(frame: pd.DataFrame, name: str) -> str:
    (found,) = find_names([name], frame.columns)
    if len(found) != 1:
        raise UserError(f"There is no column {name!r}. {suggest(name, frame.columns)}")
    return frame.columns[found[0]]


def _last_column(frame: pd.DataFrame, left_out: Collection[str]) -> str:
    """The last that has a role to spare, and is not the trace of a separator at each line's end."""
    for name in reversed(frame.columns):
        trace = name.startswith("Unnamed: ") and not any(map(text_of, frame[name]))
        if name not in left_out and not trace:
            return name
    raise UserError("No column is left for the label: leave fewer out.")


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
