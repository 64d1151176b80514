"""From a user's file, frame or array to a `Dataset`."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from pyarrow import default_memory_pool

from knntune.datasets.dataset import Dataset, check_weights
from knntune.errors import UserError, suggest
from knntune.tables.cells import (
    CellError,
    as_texts,
    distinct,
    find_names,
    folded,
    naming_rows,
    text_of,
)
from knntune.tables.encoded import blocks_of, values_of
from knntune.tables.exclusions import GIVES_GROUPS, GIVES_KEYS, GIVES_TIMES, GIVES_WEIGHTS, NO_KEYS
from knntune.tables.files import Table, find_column, hints_of, reading
from knntune.tables.fitting import fit_schema
from knntune.tables.inference import Hints, read_numbers, respelled
from knntune.tables.limits import check_size
from knntune.tables.schema import Column, Schema, as_frame
from knntune.tables.table_settings import TableSettings
from knntune.tasks import TASKS, Classification
from knntune.tasks.choice import choose_task
from knntune.tasks.task import Floats, Labelled, Rows, TargetColumn, Task


class _Kept(NamedTuple):
    """The rows that have a label and a weight above 0."""

    rows: Rows
    label: Labelled
    weights: Floats | None
    notes: tuple[str, ...]


def load_dataset(path: Table, settings: TableSettings, only: Sequence[str] = ()) -> Dataset:
    """Read a table to tune on, and decide what its label means and what each column is.

    If `only` names columns, no other is used.
    """
    roles = {
        GIVES_KEYS: settings.id,
        GIVES_GROUPS: settings.group,
        GIVES_TIMES: settings.time,
        GIVES_WEIGHTS: settings.weight,
    }
    named = [settings.target, *roles.values(), *settings.drop, *settings.kinds]
    if settings.task not in (None, *TASKS):
        raise UserError(f"Unknown task {settings.task!r}. {suggest(settings.task, TASKS)}")
    with reading(path, settings, [name for name in named if name]) as source:
        frame = source.whole()
        if frame.empty:
            raise UserError("The table is empty: it needs a header and rows.")
        key, group, time, weight = (n and find_column(frame, n) for n in roles.values())
        left_out = {find_column(frame, name): "left out on request" for name in settings.drop}
        left_out |= {
            name: why for name, why in zip((key, group, time, weight), roles, strict=True) if name
        }
        if settings.target:
            target = find_column(frame, settings.target)
        else:
            target = _last_column(frame, left_out)
            source.notes.append(f"The last column, {target!r}, is the label.")
        if target in left_out:
            raise UserError(
                f"{target!r} is the label, so it cannot be a drop, id, group, time or weight too."
            )
        kinds = {find_column(frame, name): kind for name, kind in settings.kinds.items()}
        if only:
            wanted = {target, *(find_column(frame, name) for name in only)}
            others = (name for name in frame.columns if name not in wanted)
            left_out = dict.fromkeys(others, "not among the model's columns") | left_out
        hints = replace(hints_of(source), kinds=kinds, left_out=left_out)
        weights = read_numbers(frame, weight, hints)[1] if weight else None
        kept = _keep(frame, weights, lambda rows: _read_label(rows, target, hints, settings.task))
        groups, times = (frame[name] if name else None for name in (group, time))
        dataset = _build(frame.drop(columns=target), kept, target, hints, groups, times)
        dataset = replace(dataset, key=key, keys=_keys(frame[key].iloc[kept.rows]) if key else None)
    del frame, groups, times
    default_memory_pool().release_unused()  # Arrow would keep twice the table's size for reuse.
    return replace(dataset, notes=(*source.notes, *dataset.notes))


def load_like(
    path: Table, schema: Schema, task: Task, label: str, settings: TableSettings
) -> Dataset:
    """Read a test file as an earlier table was read. It has its own group codes, and no times."""
    with reading(path, settings, [*schema.names, label, *filter(None, [settings.id])]) as source:
        frame, hints = source.whole(), hints_of(source)
        target, key, group, weight = (
            name and next(iter(frame.columns[find_names([name], frame.columns)[0]]), None)
            for name in (label, settings.id, settings.group, settings.weight)
        )
        if not target:
            raise UserError(f"A test file needs the label's column, {label!r}. Add it.")
        if settings.weight and not weight:
            raise UserError(
                f"A test file needs the weights' column, {settings.weight!r}. Add it, with 1 in "
                "every row to count them alike."
            )
        weights = read_numbers(frame, weight, hints)[1] if weight else None
        kept = _keep(frame, weights, lambda rows: task.read_like(TargetColumn(rows, target, hints)))
        if not len(kept.rows):
            raise UserError(f"No row has a label in {label!r}, so none can be tested.")
        frame = frame.iloc[kept.rows]
        values = respelled(schema, frame, hints).encode(frame)
    return Dataset(
        values_of(values),
        kept.label.targets,
        kept.label.task,
        schema,
        label,
        kept.rows + 1,
        kept.weights,
        groups=_group_codes(frame[group]) if group else None,
        notes=(*source.notes, *kept.notes),
        key=key,
        keys=_keys(frame[key]) if key else None,
        blocks=blocks_of(values),
    )


def make_dataset(
    X: pd.DataFrame | ArrayLike,
    y: Any,
    groups: ArrayLike | None = None,
    times: ArrayLike | None = None,
    weights: Floats | None = None,
    task: type[Task] = Classification,
) -> Dataset:
    """A frame is read like a file, and a numeric array as it is. Labels keep their type."""
    frame = X.rename(columns=str) if isinstance(X, pd.DataFrame) else as_frame(X).add_prefix("x")
    target = str(getattr(y, "name", None) or "label")
    y = y if isinstance(y, pd.Series | pd.DataFrame) else np.atleast_1d(y)
    beside = [None if cells is None else pd.Series(cells) for cells in (groups, times)]
    if any(len(each) != len(frame) for each in (y, *beside) if each is not None):
        raise UserError(f"X has {len(frame):,} rows: give y, and any groups, one value for each.")
    if not len(frame):
        raise UserError("The table is empty: it needs rows.")
    hints = Hints(has_header=isinstance(X, pd.DataFrame), has_settings=False)
    as_it_is = not hints.has_header and all(dtype.kind in "biuf" for dtype in frame.dtypes)
    kept = _keep(y, weights, lambda labels: task.given(labels, target))
    with naming_rows():
        dataset = _build(frame, kept, target, None if as_it_is else hints, *beside)
    if frame.index.dtype.kind in "iu" and not frame.index.name:
        return dataset
    # An index of dates or keys is no feature, but may show which rows belong together.
    index = pd.DataFrame(index=frame.index[dataset.rows - 1]).reset_index(allow_duplicates=True)
    index.columns = pd.Index(
        f"{name} (index)" if name else "the index" for name in frame.index.names
    )
    aside = [] if dataset.aside is None else [dataset.aside.reset_index(drop=True)]
    return replace(dataset, aside=pd.concat([*aside, index], axis=1))


def _read_label(table: pd.DataFrame, name: str, hints: Hints, task: str | None) -> Labelled:
    column = TargetColumn(table, name, hints)
    if task:
        return TASKS[task].read(column)
    chosen, cause = choose_task(column)
    label = chosen.read(column)
    note = f"The task is {chosen.name}, because {cause}. To choose another, give --task."
    return label._replace(notes=(note, *label.notes))


def _keep(table: Any, weights: Floats | None, read: Callable[[Any], Labelled]) -> _Kept:
    """A row of weight 0 is as good as absent, so its label is not even read."""
    rows = np.arange(len(table)) if weights is None else np.flatnonzero(weights)
    if weights is not None and not len(rows):
        check_weights(weights)
    label = read(table if len(rows) == len(table) else table.take(rows, axis=0))
    lost = {"without a label": len(rows) - len(label.rows), "of weight 0": len(table) - len(rows)}
    notes = [f"{count:,} row(s) {kind} were set aside." for kind, count in lost.items() if count]
    rows = rows[label.rows]
    if weights is not None and len(rows):
        index = table.index[rows] if isinstance(table, pd.DataFrame) else None
        check_weights(weights := weights[rows], index)
    return _Kept(rows, label, weights, (*label.notes, *notes))


def _build(
    frame: pd.DataFrame,
    kept: _Kept,
    target: str,
    hints: Hints | None,
    groups: pd.Series | None,
    times: pd.Series | None,
) -> Dataset:
    """Fit a schema to the kept rows. Without hints, every column is a number and is used."""
    if frame.empty:
        raise UserError("The table is empty: it needs a column beside the label.")
    if frame.columns.has_duplicates:
        twice = frame.columns[frame.columns.duplicated()][0]
        raise UserError(f"Two columns are named {twice!r}: rename one.")
    check_size(*frame.shape)
    task, targets = kept.label.task, kept.label.targets
    if len(kept.rows) < len(frame):
        frame = frame.iloc[kept.rows]
    if hints is None:
        schema = Schema(tuple(Column(name, "numeric") for name in frame.columns), named=False)
        values = schema.encode(frame)
    else:
        strata = task.strata(targets)
        schema, values = fit_schema(frame, strata, lambda v: task.is_copied_by(v, targets), hints)
    aside = [c.name for c in schema.columns if c.kind == "dropped" and c.note not in NO_KEYS]
    return Dataset(
        values_of(values),
        targets,
        task,
        schema,
        target,
        kept.rows + 1,
        kept.weights,
        None if groups is None else _group_codes(groups.iloc[kept.rows]),
        None if times is None else _read_times(times.iloc[kept.rows], hints or Hints()),
        notes=kept.notes,
        aside=frame[aside] if aside else None,
        pinned=frozenset(schema.names if hints is None else hints.kinds),
        blocks=blocks_of(values),
    )


def _last_column(frame: pd.DataFrame, left_out: Collection[str]) -> str:
    """The last that has a role to spare, and is not the trace of a separator at each line's end."""
    for name in reversed(frame.columns):
        trace = name.startswith("Unnamed: ") and not any(map(text_of, frame[name]))
        if name not in left_out and not trace:
            return name
    raise UserError("No column is left for the label: leave fewer out.")


def _keys(cells: pd.Series) -> NDArray[np.object_]:
    codes, values = distinct(cells)
    return np.array([cell if isinstance(cell, str) else text_of(cell) for cell in values], object)[
        codes
    ]


def _group_codes(cells: pd.Series) -> NDArray[np.int64]:
    return as_texts(distinct(cells), folded)[0].astype(np.int64)


def _read_times(cells: pd.Series, hints: Hints) -> Floats:
    name = str(cells.name or "time")
    times = read_numbers(cells.to_frame(name), name, hints, "dates, like 2024-01-31, or numbers")[1]
    if np.isnan(times).any():
        message = f"The time column {name!r} has a blank. Give every labelled row its time."
        raise CellError(message, cells.index[np.isnan(times).argmax()])
    return times
