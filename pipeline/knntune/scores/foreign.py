"""Any scorer of scikit-learn's, as a score. It is called at each k, so it is slower than ours."""

from collections.abc import Callable
from typing import Any

import numpy as np

from knntune.errors import UserError
from knntune.scores.score import Score
from knntune.tasks.classification import Classification
from knntune.tasks.task import Floats, Task

_Part = list[tuple[Any, Floats, Any]]


def from_scorer(scorer: Callable[..., float], task: Task) -> Score:
    """A first call shows whether it asks for decisions or for probabilities."""
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

    has_classes, asked = isinstance(task, Classification), set()
    kind: Any = ClassifierMixin if has_classes else RegressorMixin

    class Echo(kind, BaseEstimator):
        """An estimator that is given its answers in place of X."""

        classes_ = task.decode(np.arange(task.width))

        def predict(self, answers: Any) -> Any:
            return task.decode(answers.argmax(axis=1) if answers.ndim == 2 else answers)

        def predict_proba(self, answers: Floats) -> Floats:
            asked.add("probabilities")
            return answers

    made_up = np.arange(task.width) if has_classes else np.arange(1.0, 4)
    try:
        scorer(Echo(), np.eye(task.width) if has_classes else made_up, task.decode(made_up))
    except TypeError as error:
        raise UserError(
            f"The scoring cannot be called as scorer(estimator, X, y): {error}. Wrap a function of "
            "the truth and the predictions in sklearn.metrics.make_scorer."
        ) from error
    ranks = bool(asked)

    def part(answers: Any) -> _Part:
        own = (
            answers.probabilities
            if ranks
            else answers.winners
            if has_classes
            else answers.predictions
        )
        return [(answers.truth, answers.weights, own)]

    def total(blocks: _Part) -> Floats:
        truth, weights, answers = map(np.concatenate, zip(*blocks, strict=True))
        labels, options = task.decode(truth), {"sample_weight": weights} if np.ptp(weights) else {}
        return np.array(
            [scorer(Echo(), each, labels, **options) for each in answers.swapaxes(0, 1)]
        )

    decides = has_classes and not ranks
    return Score(
        "scorer",
        "score",
        type(task),
        larger_is_better=True,
        part=part,
        total=total,
        counts_decisions=decides,
        needs_rule=decides,
        ranks_rows=ranks,
        bounds=(-np.inf, np.inf),
    )
