"""Which rows of a table belong together: the finding, its stored form, and how it is told."""

import base64
import io
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from knntune.datasets.dataset import Dataset
from knntune.evaluation.dependence.probe import By
from knntune.scores import scorecard

ASKED = "you asked for that"


@dataclass(frozen=True, eq=False)
class Dependence:
    table: Dataset  # As it was read.
    by: By = "random"
    column: str | None = None
    cause: str = ""  # Why the rows are split so: a clause that follows "because".
    by_stem: bool = False  # Whether a part of the column's text gives the groups.
    left_out: dict[str, str] = field(default_factory=dict)  # Each column, with the reason.
    relations: dict[str, Any] = field(default_factory=dict)  # Fields of a `Dataset`.

    @cached_property
    def dataset(self) -> Dataset:
        """What a study works on."""
        return replace(self.table.without(self.left_out), aside=None, **self.relations)

    @property
    def unrelated(self) -> Dataset:
        """The table as it would be taken with none of this, its keys still among the features."""
        return replace(self.table, groups=None, times=None, aside=None)

    def describe(self, shuffled_error: float | None = None) -> str:
        """One sentence: how the rows are split, why, and what shuffled folds would claim."""
        claim = ""
        if shuffled_error is not None:
            error = scorecard(self.table.task.default_score).error
            figure = error.spell(shuffled_error, 1)
            claim = f"; shuffled folds would have claimed {figure} {error.title}"
        return f"{self._how()}, because {self.cause}{claim}."

    @property
    def is_found(self) -> bool:
        """Whether the rows are kept from shuffling on evidence, and not on request."""
        return self.by != "random" and self.cause != ASKED

    def summary(self, shuffled_error: float | None = None) -> dict[str, Any]:
        """The same, ready for JSON."""
        reason = self.describe(shuffled_error)
        return {
            "by": self.by,
            "column": self.column,
            "reason": reason,
            "shuffled_error": shuffled_error,
        }

    def to_dict(self) -> dict[str, Any]:
        """All but the table. It is stored whole, so that later rules change no study's splits."""
        np.savez_compressed(file := io.BytesIO(), allow_pickle=False, **self.relations)
        plain = ("by", "column", "cause", "by_stem", "left_out")
        arrays = base64.b64encode(file.getvalue()).decode()
        return {name: getattr(self, name) for name in plain} | {"relations": arrays}

    @classmethod
    def from_dict(cls, table: Dataset, saved: dict[str, Any]) -> "Dependence":
        with np.load(io.BytesIO(base64.b64decode(saved["relations"]))) as arrays:
            return replace(cls(table, **saved), relations=dict(arrays))

    def _how(self) -> str:
        dataset, name = self.dataset, repr(self.column)
        if self.by == "group" and dataset.groups is not None:
            key = f"the stem of {name}" if self.by_stem else name if self.column else "a group"
            count = len(np.unique(dataset.groups))
            return f"Rows that share {key} are kept together, in {count:,} groups"
        if self.by == "time":
            return f"Rows are split by time{f' in {name}' * bool(self.column)}, to test later ones"
        if self.by == "order":
            order = f"the order of {name}" if self.column else "the table's order"
            return f"Rows are split into long stretches in {order}"
        if self.by == "copies" and dataset.parents is not None:
            return "Only real rows are tested, and apart from all rows that were made from them"
        if self.by == "copies":
            return "Copies of a row are kept together"
        return "Rows are shuffled into folds"
