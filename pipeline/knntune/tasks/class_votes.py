"""Count the classes' votes at many k, from one search. `neighbors/votes.py` has the rules."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from knntune.neighbors.compiling import kernel, read_only, record, step
from knntune.neighbors.votes import Poll, offset_of, tied_amount, vote_terms, weight_of
from knntune.tasks.task import Floats

Codes = NDArray[np.int32]

_TIED = 1 - 1e-11  # Votes that are equal on paper may differ by rounding.


@record
class Count(NamedTuple):
    """The outcome for each query (rows) at each k (columns)."""

    winners: Codes
    true_shares: Floats
    squares: Floats
    votes: Floats  # (queries, ks, classes), if asked for.

    def probabilities(self, smoothing: float) -> Floats:
        """Shares of the vote, in which a tie's winner is raised by one ulp."""
        shares = self.votes / self.votes.sum(axis=2, keepdims=True)
        if smoothing:
            shares = shares * (1 - smoothing) + smoothing / shares.shape[2]
        most = shares.max(axis=2, keepdims=True)
        tied = ((shares == most).sum(axis=2) > 1).nonzero()
        shares[*tied, self.winners[tied]] = np.nextafter(most[*tied, 0], 2)
        return shares


def count_votes(poll: Poll, ks: NDArray[np.int64], truth: Codes | None, whole: bool) -> Count:
    shape, classes = (len(poll.closeness), len(ks)), len(poll.bin_weights)
    votes = np.zeros((*shape, classes if whole else 0))
    out = Count(np.empty(shape, np.int32), np.empty(shape), np.empty(shape), votes)
    truth = read_only(np.zeros(shape[0], np.int32) if truth is None else truth)
    _count(poll, ks, truth, out, np.empty((6, classes)), np.empty(classes, np.uint32))
    return out


@kernel
def _count(
    poll: Poll,
    ks: NDArray[np.int64],
    truth: Codes,
    out: Count,
    workspace: Floats,
    met: NDArray[np.uint32],
) -> None:
    """Only the classes that a query has `met` are visited, so many classes cost little."""
    # For each class. Of its rows inside the radius: their closeness, offsets and squared offsets.
    sums, firsts, seconds = workspace[0], workspace[1], workspace[2]
    # The weight of its rows at the radius, the distance of its nearest row, and its vote.
    tied, nearest, votes = workspace[3], workspace[4], workspace[5]
    labels, class_weights, ties = poll.bins, poll.bin_weights, poll.found.ties
    for q in range(len(poll.closeness)):
        distances, rows, own = poll.found.distances[q], poll.found.indices[q], poll.closeness[q]
        for i in range(len(met)):
            sums[i] = firsts[i] = seconds[i] = tied[i] = votes[i] = 0.0
            nearest[i] = np.inf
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
                    offset, weight = offset_of(distances, inside), weight_of(poll, rows[inside])
                    sums[c] += weight * own[inside]
                    firsts[c] += weight * offset
                    seconds[c] += weight * offset * offset
                    inside += 1
                reached, n_tied = inside, 0.0
                if radius == distances[-1]:
                    reached = len(distances)
                    for i in range(ties.shape[1]):
                        if ties[q, i, 0]:
                            n_met = _meet(np.uint32(i), radius, nearest, met, n_met)
                            tied[i] = tied_amount(ties[q, i], 0)
                            n_tied += ties[q, i, 0]
                while reached < len(distances) and distances[reached] == radius:
                    c = np.uint32(labels[rows[reached]])
                    n_met = _meet(c, radius, nearest, met, n_met)
                    tied[c] += weight_of(poll, rows[reached])
                    n_tied += 1.0
                    reached += 1

            b, d, seats = vote_terms(distances, own, poll.taper, k, inside)
            seat, total, most = seats / n_tied, 0.0, 0.0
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
