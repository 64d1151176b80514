"""Count the votes at many k in one pass over each query's neighbours.

A neighbour's vote is its own weight times (radius - distance)^taper, where the radius is the k-th
distance. That is a polynomial in the distance, so three running sums for each class give the vote
at every k. Rows at the radius share the seats that the nearer rows leave, however many they are.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from knntune.errors import UserError
from knntune.neighbors.compiling import kernel, read_only, step
from knntune.neighbors.records import Neighbors

Floats = NDArray[np.float64]
Integers = NDArray[np.int32]

TAPERS = {"uniform": 0, "distance": 0, "triangular": 1, "quadratic": 2}
_TIED = 1 - 1e-11  # Votes that are equal on paper may differ by rounding.


class Vote(NamedTuple):
    weights: str | Callable[[Floats], Any]
    class_weights: Floats
    similarity: bool = False  # Whether the distances are negated similarities.


class Count(NamedTuple):
    """The outcome for each query (rows) at each k (columns)."""

    winners: Integers
    true_shares: Floats  # The share of the votes that went to the query's true class.
    squares: Floats  # The sum of the squares of all classes' shares.
    votes: Floats  # (queries, ks, classes), if asked for.

    def probabilities(self, smoothing: float = 0.0) -> Floats:
        """Shares of the vote, in which a tie's winner is raised by one ulp."""
        shares = self.votes / self.votes.sum(axis=2, keepdims=True)
        if smoothing:
            shares = shares * (1 - smoothing) + smoothing / shares.shape[2]
        most = shares.max(axis=2, keepdims=True)
        tied = ((shares == most).sum(axis=2) > 1).nonzero()
        shares[*tied, self.winners[tied]] = np.nextafter(most[*tied, 0], 2)
        return shares


def count_votes(
    found: Neighbors,
    labels: Integers,
    vote: Vote,
    ks: NDArray[np.int64],
    truth: Integers | None = None,
    keep_votes: bool = True,
) -> Count:
    """Count at each of the ascending `ks`, given the references' `labels`."""
    shape, classes = (len(found.distances), len(ks)), len(vote.class_weights)
    votes = np.zeros((*shape, classes if keep_votes else 0))
    out = Count(np.empty(shape, np.int32), np.empty(shape), np.empty(shape), votes)
    _count(
        found,
        read_only(labels),
        _own_weights(found.distances, vote),
        _taper(vote),
        read_only(vote.class_weights),
        ks,
        read_only(np.zeros(shape[0], np.int32) if truth is None else truth),
        out,
        np.empty((6, classes)),
        np.empty(classes, np.uint32),
    )
    return out


def neighbor_votes(found: Neighbors, labels: Integers, vote: Vote) -> Floats:
    """Each listed neighbour's share of the vote. Tied rows past the k-th hold the rest."""
    distances, classes = found.distances, labels[found.indices]
    radius, span = distances[:, -1:], distances[:, -1:] - distances[:, :1]
    closeness = np.divide(radius - distances, span, np.ones_like(distances), where=span > 0)
    weights = _own_weights(distances, vote) * closeness ** _taper(vote)
    tied = distances == radius
    seats = np.where(tied, (tied.sum(axis=1) / found.ties.sum(axis=1))[:, None], 1)
    total = count_votes(found, labels, vote, np.array([distances.shape[1]])).votes.sum(axis=2)
    return weights * seats * vote.class_weights[classes] / total


def balance(labels: Integers, classes: int, class_weight: str) -> Floats:
    """A weight for each class: "balanced" undoes the classes' sizes, and "sqrt" goes halfway."""
    counts = np.maximum(np.bincount(labels, minlength=classes), 1)
    power = {"none": 0, "sqrt": 0.5, "balanced": 1}[class_weight]
    return (len(labels) / (classes * counts)) ** power


def are_weights(values: Floats, shape: tuple[int, ...]) -> bool:
    return values.shape == shape and bool((np.isfinite(values) & (values >= 0)).all())


def _taper(vote: Vote) -> int:
    return 0 if callable(vote.weights) else TAPERS[vote.weights]


def _own_weights(distances: Floats, vote: Vote) -> Floats:
    if callable(vote.weights):
        weights = np.array(vote.weights(distances), np.float64, order="C")
        if not are_weights(weights, distances.shape):
            raise UserError("weights must return a finite weight, 0 or more, for each distance.")
        return weights
    if vote.weights != "distance":
        return np.ones_like(distances)
    nearest = distances[:, :1]
    if vote.similarity:
        return np.divide(distances.clip(max=0), nearest, np.ones_like(distances), where=nearest < 0)
    # Relative to the nearest, nothing overflows, and exact matches take the whole vote.
    return np.divide(nearest, distances, np.ones_like(distances), where=distances > 0)


@kernel
def _count(
    found: Neighbors,
    labels: Integers,
    weights: Floats,
    taper: int,
    class_weights: Floats,
    ks: NDArray[np.int64],
    truth: Integers,
    out: Count,
    room: Floats,
    met: NDArray[np.uint32],
) -> None:
    # For each class. Of its rows inside the radius: their own weights, offsets and squared offsets.
    sums, firsts, seconds = room[0], room[1], room[2]
    # Its rows at the radius, the distance of its nearest row, and its vote.
    tied, nearest, votes = room[3], room[4], room[5]
    for q in range(len(weights)):
        distances, rows, own = found.distances[q], found.indices[q], weights[q]
        for i in range(len(met)):
            sums[i] = firsts[i] = seconds[i] = tied[i] = votes[i] = 0.0
            nearest[i] = np.inf
        span = distances[-1] - distances[0]
        n_met = inside = reached = 0  # Classes met; rows within the radius; and those at it too.
        n_tied = 0.0
        for column in range(len(ks)):
            k = ks[column]
            radius = distances[k - 1]
            if k > reached:
                for i in range(inside, reached):
                    tied[np.uint32(labels[rows[i]])] = 0.0
                while distances[inside] < radius:
                    c = np.uint32(labels[rows[inside]])
                    n_met = _meet(c, distances[inside], nearest, met, n_met)
                    offset = (distances[inside] - distances[0]) / span
                    sums[c] += own[inside]
                    firsts[c] += offset
                    seconds[c] += offset * offset
                    inside += 1
                reached, n_tied = inside, 0.0
                if radius == distances[-1]:
                    reached = len(distances)
                    for i in range(found.ties.shape[1]):
                        if found.ties[q, i]:
                            n_met = _meet(np.uint32(i), radius, nearest, met, n_met)
                            tied[i] = found.ties[q, i]
                            n_tied += tied[i]
                while reached < len(distances) and distances[reached] == radius:
                    c = np.uint32(labels[rows[reached]])
                    n_met = _meet(c, radius, nearest, met, n_met)
                    tied[c] += 1.0
                    n_tied += 1.0
                    reached += 1

            # (1 - offset · unit)^taper, multiplied out.
            b, d, seat = 0.0, 0.0, (k - inside) * own[k - 1] / n_tied
            if taper and inside:
                unit = min(span / (radius - distances[0]), 1e150)
                b, d, seat = -taper * unit, (taper - 1) * unit * unit, 0.0
            total = most = 0.0
            for i in range(n_met):
                c = met[i]
                vote = sums[c] + b * firsts[c] + d * seconds[c] + seat * tied[c]
                vote = votes[c] = (vote if vote > 0 else 0.0) * class_weights[c]
                total += vote
                most = vote if vote > most else most
            if total == 0:  # Only classes of no weight are near: the nearest row decides.
                for i in range(n_met):
                    votes[met[i]] = most = 1.0
                total = n_met

            winner, squares = np.int64(-1), 0.0
            for i in range(n_met):  # In the order of their nearest rows.
                c = met[i]
                if votes[c] >= most * _TIED:
                    votes[c] = most
                    if winner < 0 or (nearest[c] == nearest[winner] and c < winner):
                        winner = np.int64(c)
                squares += votes[c] * votes[c]
            out.winners[q, column] = winner
            out.true_shares[q, column] = votes[truth[q]] / total
            out.squares[q, column] = squares / (total * total)
            if out.votes.shape[2]:
                for i in range(n_met):
                    out.votes[q, column, met[i]] = votes[met[i]]


@step
def _meet(
    c: np.uint32, distance: float, nearest: Floats, met: NDArray[np.uint32], n_met: int
) -> int:
    if nearest[c] < np.inf:
        return n_met
    nearest[c], met[n_met] = distance, c
    return n_met + 1
