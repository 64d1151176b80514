"""What a study may try: the user's `Space`, and its `Scope` on one table."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Annotated, Any, get_args

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    WrapValidator,
    field_validator,
    model_validator,
)

from knntune.datasets.dataset import Dataset
from knntune.errors import UserError, suggest
from knntune.learners import LEARNERS
from knntune.learners.features import count_features
from knntune.learners.scaling import Scaler
from knntune.model.candidate import FIXED_P, Function, Geometry, Metric, Similarity
from knntune.neighbors.costs import INTEGER_POWERS
from knntune.neighbors.votes import TAPERS
from knntune.scores.score import Score
from knntune.tasks import TASKS

_SCALERS, _LEARNINGS = get_args(Scaler), ("none", *LEARNERS)
_CLASS_WEIGHTS = {name for task in TASKS.values() for name in task.class_weights}
_ROUND_VALUES = {"p": (2.0, 1.0, math.inf), "penalty": (1.0,)}  # The usual one comes first.
_LEAST_RANGE = 31  # Curves reach at least this k, as small tables often do best far above √N.
_LARGEST_DRAWN = 8.0  # Beyond it, p hardly differs from infinity.
_LARGE_SEARCH = 3e10  # Rows x rows x features: a search at a fractional p then takes seconds.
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


class Range(BaseModel):
    """Any number between two, drawn on a log scale."""

    model_config = ConfigDict(frozen=True, extra="forbid", ser_json_inf_nan="constants")

    low: float = Field(gt=0, allow_inf_nan=False)
    high: float

    @model_validator(mode="after")
    def _in_order(self) -> "Range":
        if not self.high > self.low:
            raise ValueError("high must be above low")
        return self

    @property
    def drawn(self) -> tuple[float, float]:
        """The part that a sampler draws from."""
        return self.low, self.high if self.high < math.inf else max(_LARGEST_DRAWN, 4 * self.low)

    def exactly(self, wanted: Iterable[float]) -> list[float]:
        """Those of `wanted` that it holds or, if none, its value nearest to the first."""
        first, *_ = wanted = list(wanted)
        inside = [value for value in wanted if self.low <= value <= self.high]
        return inside or [min(max(first, self.low), self.high)]


def _numbers(given: Any, handler: Any) -> Any:
    """A range or a list, so that a mistake is told for the one that was meant."""
    return (
        Range.model_validate(given)
        if isinstance(given, dict | Range)
        else _LIST.validate_python(given)
    )


_LIST: Any = TypeAdapter(Annotated[list[Annotated[float, Field(gt=0)]], _choices()])
Numbers = Annotated[Range | list[float], WrapValidator(_numbers)]
_ANY_P = Range(low=0.5, high=math.inf)
_ANY_PENALTY = Range(low=0.1, high=10)
_BY_DEFAULT = ["none", *(name for name, learner in LEARNERS.items() if learner.by_default)]


class Space(BaseModel):
    """Each list gives the choices."""

    model_config = ConfigDict(frozen=True, extra="forbid", ser_json_inf_nan="constants")

    # Odd numbers. Without a list: from 1 to at least √N, and further if the winner is at the top.
    k: Annotated[list[int] | None, _choices()] = None
    # Minkowski powers, above 0; inf is the largest gap in any column.
    p: Numbers = _ANY_P
    scaler: Annotated[list[Scaler], _choices(_SCALERS)] = list(_SCALERS)
    # How a neighbour's vote falls with its distance.
    weights: Annotated[list[str], _choices(TAPERS)] = list(TAPERS)
    metric_learning: Annotated[list[str], _choices(_LEARNINGS)] = _BY_DEFAULT
    # A factor for how strongly a learned metric is regularised.
    penalty: Numbers = _ANY_PENALTY
    # Names, or from Python also functions of two rows. p applies to "minkowski" alone.
    metric: Annotated[list[Metric | Function], _choices(get_args(Metric))] = ["minkowski"]
    # From Python only: functions of two rows for which larger is nearer, in place of `metric`.
    similarity: Annotated[list[Function] | None, _choices(), Field(exclude=True)] = None
    # For the decision. Without a list, a score that needs a rule gets a tuned one.
    class_weight: Annotated[list[str] | None, _choices(_CLASS_WEIGHTS)] = None

    @field_validator("penalty")
    @classmethod
    def _finite(cls, penalty: Range | list[float]) -> Range | list[float]:
        if math.inf in ([penalty.high] if isinstance(penalty, Range) else penalty):
            raise ValueError("a penalty must be finite")
        return penalty

    @field_validator("k")
    @classmethod
    def _odd(cls, ks: list[int] | None) -> list[int] | None:
        if ks and any(k < 1 or k % 2 == 0 for k in ks):
            raise ValueError("each k must be odd, from 1")
        return ks and sorted(ks)


@dataclass(frozen=True)
class Scope:
    """A space, with the defaults filled in for one table."""

    space: Space
    settings: dict[str, Any]  # The list or range for each field of a geometry, in drawing order.
    choices: dict[str, list[Any]]  # Of weights, and of class weights. They cost no search.
    ks: list[int]  # Of the first curves.
    allowed: list[int]  # The ks that they may grow to.
    textbook_k: int

    @property
    def votes(self) -> list[Any]:
        return list(product(*self.choices.values()))

    @property
    def learns(self) -> bool:
        return any(geometry.metric_learning != "none" for geometry in self.geometries)

    @cached_property
    def geometries(self) -> list[Geometry]:
        """Every search that the lists and the ranges' round values give, the textbook's first."""

        def complete(chosen: dict[str, Any], names: list[str]) -> Iterator[Geometry]:
            if not names:
                yield Geometry(**chosen)
                return
            name, *rest = names
            options, usual = self.options(name, chosen), _ROUND_VALUES.get(name, ())
            values = options.exactly(usual) if isinstance(options, Range) else options
            for value in sorted(values, key=lambda v: (abs(v - usual[0]), v) if usual else ()):
                yield from complete(chosen | {name: value}, rest)

        return list(complete({}, list(self.settings)))

    def options(self, name: str, chosen: Mapping[str, Any]) -> Any:
        """A setting's list or range, given those before it. One that does not apply is fixed."""
        options, metric = self.settings[name], chosen.get("metric", "minkowski")
        learner = LEARNERS.get(chosen.get("metric_learning", "none"))
        if name in ("metric_learning", "scaler"):
            # A user's function is written for the user's columns, unless they ask for others.
            untouched = not isinstance(metric, str) and name not in self.space.model_fields_set
            if untouched or metric == "precomputed":
                return ["none"]
        if name == "metric_learning" and metric == "cosine" and metric not in self.space.metric:
            # It was added for vectors and texts, and so goes only with views of those.
            return [each for each in options if each == "none" or LEARNERS[each].needs] or ["none"]
        if name == "metric_learning" and metric not in ("minkowski", "euclidean"):
            return [each for each in options if not _has_own_metric(each)] or ["none"]
        if name == "p" and (metric != "minkowski" or (learner and learner.metric)):
            return [FIXED_P.get(str(metric), 2.0)]
        is_penalised = learner and (learner.weigh or learner.fit)
        return [1.0] if name == "penalty" and not is_penalised else options

    def ks_for(self, geometry: Geometry) -> list[int]:
        """Some learners do best at a large k, which their first curves should reach."""
        learner = LEARNERS.get(geometry.metric_learning)
        reach = min(learner.reach if learner else 0, 0.75 * self.allowed[-1])
        return [k for k in self.allowed if k <= max(reach, self.ks[-1])]


def make_scope(dataset: Dataset, space: Space, score: Score, rows: int, most_k: int) -> Scope:
    """For a study of so many `rows`, whose smallest fold trains on `most_k`."""
    offered = dataset.task.class_weights
    if set(space.class_weight or ()) - set(offered):
        raise UserError(f"Class weights do not apply to {dataset.task.name}. Leave them out.")
    usual = offered if score.needs_rule else ("none",)
    choices: dict[str, list[Any]] = {
        "weights": sorted(space.weights, key=list(TAPERS).index),
        "class_weight": sorted(space.class_weight or usual, key=offered.index),
    } | ({"class_weight": ["given"]} if dataset.task.goal.class_weights else {})
    allowed = [k for k in space.k or range(1, _MOST_RANGE + 1, 2) if k <= most_k]
    if not allowed:
        raise UserError(f"Every k in the space is above the {most_k} rows of a fold. Lower k.")
    reach = math.inf if space.k else max(_LEAST_RANGE, math.sqrt(rows) + 2)
    ks = [k for k in allowed if k <= reach]
    textbook_k = min(ks, key=lambda k: abs(k - math.sqrt(rows) / 2))
    scope = Scope(space, _settings(dataset, space, rows), choices, ks, allowed, textbook_k)
    _check_precomputed(dataset, scope.geometries)
    return scope


def _settings(dataset: Dataset, space: Space, rows: int) -> dict[str, Any]:
    metrics: list[Any] = [Similarity(function) for function in space.similarity or ()]
    if not metrics or "metric" in space.model_fields_set:
        metrics = space.metric + metrics
    learnings = sorted(space.metric_learning, key=_LEARNINGS.index)
    kinds: set[str] = {column.kind for column in dataset.schema.used}
    if dataset.blocks and metrics == ["minkowski"] and space.p == _ANY_P:
        metrics = [*metrics, "cosine"]
    if learnings == _BY_DEFAULT:
        allows_2 = 2 in (space.p.exactly([2]) if isinstance(space.p, Range) else space.p)
        learnings = ["none"] + [
            name
            for name in learnings[1:]
            if rows <= LEARNERS[name].most_rows
            and (allows_2 or not _has_own_metric(name))
            and _suits(name, kinds, dataset)
        ]
    has_numbers = bool(kinds & {"numeric", "datetime"})
    powers = (
        list(INTEGER_POWERS)
        if rows**2 * count_features(dataset, False) > _LARGE_SEARCH
        else space.p
    )
    return {
        "metric": metrics,
        "metric_learning": learnings,
        "scaler": sorted(space.scaler, key=_SCALERS.index)[: None if has_numbers else 1],
        "p": ([2.0] if dataset.blocks else powers) if space.p == _ANY_P else space.p,
        "penalty": [1.0] if _is_lone(dataset) and space.penalty == _ANY_PENALTY else space.penalty,
    }


def _suits(learning: str, kinds: set[str], dataset: Dataset) -> bool:
    """Beside no other column, a vector or a text needs few learners."""
    if needs := LEARNERS[learning].needs:
        return bool(kinds.intersection(needs))
    return not _is_lone(dataset) or learning == "nonlinear"


def _is_lone(dataset: Dataset) -> bool:
    """Whether the only column is a vector or a text."""
    return len(dataset.schema.used) == len(dataset.blocks) == 1


def _has_own_metric(learning: str) -> bool:
    return learning != "none" and LEARNERS[learning].metric is not None


def _check_precomputed(dataset: Dataset, geometries: list[Geometry]) -> None:
    if any(geometry.metric == "precomputed" for geometry in geometries):
        if len(geometries) > 1:
            raise UserError("Precomputed distances go with no other metric. Give it alone.")
        if dataset.schema.n_categories.any() or dataset.values.shape[1] < dataset.rows.max():
            raise UserError("Precomputed distances must be square: a number for each pair of rows.")
