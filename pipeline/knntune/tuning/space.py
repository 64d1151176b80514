"""What a study may try: the user's `Space`, and its `Scope` on one table."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from itertools import product
from typing import Annotated, Any, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator

from knntune.datasets.dataset import Dataset
from knntune.errors import UserError, suggest
from knntune.learners import LEARNERS
from knntune.learners.scaling import Scaler
from knntune.model.candidate import FIXED_P, Function, Geometry, Metric, Similarity
from knntune.neighbors.votes import TAPERS
from knntune.scores.score import Score
from knntune.tasks import TASKS

_SCALERS, _LEARNINGS = get_args(Scaler), ("none", *LEARNERS)
_CLASS_WEIGHTS = {name for task in TASKS.values() for name in task.class_weights}
_LEAST_RANGE = 31  # Curves reach at least this k, as small tables often do best far above √N.
_MOST_RANGE = 4095  # Where labels are nearly noise, the range would grow to the whole table.


def _choices(names: Collection[str] = ()) -> BeforeValidator:
    """Take one value for a list of one, drop repeats, and name the nearest to a misspelt name."""

    def check(given: Any) -> Any:
        if given is None:
            return None
        many = hasattr(given, "__iter__") and not isinstance(given, str)
        if isinstance(given, dict):
            raise ValueError("give a list of choices")
        values = ["none" if value is None else value for value in (given if many else [given])]
        if not values:
            raise ValueError("give at least one choice")
        for value in values:
            if names and not callable(value) and value not in list(names):
                raise ValueError(f"{value!r} is not a choice. {suggest(value, names)}")
        return [value for i, value in enumerate(values) if value not in values[:i]]

    return BeforeValidator(check)


class Space(BaseModel):
    """Each list gives the choices."""

    model_config = ConfigDict(frozen=True, extra="forbid", ser_json_inf_nan="constants")

    # Odd numbers. Without a list: from 1 to at least √N, and further if the winner is at the top.
    k: Annotated[list[int] | None, _choices()] = None
    # Minkowski powers, above 0; inf is the largest gap in any column.
    p: Annotated[list[Annotated[float, Field(gt=0)]], _choices()] = [
        *(0.5, 0.75, 1.0, 1.25, 1.5, 2.0, 2.5, 3.0, 4.0, 8.0, math.inf)
    ]
    scaler: Annotated[list[Scaler], _choices(_SCALERS)] = list(_SCALERS)
    # How a neighbour's vote falls with its distance.
    weights: Annotated[list[str], _choices(TAPERS)] = list(TAPERS)
    metric_learning: Annotated[list[str], _choices(_LEARNINGS)] = list(_LEARNINGS)
    # Names, or from Python also functions of two rows. p applies to "minkowski" alone.
    metric: Annotated[list[Metric | Function], _choices(get_args(Metric))] = ["minkowski"]
    # From Python only: functions of two rows for which larger is nearer, in place of `metric`.
    similarity: Annotated[list[Function] | None, _choices(), Field(exclude=True)] = None
    # Without a list: all for a score that weighs the classes alike, or else "none".
    class_weight: Annotated[list[str] | None, _choices(_CLASS_WEIGHTS)] = None

    @field_validator("k")
    @classmethod
    def _odd(cls, ks: list[int] | None) -> list[int] | None:
        if ks and any(k < 1 or k % 2 == 0 for k in ks):
            raise ValueError("each k must be odd, from 1")
        return ks and sorted(ks)

    def geometries(self, has_numbers: bool) -> list[Geometry]:
        """Every distinct search, the nearest to the textbook's first."""
        metrics: list[Any] = [Similarity(function) for function in self.similarity or ()]
        if not metrics or "metric" in self.model_fields_set:
            metrics = self.metric + metrics
        return [geometry for metric in metrics for geometry in self._with(metric, has_numbers)]

    def _with(self, metric: Any, has_numbers: bool) -> list[Geometry]:
        if metric == "precomputed":
            return [Geometry(2.0, "none", "none", metric)]

        def choices(name: str, order: Any) -> list[Any]:
            # A user's function is written for the user's columns, unless they ask for others.
            untouched = not isinstance(metric, str) and name not in self.model_fields_set
            return ["none"] if untouched else sorted(getattr(self, name), key=order.index)

        ps = self.p if metric == "minkowski" else [FIXED_P.get(str(metric), 2.0)]
        settings = product(
            choices("metric_learning", _LEARNINGS),
            choices("scaler", _SCALERS)[: None if has_numbers else 1],
            sorted(ps, key=lambda p: (abs(p - 2), p)),
        )
        return [Geometry(p, scaler, learning, metric) for learning, scaler, p in settings]


@dataclass(frozen=True)
class Scope:
    """A space, with the defaults filled in for one table."""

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


def make_scope(dataset: Dataset, space: Space, score: Score, rows: int, most_k: int) -> Scope:
    """For a study of so many `rows`, whose smallest fold trains on `most_k`."""
    geometries = space.geometries(has_numbers=not dataset.schema.n_categories.all())
    _check_precomputed(dataset, geometries)
    offered = dataset.task.class_weights
    if set(space.class_weight or ()) - set(offered):
        raise UserError(f"Class weights do not apply to {dataset.task.name}. Leave them out.")
    usual = ("none",) if score.class_weight == "none" else offered
    choices: dict[str, list[Any]] = {
        "weights": sorted(space.weights, key=list(TAPERS).index),
        "class_weight": sorted(space.class_weight or usual, key=offered.index),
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
