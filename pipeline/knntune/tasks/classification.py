"""Classification: the targets are classes, and the estimates are their probabilities."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from knntune.errors import UserError, some_of, suggest
from knntune.neighbors.votes import Ballots, Poll
from knntune.tables.categories import Categories
from knntune.tables.cells import quoted, text_of
from knntune.tables.exclusions import copies_classes
from knntune.tables.labels import Labels, check_classes, given_labels, labels_like, written_labels
from knntune.tasks.calibration import Calibration, with_winners
from knntune.tasks.class_review import describe_flags, describe_rule, describe_ties, review_classes
from knntune.tasks.class_votes import Codes, count_votes
from knntune.tasks.decisions import (
    Floor,
    Rule,
    best_rule,
    rule_for_floor,
    thresholds_to_try,
    wilson_bounds,
)
from knntune.tasks.task import (
    FEW_INDICATORS,
    Aim,
    Answers,
    Floats,
    Goal,
    Labelled,
    MeanLoss,
    Predictions,
    Review,
    SoftLoss,
    TargetColumn,
    Targets,
    Task,
)

# "balanced" undoes the classes' sizes, and "sqrt" goes halfway.
_BALANCING = {"none": 0, "sqrt": 0.5, "balanced": 1}
_TRIED_BALANCINGS = np.linspace(0, 1.2, 13)  # By a rule that is tuned among more than two classes.
# Added to a row's chance of picking its own class, so that a mislabelled row cannot dominate what
# is learned. Set by benchmarks/accuracy.py.
CHANCE_FLOOR = 0.05
# What fits on a screen or in a sentence.
_LISTED_CLASSES, _NAMED_CLASSES = 30, 5


@dataclass(frozen=True, eq=False)
class ClassAnswers(Answers):
    classes: int
    positive: int | None
    smoothings: Floats  # A score of probabilities is given for each, along a first axis.
    winners: Codes  # (rows, ks)
    true_shares: Floats  # (rows, ks): the share of the votes that went to the true class.
    squares: Floats  # (rows, ks): the sum of the squares of all classes' shares.
    probabilities: Floats  # (rows, ks, classes), for a score that ranks rows.

    @cached_property
    def confusion(self) -> Floats:
        """(3, ks, classes): the weight of a class's rows, of those given to it, and of both."""
        ks, truth = self.winners.shape[1], self.truth
        cells = (self.winners + np.arange(ks) * self.classes) * 2 + (self.winners == truth[:, None])
        each = None if (self.weights == 1).all() else self.weights.repeat(ks)
        counts = np.bincount(cells.ravel(), each, ks * self.classes * 2).reshape(ks, -1, 2)
        support = np.tile(np.bincount(truth, self.weights, self.classes), (ks, 1))
        return np.array([support, counts.sum(axis=2), counts[..., 1]])


def mean_over_classes(parts: Floats, wholes: Floats) -> Floats:
    """The mean ratio at each k, over the classes that occur."""
    return (parts / np.where(wholes > 0, wholes, 1)).sum(axis=1) / (wholes > 0).sum(axis=1)


@dataclass(frozen=True, eq=False)
class Classification(Task):
    """Targets are positions in `classes`."""

    classes: NDArray[Any]
    class_names: tuple[str, ...]  # As the training file spells them.
    positive: int | None = None  # The class to find. Of two, it is the rarer by default.
    floor: Floor | None = None
    given_weights: tuple[float, ...] = ()  # The user's own class weights.
    calibration: Calibration | None = None
    rule: Rule | None = None

    name = "classification"
    error_score, fit_score = "error_rate", "accuracy"
    default_score, smooth_score = "accuracy", "brier"
    floor_score = "average_precision"
    constant_rival, linear_rival = "majority class", "logistic regression"
    details = "probabilities"
    has_order = False
    # The neighbourhood-components loss: -log of the chance of picking one's own class.
    soft_loss = SoftLoss(
        lambda misses: -np.log(1 - misses + CHANCE_FLOOR), (1.0, 0.0, 1 + CHANCE_FLOOR, -1.0)
    )
    class_weights = tuple(_BALANCING)
    # The shares of probability that may be spread evenly over the classes, so that none gets zero.
    smoothings = np.array([0.001, 0.003, 0.01, 0.03, 0.06, 0.1, 0.15, 0.2, 0.3, 0.45, 0.6, 0.8])

    @classmethod
    def read(cls, column: TargetColumn) -> Labelled:
        as_written = column.hints.kinds.get(column.name) == "categorical"
        labels, notes = written_labels(column.cells, as_written)
        if len(labels.classes) == 1 and notes:
            raise UserError(f"The label {column.name!r} has one class, as {notes[-1]}")
        check_classes(labels, column.name, "Give --task regression")
        return cls._labelled(labels)._replace(notes=tuple(notes))

    @classmethod
    def given(cls, y: Any, name: str) -> Labelled:
        check_classes(labels := given_labels(y), name, "Use TunedKNNRegressor")
        return cls._labelled(labels)

    def read_like(self, column: TargetColumn) -> Labelled:
        found = self._labelled(labels := labels_like(column.cells, self.classes, self.class_names))
        if len(found.rows) and found.targets.min() >= self.width:
            raise UserError(
                f"None of its labels, such as {quoted(labels.classes[-1])}, is one of the table's, "
                f"such as {quoted(self.classes[0])}. Spell them alike in both files."
            )
        return found._replace(task=replace(self, classes=labels.classes, class_names=labels.names))

    @classmethod
    def _labelled(cls, labels: Labels) -> Labelled:
        rows = np.flatnonzero(labels.codes >= 0)
        targets = labels.codes[rows]
        task = cls(labels.classes, labels.names, _rarer(targets, len(labels.classes)))
        return Labelled(task, rows, targets)

    def with_goal(self, goal: Goal) -> Self:
        positive, floor = self.positive, None
        if goal.positive is not None:
            positive = self._find(goal.positive, "The positive class")
        given = {
            self._find(c, "The weighted class"): w for c, w in (goal.class_weights or {}).items()
        }
        weights = tuple(given.get(c, 1.0) for c in range(self.width if given else 0))
        if goal.min_precision is not None:
            floor = Floor("precision", goal.min_precision)
        if goal.min_recall is not None:
            floor = Floor("recall", goal.min_recall)
        if floor and positive is None:
            raise UserError(
                f"A floor on {floor.measure} is for one class, and there are {self.width:,}. "
                "Name it with --positive."
            )
        return replace(self, positive=positive, floor=floor, given_weights=weights)

    def _find(self, label: Any, role: str) -> int:
        for spellings in (self.class_names, list(map(text_of, self.classes))):
            if (code := Categories(spellings).code(text_of(label))) is not None:
                return code
        raise UserError(f"{role} {quoted(label)} is no label. {suggest(label, self.class_names)}")

    @property
    def goal(self) -> Goal:
        floors = {f"min_{self.floor.measure}": self.floor.level} if self.floor else {}
        positive = None if self.positive is None else self.class_names[self.positive]
        weights = dict(zip(self.class_names, self.given_weights, strict=False))
        return Goal(positive, class_weights=weights or None, **floors)

    def strata(self, targets: Targets) -> Codes:
        return targets

    def is_copied_by(self, values: Floats, targets: Targets) -> bool:
        return copies_classes(values, targets)

    def summary(self, targets: Targets) -> dict[str, Any]:
        counts = np.bincount(targets, minlength=self.width).tolist()
        return {"classes": dict(zip(self.class_names, counts, strict=True))}

    def describe(self, targets: Targets) -> str:
        counts = (f"{name} ({n:,})" for name, n in self.summary(targets)["classes"].items())
        return f"{self.width:,} classes: {some_of(counts, _LISTED_CLASSES)}"

    @property
    def names(self) -> list[str]:
        return self.classes.astype(str).tolist()

    def to_dict(self) -> dict[str, Any]:
        return {
            "classes": self.names if self.classes.dtype.kind in "mM" else self.classes.tolist(),
            "class_names": list(self.class_names),
            "classes_dtype": self.classes.dtype.str,
            "positive": self.positive,
            "floor": self.floor,
            "given_weights": self.given_weights,
            "calibration": self.calibration,
            "rule": self.rule and asdict(self.rule),
        }

    @classmethod
    def from_dict(cls, saved: dict[str, Any], targets: Targets) -> Self:
        if targets.max() >= len(saved["classes"]):
            raise ValueError("its two files disagree")
        floor, calibration, rule = map(saved.get, ("floor", "calibration", "rule"))
        return cls(
            np.array(saved["classes"], saved["classes_dtype"]),
            tuple(saved["class_names"]),
            saved.get("positive", _rarer(targets, len(saved["classes"]))),
            floor and Floor(*floor),
            tuple(saved.get("given_weights", ())),
            calibration and Calibration(*calibration),
            rule and Rule(**rule),
        )

    def indicators(self, targets: Targets, most: int = FEW_INDICATORS) -> Floats:
        """Only the largest classes have one."""
        sizes = np.bincount(targets)
        largest = np.argsort(-sizes, kind="stable")[: 1 if len(sizes) == 2 else most]
        return (targets[:, None] == largest) * 1.0

    def soft_targets(self, targets: Targets) -> Floats:
        return targets * 1.0

    @property
    def width(self) -> int:
        return len(self.classes)

    def ballots(self, targets: Targets, weights: Floats | None) -> Ballots:
        amounts = np.empty((len(targets), 0)) if weights is None else weights.reshape(-1, 1)
        return Ballots(np.ascontiguousarray(targets, np.int32), np.ascontiguousarray(amounts))

    def bin_weights(self, targets: Targets, weights: Floats | None, class_weight: str) -> Floats:
        if class_weight == "given":
            return np.array(self.given_weights)
        if weights is not None and class_weight != "none":  # So that row order moves no digit.
            targets, weights = targets[order := weights.argsort()], weights[order]
        sizes = np.bincount(targets, weights, self.width)
        return (sizes.sum() / (self.width * np.where(sizes, sizes, 1))) ** _BALANCING[class_weight]

    def count(
        self, poll: Poll, ks: NDArray[np.int64], truth: Targets, weights: Floats, whole: bool
    ) -> ClassAnswers:
        count = count_votes(poll, ks, truth, whole)
        shares = count.probabilities(0) if whole else count.votes
        known = truth, weights, self.width, self.positive
        return ClassAnswers(*known, self.smoothings, *count[:3], shares)

    def averages(self, poll: Poll, k: int, smoothing: float) -> Floats:
        return count_votes(poll, np.array([k]), None, True).probabilities(smoothing)[:, 0]

    def winners(self, poll: Poll, k: int) -> Targets:
        return count_votes(poll, np.array([k]), None, False).winners[:, 0]

    def residuals(self, averages: Floats, truth: Targets) -> Floats:
        return averages - (truth[:, None] == np.arange(self.width))

    def calibrated(self, held_out: Predictions, aim: Aim) -> Self:
        calibration = Calibration.fit(held_out)
        task = replace(self, calibration=calibration)
        if not self.has_rule(aim):
            return task
        estimates = calibration.apply(held_out.estimates)
        return task.with_rule(replace(held_out, estimates=estimates), aim)

    def has_rule(self, aim: Aim) -> bool:
        return bool(self.floor or aim.gain or aim.class_weight != "none")

    def with_rule(self, held_out: Predictions, aim: Aim) -> Self:
        known, positive = (held_out.truth, held_out.weights), self.positive
        balancing = self.bin_weights(*known, "balanced")
        if positive is not None and positive in held_out.truth:
            if self.floor:
                return replace(self, rule=rule_for_floor(held_out, positive, self.floor))
            rules = thresholds_to_try(held_out, positive)
        else:
            rules = [Rule.weighing(balancing**0, positive)]
        if not aim.gain:
            fixed = Rule.weighing(self.bin_weights(*known, aim.class_weight), positive)
            return replace(self, rule=fixed)
        if self.width > 2:
            rules = [Rule.weighing(balancing**power, None) for power in _TRIED_BALANCINGS] + rules
        answers, gain = self.answers(held_out), aim.gain
        rule = best_rule(rules, held_out, lambda winners: gain(replace(answers, winners=winners)))
        return replace(self, rule=rule)

    @property
    def threshold(self) -> float | None:
        return self.rule.threshold if self.rule else None

    def describe_rule(self) -> Iterator[str]:
        return describe_rule(self.rule, self.floor, self.class_names) if self.rule else iter(())

    def justify(self, estimates: Floats) -> list[str]:
        if not self.rule or (threshold := self.rule.threshold) is None:
            return super().justify(estimates)
        name, chances = self.class_names[self.rule.positive], estimates[:, self.rule.positive]
        against = f"against a threshold of {threshold:.2%}"
        return [f"The probability of {name!r} is {each:.2%}, {against}. " for each in chances]

    def conclude(self, averages: Floats) -> Floats:
        """Without a rule, the vote's winner stays the likeliest class."""
        if not self.calibration:
            return averages
        probabilities = self.calibration.apply(averages)
        return probabilities if self.rule else with_winners(probabilities, averages)

    def decide(self, estimates: Floats) -> Targets:
        return self.rule.decide(estimates) if self.rule else estimates.argmax(axis=1)

    def decode(self, targets: Targets, form: str = "typed") -> NDArray[Any]:
        if form == "typed":
            return self.classes[targets]
        typed = self.classes.tolist()
        plain = [int(c) if isinstance(c, float) and c.is_integer() else c for c in typed]
        return np.array(plain if form == "plain" else self.class_names, object)[targets]

    def detail_table(self, estimates: Floats) -> pd.DataFrame:
        return pd.DataFrame(estimates, columns=self.class_names)

    def answer_table(self, estimates: Floats, form: str) -> pd.DataFrame:
        table = self.detail_table(estimates).add_prefix("probability_")
        table.insert(0, "prediction", self.decode(self.decide(estimates), form))
        return table

    def widened(self, estimates: Floats) -> Floats:
        """A class that only the test file has gets no probability."""
        return np.pad(estimates, ((0, 0), (0, self.width - estimates.shape[1])))

    def answers(self, test: Predictions) -> ClassAnswers:
        shares = test.estimates
        true_shares = np.take_along_axis(shares, test.truth[:, None], axis=1)
        squares = np.einsum("ij,ij->i", shares, shares)[:, None]
        winners = test.predicted[:, None]
        return ClassAnswers(
            test.truth,
            test.weights,
            self.width,
            self.positive,
            np.zeros(1),
            winners,
            true_shares,
            squares,
            shares[:, None],
        )

    def losses(self, test: Predictions) -> Floats:
        return (test.predicted != test.truth) * 1.0

    def error_bounds(self, loss: MeanLoss | None) -> tuple[float, float]:
        """Wilson's interval, at the number of independent rows that the test is worth."""
        if loss is None:
            return 0.0, 1.0
        error, spread = loss.mean, loss.mean * (1 - loss.mean)
        # With no spread to measure, assume the worst: that a cluster's rows all agree.
        per_row = max(1 / loss.rows, loss.variance / spread) if spread > 0 else 1 / loss.clusters
        low, high = wilson_bounds(np.array(error), loss.quantile**2 * per_row)
        # Rounding must not push an end past the estimate, or past 0 or 1.
        return float(np.clip(low, 0, error)), float(np.clip(high, error, 1))

    def constant(self, targets: Targets, weights: Floats | None) -> Floats:
        sizes = np.bincount(targets, weights, self.width)
        return sizes / sizes.sum()

    def rivals(self) -> tuple[Any, Any]:
        from sklearn.ensemble import RandomForestClassifier  # Serving does without them.
        from sklearn.linear_model import LogisticRegression

        return LogisticRegression(), RandomForestClassifier()

    def rival_estimates(
        self, fit: Callable[[Targets], Any], targets: Targets, queries: Floats
    ) -> Floats:
        estimates, present = np.zeros((queries.shape[0], self.width)), np.unique(targets)
        estimates[:, present] = fit(targets).predict_proba(queries) if len(present) > 1 else 1
        return estimates

    def verdicts(self, test: Predictions) -> Iterator[str]:
        if self.positive is not None and self.positive in test.truth:
            name = self.class_names[self.positive]
            yield from describe_flags(test, self.positive, name, self.floor)
        yield from describe_ties(test)

    def advice(self) -> Iterator[str]:
        scorings = "average_precision or f1" if self.width == 2 else "balanced_accuracy or f1_macro"
        yield f"Accuracy rewards naming the majority. If the rest matter, try --scoring {scorings}."

    def notes(self, test: Predictions, trained: Self) -> Iterator[str]:
        if unseen := self.class_names[trained.width :]:
            yield f"Only the test file has {_named(unseen)}, so those rows count as errors."
        if len(untested := np.delete(np.array(self.class_names, object), test.truth)):
            yield f"The model trains on {_named(untested)}, which cannot be scored: no test row."

    def review(self, test: Predictions, targets: Targets) -> Review:
        return review_classes(test, targets, self.class_names, self.positive)


def _rarer(targets: Targets, classes: int) -> int | None:
    """Of two classes; the second if they are of one size."""
    return int(2 * np.count_nonzero(targets) <= len(targets)) if classes == 2 else None


def _named(classes: Any) -> str:
    return f"class{'es' * (len(classes) > 1)} {some_of(map(repr, classes), _NAMED_CLASSES)}"
