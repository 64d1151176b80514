"""The chance that a row of a class is ranked above another row, as a mean over the classes."""

import numpy as np

from knntune.halting import checkpoint
from knntune.scores.score import Score
from knntune.tasks.classification import Classification
from knntune.tasks.task import Floats, Targets


def _total(blocks: list[tuple[Targets, Floats, Floats]]) -> Floats:
    truth, weights, probabilities = map(np.concatenate, zip(*blocks, strict=True))
    present = np.unique(truth)
    if len(present) < 2:
        return np.full(probabilities.shape[1], np.nan)
    areas = []
    for label in present[-1:] if probabilities.shape[2] == 2 else present:
        checkpoint()
        inside, by_k = truth == label, probabilities[:, :, label].T.copy()
        own, rest = weights[inside], weights[~inside]
        pairs = zip(by_k[:, inside], by_k[:, ~inside], strict=True)
        areas.append([_area(members, own, others, rest) for members, others in pairs])
    return np.mean(areas, axis=0)


def _area(members: Floats, own: Floats, others: Floats, rest: Floats) -> float:
    """`own` are the weights of the class's members, and `rest` those of the others."""
    members, below = members[order := members.argsort()], np.zeros(len(own) + 1)
    np.cumsum(own[order], out=below[1:])
    passed = below[members.searchsorted(others)] + below[members.searchsorted(others, "right")]
    return 1 - (passed * rest).sum() / (2 * below[-1] * rest.sum())


ROC_AUC = Score(
    "roc_auc",
    "ROC AUC",
    Classification,
    larger_is_better=True,
    part=lambda answers: [(answers.truth, answers.weights, answers.probabilities)],
    total=_total,
    ranks_rows=True,
    bounds=(0, 1),
    when_undefined=0.5,
)
