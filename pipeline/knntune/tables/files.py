"""Users' files, for tuning, testing and predicting."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from knntune.errors import UserError, suggest
from knntune.tables.dataset import Dataset, make_dataset
from knntune.tables.schema import Schema
from knntune.tables.settings import TableSettings


def _read(path: Path | str) -> pd.DataFrame:
    try:
        return pd.read_csv(path, keep_default_na=False, na_values=[""])
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except pd.errors.EmptyDataError:
        raise UserError(f"{path} is empty: give a table with a header and rows.") from None


def load_dataset(path: Path | str, settings: TableSettings) -> Dataset:
    frame = _read(path)
    target = settings.target or frame.columns[-1]
    apart = [name for name in (target, settings.group, settings.time, *settings.drop) if name]
    for name in apart:
        if name not in frame:
            raise UserError(f"There is no column {name!r}. {suggest(name, frame.columns)}")
    groups, times = (frame[name] if name else None for name in (settings.group, settings.time))
    dataset = make_dataset(frame.drop(columns=apart), frame[target], groups, times)
    notes = () if settings.target else (f"The last column, {target!r}, is the label.",)
    return replace(dataset, notes=notes)


def load_like(path: Path | str, dataset: Dataset, settings: TableSettings) -> Dataset:
    frame = _read(path)
    truth = frame[dataset.target].to_numpy()
    classes = pd.unique(np.concatenate([dataset.classes, truth]))
    labels = pd.Index(classes).get_indexer(truth).astype(np.int32)
    values, rows = dataset.schema.encode(frame), np.arange(1, len(frame) + 1)
    return Dataset(values, labels, classes, dataset.schema, dataset.target, rows)


def read_chunks(
    path: Path | str, schema: Schema, settings: TableSettings
) -> Iterator[pd.DataFrame]:
    yield _read(path)
