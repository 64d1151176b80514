"""A trial, and how it is kept in Optuna: whole, so that a study can go on from its trials alone."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

import numpy as np
from numpy.typing import NDArray
from optuna.trial import FrozenTrial, TrialState, create_trial

from knntune.model.candidate import Candidate

SELECTION_SCORE = "selection_score"
WHAT_DECIDES = (
    f"The trial with the largest {SELECTION_SCORE} wins: it is the score on the folds, negated if "
    "that is a loss, and usually less a penalty for poor probabilities."
)
_RECORD = "knntune"  # Among a trial's system attributes.


@dataclass(frozen=True, eq=False)
class Point:
    """One candidate, and the curves over k that it lies on."""

    candidate: Candidate
    metrics: dict[str, float]  # At exactly the candidate's settings.
    ks: list[int]
    curves: dict[str, NDArray[np.float64]]
    by_fold: dict[str, NDArray[np.float64]]  # (folds, ks), for some of the curves.

    @property
    def params(self) -> dict[str, Any]:
        return self.candidate.params

    @property
    def value(self) -> float:
        """What decides. Larger is better."""
        return self.metrics[SELECTION_SCORE]


@dataclass(frozen=True, eq=False)
class Trial(Point):
    number: int = 0
    seconds: float = 0.0
    ended: float = 0.0  # In seconds since 1970.
    # Its range of k was still growing when time ran out. It may win, but a resume runs it again.
    provisional: bool = False
    # It was stopped after its first folds, so its scores are of those alone, and it cannot win.
    pruned: bool = False
    # The value of its best point on its first folds, by their number, at each look of the pruner.
    early_values: dict[int, float] = field(default_factory=dict)

    @property
    def folds(self) -> int:
        return len(self.by_fold["error"])

    def describe(self) -> str:
        stopped = f" (pruned after {self.folds} fold{'s' * (self.folds > 1)})"
        return self.candidate.describe() + stopped * self.pruned


def ranked(trials: Iterable[Trial]) -> list[Trial]:
    """Those that may win: best first, and the earlier of equals."""
    return sorted((trial for trial in trials if not trial.pruned), key=lambda trial: -trial.value)


def outcome(trial: Trial) -> dict[str, Any]:
    """As Optuna's `create_trial` takes it."""
    return {
        "state": TrialState.PRUNED if trial.pruned else TrialState.COMPLETE,
        "value": trial.value,
        "intermediate_values": trial.early_values,
    }


def to_optuna(trial: Trial, params: dict[str, Any], distributions: dict[str, Any]) -> FrozenTrial:
    record = {
        "points": [_to_plain(trial)],
        "seconds": trial.seconds,
        "ended": trial.ended,
    }
    stored = create_trial(
        params=params,
        distributions=distributions,
        user_attrs=trial.metrics,
        system_attrs={_RECORD: record},
        **outcome(trial),
    )
    stored.datetime_complete = ended = datetime.fromtimestamp(trial.ended)
    stored.datetime_start = ended - timedelta(seconds=trial.seconds)
    return stored


def from_optuna(stored: FrozenTrial) -> Trial:
    record = stored.system_attrs[_RECORD]
    point = _from_plain(record["points"][0])  # Up to format 2, points of no trial followed it.
    return Trial(
        **vars(point),
        number=stored.number,
        seconds=record["seconds"],
        ended=record["ended"],
        pruned=stored.state == TrialState.PRUNED,
        early_values={int(folds): value for folds, value in stored.intermediate_values.items()},
    )


def _to_plain(point: Point) -> dict[str, Any]:
    return {
        "candidate": point.candidate.to_dict(),
        "metrics": point.metrics,
        "ks": point.ks,
        "curves": {name: curve.tolist() for name, curve in point.curves.items()},
        "by_fold": {name: folds.tolist() for name, folds in point.by_fold.items()},
    }


def _from_plain(plain: dict[str, Any]) -> Point:
    if "fold_errors" in plain:  # Up to journal format 2, which knew only classification.
        errors = np.array(plain["fold_errors"])
        plain = plain | {"by_fold": {"error": errors, "accuracy": 1 - errors}}
    return Point(
        Candidate.from_dict(plain["candidate"]),
        plain["metrics"],
        plain["ks"],
        {name: np.array(curve) for name, curve in plain["curves"].items()},
        {name: np.array(folds) for name, folds in plain["by_fold"].items()},
    )
