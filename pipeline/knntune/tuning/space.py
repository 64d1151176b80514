"""What a study may try. Each list gives the choices."""

import math
from itertools import product
from typing import Annotated, Any, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator

from knntune.errors import suggest
from knntune.model.candidate import (
    FIXED_P,
    ClassWeight,
    Function,
    Geometry,
    Learning,
    Metric,
    Scaler,
    Similarity,
    Weights,
)


def _choices(names: Any = None) -> BeforeValidator:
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
            if names and not callable(value) and value not in get_args(names):
                raise ValueError(f"{value!r} is not a choice. {suggest(value, get_args(names))}")
        return [value for i, value in enumerate(values) if value not in values[:i]]

    return BeforeValidator(check)


class Space(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", ser_json_inf_nan="constants")

    # Odd numbers. Without a list: from 1 to at least √N, and further if the winner is at the top.
    k: Annotated[list[int] | None, _choices()] = None
    # Minkowski powers, above 0; inf is the largest gap in any column.
    p: Annotated[list[Annotated[float, Field(gt=0)]], _choices()] = [
        *(0.5, 0.75, 1.0, 1.25, 1.5, 2.0, 2.5, 3.0, 4.0, 8.0, math.inf)
    ]
    scaler: Annotated[list[Scaler], _choices(Scaler)] = list(get_args(Scaler))
    # How a neighbour's vote falls with its distance.
    weights: Annotated[list[Weights], _choices(Weights)] = list(get_args(Weights))
    # "weights" learns a weight for each column and "linear" and "nonlinear" a map on top of them;
    # "sparse" is "linear" on only the columns that clearly help.
    metric_learning: Annotated[list[Learning], _choices(Learning)] = list(get_args(Learning))
    # Names, or from Python also functions of two rows. p applies to "minkowski" alone.
    metric: Annotated[list[Metric | Function], _choices(Metric)] = ["minkowski"]
    # From Python only: functions of two rows for which larger is nearer, in place of `metric`.
    similarity: Annotated[list[Function] | None, _choices(), Field(exclude=True)] = None
    # Without a list: all three for balanced_accuracy and f1_macro, or else "none".
    class_weight: Annotated[list[ClassWeight] | None, _choices(ClassWeight)] = None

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
            return ["none"] if untouched else sorted(getattr(self, name), key=get_args(order).index)

        ps = self.p if metric == "minkowski" else [FIXED_P.get(str(metric), 2.0)]
        settings = product(
            choices("metric_learning", Learning),
            choices("scaler", Scaler)[: None if has_numbers else 1],
            sorted(ps, key=lambda p: (abs(p - 2), p)),
        )
        return [Geometry(p, scaler, learning, metric) for learning, scaler, p in settings]
