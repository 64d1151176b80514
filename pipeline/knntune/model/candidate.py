"""The settings that define one k-NN model."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Literal

from knntune.learners import LEARNERS
from knntune.learners.lineage import Step
from knntune.learners.scaling import Scaler

Metric = Literal["minkowski", "euclidean", "manhattan", "chebyshev", "cosine", "precomputed"]
Function = Callable[..., float]

FIXED_P = {"euclidean": 2.0, "manhattan": 1.0, "chebyshev": math.inf}


@dataclass(frozen=True)
class Similarity:
    """A metric for which larger is nearer."""

    function: Function


@dataclass(frozen=True)
class Geometry:
    """The settings that decide who the neighbours are. A study searches each geometry once."""

    p: float = 2.0
    scaler: Scaler = "standard"
    metric_learning: str = "none"
    # A user's function may have no hash.
    metric: Metric | Function | Similarity = field(default="minkowski", hash=False)
    penalty: float = 1.0  # A factor for the regularisation of the learned metric.

    @property
    def step(self) -> Step:
        return Step(self.scaler, self.metric_learning, self.penalty)

    @property
    def searched_by(self) -> Any:
        """The metric between its points."""
        learner = LEARNERS.get(self.metric_learning)
        return (learner and learner.metric) or self.metric


@dataclass(frozen=True)
class Candidate(Geometry):
    """A geometry, and how its neighbours vote."""

    k: int = 1
    vote: str = "uniform"
    class_weight: str = "none"  # It bears on the decision, and not on the probabilities.
    smoothing: float = 0.0  # The share of probability that is spread evenly over the classes.

    @property
    def geometry(self) -> Geometry:
        return Geometry(*(getattr(self, each.name) for each in fields(Geometry)))

    @property
    def params(self) -> dict[str, Any]:
        """The settings that a study searches, as plain values."""
        return {
            "k": self.k,
            "p": self.p,
            "scaler": self.scaler,
            "weights": self.vote,
            "metric_learning": self.metric_learning,
            "penalty": self.penalty,
            "metric": name_metric(self.metric),
            "class_weight": self.class_weight,
        }

    def describe(self) -> str:
        distance = f"p={self.p:.3g}" if self.metric == "minkowski" else name_metric(self.metric)
        parts = (
            f"k={self.k}",
            distance if self.searched_by is self.metric else None,
            "unscaled" if self.scaler == "none" else f"{self.scaler} scaler",
            None if self.metric_learning == "none" else LEARNERS[self.metric_learning].description,
            None if self.penalty == 1 else f"penalty {self.penalty:.2g}",
            f"{self.vote} votes",
            None if self.class_weight == "none" else f"{self.class_weight} decisions",
        )
        return ", ".join(filter(None, parts))

    def to_dict(self) -> dict[str, Any]:
        """For JSON, which has no infinity. Only a metric with a name can be read back."""
        return self.params | {"p": repr(self.p), "smoothing": self.smoothing}

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> "Candidate":
        given: dict[str, Any] = saved | {"p": float(saved["p"])}
        return cls(vote=given.pop("weights"), **given)


def describe_blend(members: Sequence[tuple[Candidate, float]]) -> str:
    """Each setting with its share, or the only one."""
    if len(members) == 1:
        return members[0][0].describe()
    return "a blend of " + "; ".join(f"{share:.0%} {each.describe()}" for each, share in members)


def name_metric(metric: str | Function | Similarity) -> str:
    function = metric.function if isinstance(metric, Similarity) else metric
    return function if isinstance(function, str) else getattr(function, "__name__", repr(function))
