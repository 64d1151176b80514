"""A labelled table, encoded and ready to be split."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from knntune.datasets.fingerprints import fingerprints
from knntune.errors import UserError
from knntune.tables.cells import CellError, text_of
from knntune.tables.encoded import Blocks, Inputs, join
from knntune.tables.schema import Column, Schema
from knntune.tasks.task import Floats, Predictions, Targets, Task

RELATIONS = ("groups", "times", "places", "records", "parents")
# Places are cut into units of this length, so that few related rows lie across a cut.
_UNIT_LENGTH = 3
_HEAVIEST = 1e50  # A sample weight, and its inverse. Squares of their sums must stay finite.


@dataclass(frozen=True, eq=False)
class Dataset:
    """The labelled rows. `task` says what `targets` mean; `rows` count the file's rows from 1.

    The fields from `groups` to `parents` say which rows belong together. The user may give groups
    and times, and `evaluation.dependence` works out the rest.
    """

    values: NDArray[np.float64]
    targets: Targets
    task: Task
    schema: Schema
    target: str  # The name of the label.
    rows: NDArray[np.int64]
    weights: NDArray[np.float64] | None = None  # Sample weights, all above 0.
    groups: NDArray[np.int64] | None = None
    times: NDArray[np.float64] | None = None
    # Positions in the file or in time. Rows less than 1 apart resemble each other.
    places: NDArray[np.float64] | None = None
    records: NDArray[np.int64] | None = None  # A code that only copies share.
    # (rows, 2): the records that a row was interpolated between, or -1 for a real row.
    parents: NDArray[np.int64] | None = None
    notes: tuple[str, ...] = ()
    aside: pd.DataFrame | None = None  # The cells of left-out columns, which may hold a key.
    pinned: frozenset[str] = frozenset()  # Columns that are never left out.
    key: str | None = None  # The column that the user knows the rows by,
    keys: NDArray[np.object_] | None = None  # and its cells, as they are spelt.
    blocks: Blocks = field(default_factory=dict)  # The content of vectors and texts.

    def __len__(self) -> int:
        return len(self.targets)

    @property
    def inputs(self) -> Inputs:
        """The rows as a model takes them."""
        return join(self.values, self.blocks)

    @cached_property
    def strata(self) -> NDArray[np.int32]:
        return self.task.strata(self.targets)

    @cached_property
    def target_codes(self) -> NDArray[np.intp]:
        """From 0, in the order of the targets, and shared only by equal ones."""
        return pd.factorize(self.targets, sort=True)[0]

    def weights_at(self, positions: NDArray[np.intp]) -> NDArray[np.float64]:
        return np.ones(len(positions)) if self.weights is None else self.weights[positions]

    def predicted(
        self, positions: NDArray[np.intp], estimates: Floats, decided: Targets | None = None
    ) -> Predictions:
        """A model's answers for some of the rows, beside their truth."""
        known = self.rows[positions], self.targets[positions], self.weights_at(positions)
        return Predictions(self.task, *known, self.task.widened(estimates), decided)

    @cached_property
    def fingerprints(self) -> NDArray[np.uint64]:
        return fingerprints(self.values)

    def take(self, positions: NDArray[Any]) -> "Dataset":
        """Some of the rows, with the schema and the task of the whole."""
        if len(positions) == len(self) and np.array_equal(positions, np.arange(len(self))):
            return self
        names = ("values", "targets", "rows", "weights", "keys", *RELATIONS)
        arrays = {name: getattr(self, name) for name in names}
        taken = {name: array[positions] for name, array in arrays.items() if array is not None}
        aside = None if self.aside is None else self.aside.iloc[positions]
        blocks = {name: block[positions] for name, block in self.blocks.items()}
        return replace(self, **taken, aside=aside, blocks=blocks)

    def without(self, reasons: Mapping[str, str]) -> "Dataset":
        """The same rows with these columns left out, each for its reason."""
        columns = tuple(
            Column(column.name, "dropped", reasons[column.name])
            if column.name in reasons
            else column
            for column in self.schema.columns
        )
        kept = [name not in reasons for name in self.schema.names]
        values = self.values if all(kept) else self.values.compress(kept, axis=1)
        blocks = {name: block for name, block in self.blocks.items() if name not in reasons}
        schema = replace(self.schema, columns=columns)
        return replace(self, values=values, schema=schema, blocks=blocks)

    @property
    def real(self) -> NDArray[np.intp]:
        """The positions of the rows that were not interpolated from others."""
        if self.parents is None:
            return np.arange(len(self))
        return np.flatnonzero(self.parents[:, 0] < 0)

    @property
    def units(self) -> NDArray[np.int64] | None:
        """A code that related rows share, or None if all rows are independent."""
        if self.groups is not None or self.places is None:
            return self.records if self.groups is None else self.groups
        return (self.places // _UNIT_LENGTH).astype(np.int64)

    def summary(self) -> dict[str, Any]:
        """How the table was read, ready for JSON."""
        return {
            "rows": len(self),
            "target": self.target,
            "task": self.task.name,
            **self.task.summary(self.targets),
            "missing": int(self.schema.find_blanks(self.values).sum()),
            "columns": {column.name: column.kind for column in self.schema.columns},
        }


def check_weights(weights: Floats, index: Any = None) -> None:
    """`index` has the line of each row, if they are a file's."""
    usable = (weights == 0) | (weights >= 1 / _HEAVIEST) & (weights <= _HEAVIEST)
    if not usable.all():
        at = int(usable.argmin())
        raise CellError(
            f"A sample weight is {text_of(weights[at]) or 'blank'}. Give each row 0, or a number "
            f"from {1 / _HEAVIEST:g} to {_HEAVIEST:g}.",
            None if index is None else index[at],
        )
    if not weights.any():
        raise UserError("All sample weights are zero. Give some rows a weight above 0.")
