"""Stream a file through a model."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from knntune.errors import UserError
from knntune.model.fitted import Model
from knntune.model.saved import load_model
from knntune.tables.files import read_chunks
from knntune.tables.settings import TableSettings
from knntune.tables.writing import write_csv
from knntune.tracking.layout import ARRAYS, is_model
from knntune.workflow.destination import staged

# The answers in memory at one time, in cells: some tens of MB, whatever k and the classes.
BATCH_CELLS = 1_000_000
# CSV under one of these names would not open.
_OTHER_FORMATS = {".xlsx", ".xls", ".ods", ".json", ".jsonl", ".tsv", ".arff", ".pq", ".zip", ".xz"}


def predict(
    model_uri: str,
    data: Path,
    out: Path | None,
    settings: TableSettings,
    explain: bool,
    on_rows: Callable[[int], None],
) -> list[str]:
    """Write the answers, and return notes on how the file was read."""
    if out and _OTHER_FORMATS.intersection(map(str.lower, out.suffixes)):
        raise UserError(f"Cannot write {out} in that format. End it in .csv, .csv.gz or .parquet.")
    if out and out.exists() and (not out.is_file() or (data.exists() and out.samefile(data))):
        raise UserError(f"{out} is the input, or no ordinary file. Choose another --out.")
    model = read_model(model_uri)
    batch_rows = max(1, BATCH_CELLS // (len(model.classes) + 4 * explain * model.candidate.k))

    notes: list[str] = []

    def answers() -> Iterator[pd.DataFrame]:
        for chunk in read_chunks(data, model.schema, settings, notes):
            for start in range(0, max(1, len(chunk)), batch_rows):
                batch = chunk.iloc[start : start + batch_rows]
                yield _explained(model, batch) if explain else _answers(model, batch)
                on_rows(len(batch))

    if out is None:
        _write_csv(answers(), sys.stdout.buffer)
        return notes
    with staged(out) as draft:
        if out.suffix.lower() == ".parquet":
            _write_parquet(answers(), draft)
        else:
            with pa.output_stream(draft) as stream:  # compressed if the name says so
                _write_csv(answers(), stream)
    return notes


def read_model(uri: str) -> Model:
    """The model in a folder or at a model URI. None of the code stored with it is run."""
    with TemporaryDirectory() as scratch:
        folder = Path(uri)
        if ":" in uri and not folder.exists():
            from knntune.tracking.registry import download_model  # MLflow is slow to import

            folder = download_model(uri, Path(scratch))
        if not is_model(folder):
            raise UserError(
                f"There is no knntune model at {uri}. Give the --out folder of `knntune tune` or "
                "`knntune export`, or a model URI."
            )
        return load_model(folder / ARRAYS)


def _answers(model: Model, rows: pd.DataFrame) -> pd.DataFrame:
    return _table(model, model.predict_proba(rows))


def _explained(model: Model, rows: pd.DataFrame) -> pd.DataFrame:
    why = model.explain(rows)
    return _table(model, why.probabilities).assign(
        far=why.far,
        neighbor_rows=list(why.rows),
        neighbor_labels=list(why.labels),
        neighbor_distances=list(why.distances),
        neighbor_votes=list(why.votes),
    )


def _table(model: Model, probabilities: np.ndarray) -> pd.DataFrame:
    table = pd.DataFrame(probabilities, columns=[f"probability_{c}" for c in model.classes])
    table.insert(0, "prediction", model.classes[probabilities.argmax(axis=1)])
    return table


def _write_csv(tables: Iterable[pd.DataFrame], stream: IO[bytes]) -> None:
    for number, table in enumerate(tables):
        for name in table.filter(regex="^neighbor_"):
            table[name] = [json.dumps(row.tolist(), ensure_ascii=False) for row in table[name]]
        write_csv(table, stream, header=number == 0)


def _write_parquet(tables: Iterator[pd.DataFrame], path: Path) -> None:
    first = pa.Table.from_pandas(next(tables))
    with pq.ParquetWriter(path, first.schema) as writer:
        writer.write(first)
        for table in tables:
            writer.write(pa.Table.from_pandas(table, first.schema))
