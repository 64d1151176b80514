"""What a task must say. A k-NN model averages its training rows' targets, and only a task knows
what they mean.

Three arrays pass through a task. `targets` are the training rows' labels as it has encoded them.
`averages` are what the neighbours' vote gives for each query; they can be averaged again, over a
model's members. `estimates` are what it concludes from those, and decides by.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from knntune.errors import UserError
from knntune.neighbors.votes import Ballots, Poll
from knntune.tables.inference import Hints, Numbers, read_numbers

Floats = NDArray[np.float64]
Targets = NDArray[Any]
Rows = NDArray[np.intp]

FEW_INDICATORS = 16


@dataclass(frozen=True, eq=False)
class TargetColumn:
    """A file's label, in the table that may show how its numbers are spelt."""

    table: pd.DataFrame
    name: str
    hints: Hints

    @property
    def cells(self) -> pd.Series:
        return self.table[self.name]

    @cached_property
    def numbers(self) -> Numbers:
        return read_numbers(self.table, self.name, self.hints)


class Labelled(NamedTuple):
    """A label that has been read."""

    task: "Task"
    rows: Rows  # The positions of the rows that have one.
    targets: Targets  # Of those rows.
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Answers:
    """What a score sees: a model's answers for some rows, at each of several k."""

    truth: Targets
    weights: Floats  # The rows' sample weights.


@dataclass(frozen=True, eq=False)
class Predictions:
    """A model's estimates for rows that it has not seen, beside the truth."""

    task: "Task"
    rows: NDArray[np.integer]  # Each row's number in its file.
    truth: Targets
    weights: Floats
    estimates: Floats
    decided: Targets | None = None  # If not by this task, as where several models' are pooled.

    @cached_property
    def predicted(self) -> Targets:
        return self.task.decide(self.estimates) if self.decided is None else self.decided

    def take(self, positions: Rows) -> "Predictions":
        arrays: tuple[Any, ...] = self.rows, self.truth, self.weights, self.estimates
        return Predictions(self.task, *(array[positions] for array in (*arrays, self.predicted)))


class Goal(NamedTuple):
    """What the user asks of the decisions, beside a good score."""

    positive: Any = None  # The label of the class to find.
    min_precision: float | None = None
    min_recall: float | None = None
    class_weights: dict[str, float] | None = None  # By label. The class weight "given" uses them.


class Aim(NamedTuple):
    """What a decision rule is tuned for: the `gain` of its answers, or else a class weight."""

    gain: Callable[[Answers], Floats] | None = None
    class_weight: str = "none"


def effective_rows(weights: NDArray[Any]) -> float:
    """How many rows of equal weight these are worth, by Kish's formula."""
    return float(weights.sum() ** 2 / np.square(weights).sum())


class SoftLoss(NamedTuple):
    """What a metric is learned by, given how each row's soft neighbours miss it on average."""

    each: Callable[[Floats], Floats]  # From the misses to each row's loss.
    # For a kernel, its slope at a miss m is (a + b * m) / (c + d * m), with these four.
    slope: tuple[float, float, float, float]
    # From their mean to what is descended, on the scale of a log-likelihood, and its slope.
    total: Callable[[float], tuple[float, float]] = lambda mean: (mean, 1.0)


class MeanLoss(NamedTuple):
    """The mean of the test rows' losses, and how far it can be trusted."""

    mean: float
    variance: float  # Of the mean, from how the clusters of related rows differ.
    rows: float  # The effective number of rows, given their sample weights,
    clusters: float  # and of clusters.
    quantile: float  # The standard errors in a 95% margin.


class Confusions(NamedTuple):
    """A chart of counts, with the true class down and the predicted class across."""

    counts: NDArray[np.intp]
    classes: NDArray[Any]
    title: str = "Confusion matrix"


class Scatter(NamedTuple):
    """A chart of points, around a line through the origin on which they should lie."""

    title: str
    subtitle: str
    x_name: str
    y_name: str
    x: Floats
    y: Floats
    slope: float


class Tradeoff(NamedTuple):
    """A chart of one share against another, beside a line to compare it with."""

    title: str
    subtitle: str
    x_name: str
    y_name: str
    lines: dict[str, tuple[Any, Any]]  # The model's, that line, and any one point to mark.


class Table(NamedTuple):
    """Text in rows. In the report, a float is a share that is drawn as a bar."""

    headers: list[str]
    rows: list[list[Any]]
    words: tuple[int, ...] = (0,)  # The columns that hold words, and not numbers.
    footnote: str = ""


class Review(NamedTuple):
    """Where a model goes wrong on the test rows."""

    heading: str
    charts: dict[str, Confusions | Scatter | Tradeoff]  # By the name of the file.
    table: Table  # For the report,
    brief: Table  # and for a terminal.


class Task(ABC):
    """An instance holds what was learned of one label, such as its classes, and is frozen."""

    name: ClassVar[str]
    # The names of scores. Every trial logs the curves of the first two. The third is the default
    # to tune for, and ranks trials as the error does. The last is smooth, and decides among equals.
    error_score: ClassVar[str]
    fit_score: ClassVar[str]
    default_score: ClassVar[str]
    smooth_score: ClassVar[str]
    # What the baselines are called: one that ignores the columns, and a linear model.
    constant_rival: ClassVar[str]
    linear_rival: ClassVar[str]
    details: ClassVar[str]  # The parameter that asks a served model for `detail_table`.
    has_order: ClassVar[bool]  # Whether two targets differ by an amount, or just differ.
    soft_loss: ClassVar[SoftLoss]
    class_weights: ClassVar[tuple[str, ...]] = ("none",)  # The choices that a space may have.
    smoothings: ClassVar[Floats] = np.zeros(1)  # Among which the folds choose, at each k.
    floor_score: ClassVar[str] = ""  # The default to tune for, if the goal has a floor.

    # Reading the label.

    @classmethod
    @abstractmethod
    def read(cls, column: TargetColumn) -> Labelled:
        """From a file."""

    @classmethod
    @abstractmethod
    def given(cls, y: Any, name: str) -> Labelled:
        """From Python, where values are taken as they are."""

    @abstractmethod
    def read_like(self, column: TargetColumn) -> Labelled:
        """From a test file, by what the training file showed."""

    def with_goal(self, goal: Goal) -> Self:
        if asked := [name for name, value in goal._asdict().items() if value is not None]:
            raise UserError(f"{asked[0]} does not apply to {self.name}. Leave it out.")
        return self

    @property
    def goal(self) -> Goal:
        """With its defaults filled in."""
        return Goal()

    @abstractmethod
    def strata(self, targets: Targets) -> NDArray[np.int32]:
        """Codes from 0 for rows with like targets, which folds and samples deal out evenly."""

    @abstractmethod
    def is_copied_by(self, values: Floats, targets: Targets) -> bool:
        """Whether an encoded column is the label over again."""

    @abstractmethod
    def summary(self, targets: Targets) -> dict[str, Any]:
        """Ready for JSON."""

    @abstractmethod
    def describe(self, targets: Targets) -> str:
        """The same, as a phrase."""

    @property
    def names(self) -> list[str]:
        """What the encoded targets stand for, where that is not themselves."""
        return []

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """For a model's JSON."""

    @classmethod
    @abstractmethod
    def from_dict(cls, saved: dict[str, Any], targets: Targets) -> Self:
        """Raises ValueError if it does not fit the targets that were saved with it."""

    # Learning a metric.

    @abstractmethod
    def indicators(self, targets: Targets, most: int = FEW_INDICATORS) -> Floats:
        """A few columns whose means in a category are its target encoding."""

    @abstractmethod
    def soft_targets(self, targets: Targets) -> Floats:
        """As the loss compares them: small enough for float32."""

    # Voting.

    @property
    @abstractmethod
    def width(self) -> int:
        """The columns of `estimates`."""

    @abstractmethod
    def ballots(self, targets: Targets, weights: Floats | None) -> Ballots: ...

    @abstractmethod
    def bin_weights(self, targets: Targets, weights: Floats | None, class_weight: str) -> Floats:
        """A factor for the votes in each of the ballots' bins."""

    @abstractmethod
    def count(
        self, poll: Poll, ks: NDArray[np.int64], truth: Targets, weights: Floats, whole: bool
    ) -> Answers:
        """At each of the ascending `ks`. `whole` asks for all that a ranking of rows needs."""

    def reach(self, k: int) -> int:
        """The neighbours that `averages` would like to see."""
        return k

    @abstractmethod
    def averages(self, poll: Poll, k: int, smoothing: float) -> Floats: ...

    @abstractmethod
    def winners(self, poll: Poll, k: int) -> Targets:
        """What one vote decides, where no estimates are wanted."""

    # Answering.

    @abstractmethod
    def residuals(self, averages: Floats, truth: Targets) -> Floats:
        """(rows, columns), linear in the averages. A blend makes their squares least."""

    @abstractmethod
    def calibrated(self, held_out: Predictions, aim: Aim) -> Self:
        """With what `conclude` and `decide` learn from the averages of rows that were held out."""

    def has_rule(self, aim: Aim) -> bool:
        """Whether `decide` has anything to learn."""
        return False

    def with_rule(self, held_out: Predictions, aim: Aim) -> Self:
        """With that alone, learned from estimates."""
        return self

    @property
    def threshold(self) -> float | None:
        return None

    def justify(self, estimates: Floats) -> list[str]:
        """For each row, a sentence and a space, if its answer does not follow from the vote."""
        return [""] * len(estimates)

    def describe_rule(self) -> Iterator[str]:
        return iter(())

    @abstractmethod
    def conclude(self, averages: Floats) -> Floats: ...

    @abstractmethod
    def decide(self, estimates: Floats) -> Targets: ...

    @abstractmethod
    def decode(self, targets: Targets, form: str = "typed") -> NDArray[Any]:
        """As the user's labels: `typed` for Python, `spelt` for CSV, or `plain` for JSON."""

    @abstractmethod
    def detail_table(self, estimates: Floats) -> pd.DataFrame: ...

    @abstractmethod
    def answer_table(self, estimates: Floats, form: str) -> pd.DataFrame:
        """What `knntune predict` writes: `prediction`, and what stands behind it."""

    # Testing.

    def widened(self, estimates: Floats) -> Floats:
        """A training file's estimates, for this task of a test file."""
        return estimates

    @abstractmethod
    def answers(self, test: Predictions) -> Answers:
        """As for a single k."""

    @abstractmethod
    def losses(self, test: Predictions) -> Floats:
        """For each row. The error follows from their mean."""

    @abstractmethod
    def error_bounds(self, loss: MeanLoss | None) -> tuple[float, float]:
        """The error's 95% interval. From less than two clusters of rows, nothing is known."""

    @abstractmethod
    def constant(self, targets: Targets, weights: Floats | None) -> Floats:
        """One row of estimates, for a baseline that ignores the columns."""

    @abstractmethod
    def rivals(self) -> tuple[Any, Any]:
        """A linear model and a forest of scikit-learn's."""

    @abstractmethod
    def rival_estimates(
        self, fit: Callable[[Targets], Any], targets: Targets, queries: Floats
    ) -> Floats:
        """Those of the model that `fit` gives for the targets. The queries may be sparse."""

    @abstractmethod
    def verdicts(self, test: Predictions) -> Iterator[str]:
        """What the test rows show beside the error."""

    def advice(self) -> Iterator[str]:
        """What to try if the default score is no better than the constant rival's."""
        return iter(())

    def notes(self, test: Predictions, trained: Self) -> Iterator[str]:
        """What they cannot show. `trained` is the task of the training file."""
        return iter(())

    @abstractmethod
    def review(self, test: Predictions, targets: Targets) -> Review:
        """`targets` are those of the whole table."""
