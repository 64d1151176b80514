"""Stop a trial after its first folds, if it could neither win nor join the blend.

A blend takes only the best trial of each learned metric. So a trial must be ahead of that one, on
the same folds. The first trial of its metric may trail the best of all by a margin, as a weaker
member still helps where it makes other mistakes.
"""

import math
from collections.abc import Sequence

import optuna
from optuna.trial import FrozenTrial, TrialState

from knntune.tuning.selection import Selector

LEARNING = "learned metric"  # Among a trial's attributes, as a sampler may not be asked for it.
_GROWTH = 3  # Of the folds that have been scored, from one look to the next.
# Set by benchmarks/accuracy.py. The margin is this share of the best trial's loss, and so many
# rough standard errors.
_MARGIN, _ERRORS = 0.1, 2.0
# To be ahead is to lead by the lesser of this share of the loss and so many standard errors.
_LEAD, _LEADING_ERRORS = 0.02, 0.5


def rungs(folds: int) -> list[int]:
    """After how many folds a trial is judged."""
    return [_GROWTH**power for power in range(folds) if _GROWTH**power < folds]


class Pruner(optuna.pruners.BasePruner):
    """A step is a number of first folds, and its value that of the best point on those."""

    def __init__(self, selector: Selector, scored: Sequence[int]) -> None:
        """`scored` has the rows of each fold."""
        self._selector, self._scored = selector, scored

    def prune(self, study: optuna.Study, trial: FrozenTrial) -> bool:
        folds, learning = trial.last_step or 0, trial.user_attrs[LEARNING]
        complete = study.get_trials(deepcopy=False, states=[TrialState.COMPLETE])
        rivals = sorted(complete, key=lambda rival: -rival.values[0])
        if not rivals:
            return False
        value, best = trial.intermediate_values[folds], rivals[0].intermediate_values[folds]
        own = next((rival for rival in rivals if rival.user_attrs[LEARNING] == learning), None)
        loss, noise = self._selector.loss(best, sum(self._scored[:folds]))
        if not math.isfinite(loss):  # The user's own score may have no best value.
            return False
        lead = loss * min(_LEAD, _LEADING_ERRORS * noise)
        is_behind = own is not None and value <= own.intermediate_values[folds] + lead
        return is_behind or value < best - loss * (_MARGIN + _ERRORS * noise)
