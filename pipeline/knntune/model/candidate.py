"""The settings that define one k-NN model."""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any, Literal

Scaler = Literal["standard", "minmax", "rank", "none"]
Learning = Literal["none", "weights", "linear", "nonlinear", "sparse"]
Weights = Literal["uniform", "distance", "triangular", "quadratic"]
ClassWeight = Literal["none", "sqrt", "balanced"]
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
    metric_learning: Learning = "none"
    metric: Metric | Function | Similarity = field(
        default="minkowski", hash=False
    )  # May have none.


@dataclass(frozen=True)
class Candidate(Geometry):
    """A geometry, and how its neighbours vote."""

    k: int = 1
    weights: Weights = "uniform"
    class_weight: ClassWeight = "none"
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
            "weights": self.weights,
            "metric_learning": self.metric_learning,
            "metric": name_metric(self.metric),
            "class_weight": self.class_weight,
        }

    def describe(self) -> str:
        learned = {
            "weights": "learned column weights",
            "linear": "learned linear map",
            "nonlinear": "learned nonlinear map",
            "sparse": "linear map of few columns",
        }
        parts = (
            f"k={self.k}",
            f"p={self.p:g}" if self.metric == "minkowski" else name_metric(self.metric),
            "unscaled" if self.scaler == "none" else f"{self.scaler} scaler",
            learned.get(self.metric_learning),
            f"{self.weights} votes",
            None if self.class_weight == "none" else f"{self.class_weight} class weights",
        )
        return ", ".join(filter(None, parts))

    def to_dict(self) -> dict[str, Any]:
        """For JSON, which has no infinity. Only a metric with a name can be read back."""
        return asdict(self) | {"p": repr(self.p), "metric": name_metric(self.metric)}

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> "Candidate":
        return replace(cls(**saved), p=float(saved["p"]))


def name_metric(metric: str | Function | Similarity) -> str:
    function = metric.function if isinstance(metric, Similarity) else metric
    return function if isinstance(function, str) else getattr(function, "__name__", repr(function))
