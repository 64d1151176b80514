"""What a score must say: its name, its direction, and how it is summed over rows.

Rows come in blocks, at many k at once. A score says what it keeps of a block, the parts are joined
with `+`, and it then turns the whole into one figure for each k. Most are a `mean_of` something.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from knntune.errors import rounded
from knntune.tasks.task import Answers, Floats, Predictions, Task

_DIGITS = 12


@dataclass(frozen=True)
class Score:
    name: str  # For --scoring, and in MLflow's `cv_NAME`.
    title: str  # In a sentence.
    task: type[Task]
    larger_is_better: bool
    part: Callable[[Any], Any]  # From the task's `Answers` for a block of rows.
    # From the sum of the parts to (ks,), or to (smoothings, ks). NaN where it is undefined.
    total: Callable[[Any], Floats]
    # A "share" is shown in percent, and the "target" has the label's own unit.
    unit: Literal["share", "number", "target"] = "number"
    # It depends on the decisions alone, so it moves in jumps and needs a smooth score beside it.
    counts_decisions: bool = False
    ranks_rows: bool = False  # It compares rows with each other, so it keeps all their estimates.
    # The likeliest class does not serve it. So trials try class weights, and a rule is tuned.
    needs_rule: bool = False
    decides_by: "Score | None" = None  # The score that a rule is tuned for in its place.
    needs_positive: bool = False  # It is about one class.
    bounds: tuple[float, float] = (0, math.inf)
    of_error: Callable[[float], float] | None = None  # If it follows from the task's error.
    when_undefined: float = 0.0  # For a study in which no fold defines it.
    aliases: tuple[str, ...] = ()  # scikit-learn's names for it.

    @property
    def heading(self) -> str:
        return self.title[0].upper() + self.title[1:]

    def of(self, test: Predictions) -> float:
        return float(self.total(self.part(test.task.answers(test))).flat[0])

    def gains(self, answers: Answers) -> Floats:
        return self.gain(self.total(self.part(answers)))

    def gain(self, value: Any) -> Any:
        """The score with the sign that makes larger better."""
        return value if self.larger_is_better else -value

    def settled(self, values: Floats) -> Floats:
        """Without the last digits, so that scores that are equal on paper compare equal."""
        size = np.abs(values).max() if self.unit == "target" else 1
        return values.round(_DIGITS - math.ceil(math.log10(size or 1)))

    def spell(self, value: float, decimals: int = 2) -> str:
        """`decimals` are those of a percentage."""
        if math.isnan(value):
            return "undefined"
        if self.unit == "share":
            return f"{value:.{decimals}%}"
        return rounded(value) if self.unit == "target" else f"{value:.4f}"


def mean_of(
    each_row: Callable[[Any], Floats], then: Callable[[Floats], Floats] = np.asarray
) -> dict[str, Any]:
    """The `part` and `total` of a weighted mean. `each_row` gives (rows, ks) from the answers."""

    def part(answers: Any) -> Floats:
        sums = np.einsum("i,...ij->...j", answers.weights, each_row(answers))
        return np.array([sums, np.full_like(sums, answers.weights.sum())])

    return {"part": part, "total": lambda sums: then(sums[0] / sums[1])}
