"""The decision rule, from probabilities to a class, and how it is tuned on held-out rows.

The likeliest class makes the fewest errors, but where one class is rare it is never that one. A
rule then sets a threshold for the positive class, or weighs the classes. It moves no probability.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from knntune.tasks.task import Floats, Predictions

_MOST_THRESHOLDS = 200
# A floor is cleared by this many standard errors where it can be, so that it holds on new rows.
_MARGIN = 1.0
_FEWEST_FLAGGED = 10  # A precision among fewer rows is luck.


class Floor(NamedTuple):
    measure: Literal["precision", "recall"]
    level: float


@dataclass(frozen=True)
class Rule:
    """With neither a threshold nor weights, the likeliest class wins."""

    positive: int = 0
    threshold: float | None = None  # That class wins from this probability on.
    class_weights: tuple[float, ...] = ()  # Factors for the probabilities.
    reached: float | None = None  # The measure that has a floor, on the held-out rows.

    @classmethod
    def weighing(cls, class_weights: Floats, positive: int | None) -> "Rule":
        """Between two classes, that is a threshold."""
        if positive is not None and len(class_weights) == 2:
            return cls(positive, float(class_weights[1 - positive] / class_weights.sum()))
        return cls(class_weights=tuple(class_weights.tolist()))

    def decide(self, probabilities: Floats) -> NDArray[np.intp]:
        if self.threshold is None:
            weighed = probabilities * self.class_weights if self.class_weights else probabilities
            return weighed.argmax(axis=1)
        others = probabilities.copy()
        others[:, self.positive] = -1
        is_flagged = probabilities[:, self.positive] >= self.threshold
        return np.where(is_flagged, self.positive, others.argmax(axis=1))


class Cuts(NamedTuple):
    """Each way to flag the rows that are likeliest to be positive, from the fewest rows on."""

    thresholds: Floats  # Halfway to the next row.
    rows: Floats  # The effective number that are flagged.
    precision: Floats
    recall: Floats
    positives: float  # Their effective number.

    @classmethod
    def of(cls, test: Predictions, positive: int) -> "Cuts":
        """Some row must be positive."""
        falling, places = np.unique(-test.estimates[:, positive], return_inverse=True)
        own = test.weights * (test.truth == positive)
        flagged, squares, hits = (
            np.bincount(places, each).cumsum() for each in (test.weights, test.weights**2, own)
        )
        below = -np.append(falling[1:], 0)
        thresholds = np.maximum((below - falling) / 2, np.nextafter(below, -falling))
        positives = hits[-1] ** 2 / np.square(own).sum()
        return cls(thresholds, flagged**2 / squares, hits / flagged, hits / hits[-1], positives)


def thresholds_to_try(held_out: Predictions, positive: int) -> list[Rule]:
    """Only one that lies just below a positive row can be best, unless none should be flagged."""
    cuts = Cuts.of(held_out, positive)
    useful = cuts.thresholds[np.diff(cuts.recall, prepend=0) > 0]
    spaced = np.unique(np.linspace(0, len(useful) - 1, _MOST_THRESHOLDS).astype(int))
    return [Rule(positive, threshold) for threshold in (0.5, *useful[spaced].tolist())]


def best_rule(rules: Iterable[Rule], held_out: Predictions, gains: Callable[[Any], Floats]) -> Rule:
    """The first among equals. `gains` judges decisions of shape (rows, rules)."""
    rules = list(rules)
    decisions = np.column_stack([rule.decide(held_out.estimates) for rule in rules])
    return rules[np.nan_to_num(gains(decisions), nan=-np.inf).argmax()]


def rule_for_floor(held_out: Predictions, positive: int, floor: Floor) -> Rule:
    """The one that does best by the other measure, or else the one that comes nearest the floor."""
    cuts = Cuts.of(held_out, positive)
    if floor.measure == "recall":
        own, other, sure = cuts.recall, cuts.precision, _at_least(cuts.recall, cuts.positives)
    else:
        own, other, sure = cuts.precision, cuts.recall, _at_least(cuts.precision, cuts.rows)
        sure[cuts.rows < min(_FEWEST_FLAGGED, cuts.positives, cuts.rows[-1])] = -1
    at = np.where(sure >= min(floor.level, sure.max()), other, -1).argmax()
    return Rule(positive, float(cuts.thresholds[at]), reached=float(own[at]))


def _at_least(share: Floats, rows: Floats | float) -> Floats:
    return wilson_bounds(share, _MARGIN**2 / rows)[0]


def wilson_bounds(share: Floats, slack: Floats | float) -> tuple[Floats, Floats]:
    """The ends of Wilson's interval. `slack` is the squared quantile, over the rows."""
    margin = np.sqrt(slack * (share * (1 - share)).clip(0) + slack**2 / 4)
    return (share + slack / 2 - margin) / (1 + slack), (share + slack / 2 + margin) / (1 + slack)
