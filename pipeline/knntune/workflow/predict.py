"""Stream a file through a model."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from knntune.errors import UserError
from knntune.model.reasons import Explainer
from knntune.tables.cells import NESTED
from knntune.tables.encoded import Inputs
from knntune.tables.files import read_chunks
from knntune.tables.table_settings import TableSettings
from knntune.tables.writing import write_csv
from knntune.tracking.folders import foreign_files, is_model
from knntune.workflow.destination import staged
from knntune.workflow.models import read_model

# The answers in memory at one time, in cells: some tens of MB, whatever k and the classes.
BATCH_CELLS = 1_000_000
_LISTS = (
    *(f"neighbor_{each}" for each in ("rows", "labels", "distances", "votes", "ids")),
    "near_columns",
)
# CSV under one of these names would not open.
_OTHER_FORMATS = {".xlsx", ".xls", ".ods", ".json", ".jsonl", ".tsv", ".arff", ".pq", ".zip", ".xz"}


def predict(
    model_uri: str,
    data: Path,
    out: Path | None,
    settings: TableSettings,
    detail: Literal["answer", "reason", "neighbors"],
    keep: Sequence[str],
    on_rows: Callable[[int], None],
) -> list[str]:
    """Write the answers, and return notes on how the file was read."""
    if out:
        _check_output(out, data, Path(model_uri))
    model = read_model(model_uri)
    explainer = Explainer(model)
    listed = (detail != "answer") * sum(member.candidate.k for member in model.members)
    batch_rows = max(
        1, BATCH_CELLS // (model.task.width + model.schema.wide_cells + len(_LISTS) * listed)
    )

    notes: list[str] = []

    as_parquet = out is not None and out.suffix.lower() == ".parquet"

    def answers() -> Iterator[pd.DataFrame]:
        for chunk in read_chunks(data, model.schema, settings, keep, notes):
            for start in range(0, max(1, len(chunk.values)), batch_rows):
                batch = slice(start, start + batch_rows)
                rows, kept, is_data = chunk.values[batch], chunk.kept[batch], chunk.is_data[batch]
                table = _answers(explainer, rows, detail, as_parquet)
                yield _beside(kept, table if is_data.all() else _emptied(table, is_data))
                on_rows(len(rows))

    if out is None:
        _write_csv(answers(), sys.stdout.buffer)
        return notes
    with staged(out) as draft:
        if as_parquet:
            _write_parquet(answers(), draft)
        else:
            with pa.output_stream(draft) as stream:  # compressed if the name says so
                _write_csv(answers(), stream)
    return notes


def _check_output(out: Path, data: Path, model: Path) -> None:
    if _OTHER_FORMATS.intersection(map(str.lower, out.suffixes)):
        raise UserError(f"Cannot write {out} in that format. End it in .csv, .csv.gz or .parquet.")
    if out.exists() and (not out.is_file() or (data.exists() and out.samefile(data))):
        raise UserError(f"{out} is the input, or no ordinary file. Choose another --out.")
    file = out.resolve()
    if data.is_dir() and file.is_relative_to(data.resolve()):
        raise UserError(f"{out} is inside {data}, which is being read. Choose another --out.")
    if file.exists() and is_model(model) and file.is_relative_to(model.resolve()):
        name = file.relative_to(model.resolve()).as_posix()
        if name not in foreign_files(model):
            raise UserError(f"{out} is part of the model that is being read. Choose another --out.")


def _answers(explainer: Explainer, rows: Inputs, detail: str, as_parquet: bool) -> pd.DataFrame:
    """Parquet holds labels in their own type. CSV spells them as the training file did, and has
    its lists in JSON, where a number or a truth is no text.
    """
    form, in_lists = ("typed", "typed") if as_parquet else ("spelt", "plain")
    if detail == "answer":
        return explainer.model.task.answer_table(explainer.model.estimate(rows), form)
    table = explainer.table(rows, form, in_lists)
    return table.drop(columns=list(_LISTS), errors="ignore") if detail == "reason" else table


def _emptied(table: pd.DataFrame, is_data: np.ndarray) -> pd.DataFrame:
    """With no answer in the rows that are no data. Each column keeps its type."""
    nullable = {"b": "boolean", "i": "Int64"}
    table = table.astype(
        {n: nullable[t.kind] for n, t in table.dtypes.items() if t.kind in nullable}
    )
    return table[is_data].reindex(table.index)


def _beside(kept: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
    if clash := [name for name in kept if name in table or name in _LISTS]:
        raise UserError(
            f"The output has a column {clash[0]!r} of its own. Rename yours to keep it."
        )
    return pd.concat([kept.reset_index(drop=True), table], axis=1) if kept.shape[1] else table


def _write_csv(tables: Iterable[pd.DataFrame], stream: IO[bytes]) -> None:
    for number, table in enumerate(tables):
        for name in [
            name for name in table if table[name].dtype == object and name != "prediction"
        ]:
            table[name] = table[name].map(_spell_list, na_action="ignore")
        write_csv(table, stream, header=number == 0)


def _spell_list(cell: Any) -> Any:
    if not isinstance(cell, NESTED):
        return cell
    return json.dumps(
        cell.tolist() if isinstance(cell, np.ndarray) else cell, ensure_ascii=False, default=str
    )


def _write_parquet(tables: Iterator[pd.DataFrame], path: Path) -> None:
    first = pa.Table.from_pandas(next(tables))
    if (at := first.schema.get_field_index("near_columns")) >= 0:  # They may all be empty so far.
        names = pa.array(first.column(at).to_pylist(), pa.list_(pa.string()))
        first = first.set_column(at, "near_columns", names)
    with pq.ParquetWriter(path, first.schema) as writer:
        writer.write(first)
        for table in tables:
            writer.write(pa.Table.from_pandas(table, first.schema))
