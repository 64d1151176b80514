"""What a study will try on one table: its space, with the defaults filled in."""

import math
from dataclasses import dataclass
from itertools import product
from typing import Any, get_args

from knntune.errors import UserError
from knntune.evaluation.scores import PER_CLASS
from knntune.model.candidate import ClassWeight, Geometry, Weights
from knntune.tables.dataset import Dataset
from knntune.tuning.study_settings import StudySettings

_LEAST_RANGE = 31  # Curves reach at least this k, as small tables often do best far above √N.
_MOST_RANGE = 4095  # Where labels are nearly noise, the range would grow to the whole table.


@dataclass(frozen=True)
class Scope:
    geometries: list[Geometry]
    choices: dict[str, list[Any]]  # Of weights, and of class weights.
    ks: list[int]  # Of the first curves.
    allowed: list[int]  # The ks that they may grow to.
    textbook_k: int

    @property
    def votes(self) -> list[Any]:
        return list(product(*self.choices.values()))

    @property
    def learns(self) -> bool:
        return any(geometry.metric_learning != "none" for geometry in self.geometries)


def make_scope(dataset: Dataset, settings: StudySettings, rows: int, most_k: int) -> Scope:
    """For a study of so many `rows`, whose smallest fold trains on `most_k`."""
    space = settings.space
    geometries = space.geometries(has_numbers=not dataset.schema.n_categories.all())
    _check_precomputed(dataset, geometries)
    usual = get_args(ClassWeight) if settings.scoring in PER_CLASS else ("none",)
    choices: dict[str, list[Any]] = {
        "weights": sorted(space.weights, key=get_args(Weights).index),
        "class_weight": sorted(space.class_weight or usual, key=get_args(ClassWeight).index),
    }
    allowed = [k for k in space.k or range(1, _MOST_RANGE + 1, 2) if k <= most_k]
    if not allowed:
        raise UserError(f"Every k in the space is above the {most_k} rows of a fold. Lower k.")
    reach = math.inf if space.k else max(_LEAST_RANGE, math.sqrt(rows) + 2)
    ks = [k for k in allowed if k <= reach]
    textbook_k = min(ks, key=lambda k: abs(k - math.sqrt(rows) / 2))
    return Scope(geometries, choices, ks, allowed, textbook_k)


def _check_precomputed(dataset: Dataset, geometries: list[Geometry]) -> None:
    if any(geometry.metric == "precomputed" for geometry in geometries):
        if len(geometries) > 1:
            raise UserError("Precomputed distances go with no other metric. Give it alone.")
        if dataset.schema.n_categories.any() or dataset.values.shape[1] < dataset.rows.max():
            raise UserError("Precomputed distances must be square: a number for each pair of rows.")
