"""Turn shares of a vote into probabilities that hold.

Shares are too sure of themselves at a small k, and too timid at a large one. A multinomial logistic
regression on held-out rows mends both (Guo and colleagues, 2017). Its slopes are the same for all
classes, so a larger share never gives a smaller probability, and its intercepts give each class its
true rate.
"""

from typing import NamedTuple

import numpy as np

from knntune.tasks.task import Floats, Predictions

_LEAST_SHARE, _TINY = 1e-6, 1e-300  # So that logarithms are finite.
_LEAST_SLOPE = 0.05  # Even where the shares tell nothing, their order is kept.
_PULL = 1.0  # Towards the shares as they are, with about the force of so many rows.
_MOST_CELLS = 1_000_000  # Rows x classes that it is fitted on.


class Calibration(NamedTuple):
    """A class's logit is power * log(share) + slope * share + its intercept."""

    power: float
    slope: float
    intercepts: tuple[float, ...]

    @classmethod
    def fit(cls, held_out: Predictions) -> "Calibration":
        from scipy.optimize import minimize  # Serving does without it.

        some = held_out.take(_spread_evenly(held_out))
        shares, weights = some.estimates, some.weights / some.weights.mean()
        logs, own = _logs(shares), (np.arange(len(shares)), some.truth)
        start = np.eye(1, 2 + shares.shape[1])[0]

        def loss(at: Floats) -> tuple[float, Floats]:
            chances, moved = _softmax(at[0] * logs + at[1] * shares + at[2:]), at - start
            total = (
                _PULL / 2 * np.square(moved).sum() - (weights * np.log(chances[own] + _TINY)).sum()
            )
            chances[own] -= 1
            chances *= weights[:, None]
            slopes = [(chances * logs).sum(), (chances * shares).sum(), *chances.sum(axis=0)]
            return total, slopes + _PULL * moved

        bounds = [(_LEAST_SLOPE, None), (0, None), *[(None, None)] * shares.shape[1]]
        found = minimize(loss, start, jac=True, bounds=bounds, options={"ftol": 1e-7})
        power, slope, *intercepts = found.x.tolist()
        return cls(power, slope, tuple(intercepts))

    def apply(self, shares: Floats) -> Floats:
        return _softmax(self.power * _logs(shares) + self.slope * shares + self.intercepts)


def with_winners(probabilities: Floats, shares: Floats) -> Floats:
    """In place: a class that has overtaken the vote's winner draws level, one ulp behind it."""
    winners = shares.argmax(axis=1)
    if len(rows := np.flatnonzero(probabilities.argmax(axis=1) != winners)):
        own, at = probabilities[rows], (np.arange(len(rows)), winners[rows])
        ahead = own >= own[at][:, None]
        own = np.where(ahead, own.mean(axis=1, where=ahead, keepdims=True), own)
        own[at] = np.nextafter(own.max(axis=1), 2)
        probabilities[rows] = own
    return probabilities


def _spread_evenly(held_out: Predictions) -> np.ndarray:
    """Every so many rows of each class."""
    return held_out.truth.argsort(kind="stable")[:: -(-held_out.estimates.size // _MOST_CELLS)]


def _logs(shares: Floats) -> Floats:
    return np.log(shares + _LEAST_SHARE)


def _softmax(logits: Floats) -> Floats:
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)
