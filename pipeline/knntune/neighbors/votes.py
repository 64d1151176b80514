"""How much each neighbour counts, at many k from one search.

A neighbour's vote is its sample weight, times its closeness, times (radius - distance)^taper, where
the radius is the k-th distance. That is a polynomial in the distance, so three running sums give
the vote at every k. Rows at the radius share the seats that the nearer rows leave, however many
they are. A task's kernel keeps those sums of whatever it averages.

No sum depends on the order of the rows. Listed rows at one distance are added in an order of their
own, and the search's tally of the unlisted ones is exact.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from knntune.errors import UserError
from knntune.neighbors.compiling import inlined, kernel, read_only, record
from knntune.neighbors.copies import MIXER
from knntune.neighbors.records import Neighbors, Tally

Floats = NDArray[np.float64]

TAPERS = {"uniform": 0, "distance": 0, "triangular": 1, "quadratic": 2}


class Vote(NamedTuple):
    kind: str | Callable[[Floats], Any]  # One of `TAPERS`, or a function of the distances.
    bin_weights: Floats  # A factor for the rows of each bin, such as a class weight.
    similarity: bool = False  # Whether the distances are negated similarities.


@record
class Poll(NamedTuple):
    """All that a kernel needs to count one vote among a block of queries' neighbours."""

    found: Neighbors
    closeness: Floats  # (queries, k)
    taper: int
    bins: NDArray[np.int32]
    amounts: Floats
    bin_weights: Floats


@dataclass(frozen=True, eq=False)
class Ballots:
    """What each reference adds to a vote, and to which bin."""

    bins: NDArray[np.int32]
    # (rows, amounts). The first is the sample weight. With none, each row just counts as 1.
    amounts: Floats

    @cached_property
    def tally(self) -> Tally:
        """A count, then each amount's high part, then each one's low part.

        Each part lies on a grid so coarse that no sum of it over these rows is ever rounded.
        """
        rows, width = self.amounts.shape
        parts, rest = np.ones((rows, 1 + 2 * width)), self.amounts
        exponents = np.frexp(np.abs(rest).max(axis=0, initial=0))[1]
        for part in np.split(parts[:, 1:], 2, axis=1) if width else ():
            exponents = exponents - (52 - rows.bit_length())
            part[:] = np.ldexp(np.round(np.ldexp(rest, -exponents)), exponents)
            rest = rest - part
        return Tally(read_only(self.bins), read_only(parts))

    def polls(self, found: Neighbors, votes: Iterable[Vote], in_order: bool = True) -> list[Poll]:
        """Without `in_order`, equally near rows stay by row number, as a user should see them."""
        if in_order and self.amounts.size:
            found = self._in_order(found)
        return [
            Poll(
                found,
                _closeness(found.distances, vote),
                0 if callable(vote.kind) else TAPERS[vote.kind],
                *self._for_kernels,
                vote.bin_weights,
            )
            for vote in votes
        ]

    @cached_property
    def _for_kernels(self) -> tuple[NDArray[np.int32], Floats]:
        return read_only(self.bins), read_only(self.amounts)

    def _in_order(self, found: Neighbors) -> Neighbors:
        farther = found.distances[:, 1:] > found.distances[:, :-1]
        if np.count_nonzero(farther) == farther.size:
            return found
        tied = np.flatnonzero(~farther.all(axis=1))
        indices, keys = found.indices.copy(), self._hashes[found.indices[tied]]
        keys[:, 1:] += farther[tied].cumsum(axis=1) << 39
        indices[tied] = np.take_along_axis(indices[tied], keys.argsort(axis=1), axis=1)
        return found._replace(indices=indices)

    @cached_property
    def _hashes(self) -> NDArray[np.int64]:
        """39 bits of each row's amounts."""
        hashes = np.zeros(len(self.bins), np.int64)
        for bits in self.amounts.view(np.int64).T:
            hashes = (hashes ^ bits ^ (bits >> 29)) * MIXER
        return (hashes >> 25) & (2**39 - 1)


def are_weights(values: Floats, shape: tuple[int, ...]) -> bool:
    return values.shape == shape and bool((np.isfinite(values) & (values >= 0)).all())


def neighbor_shares(poll: Poll, k: int) -> Floats:
    """Each of the k nearest rows' share of the vote. Tied rows past the k-th hold the rest."""
    shares = np.empty((len(poll.closeness), k))
    _share(poll, shares)
    return shares


def _closeness(distances: Floats, vote: Vote) -> Floats:
    if callable(vote.kind):
        weights = np.array(vote.kind(distances), np.float64, order="C")
        if not are_weights(weights, distances.shape):
            raise UserError("weights must return a finite weight, 0 or more, for each distance.")
        return weights
    if vote.kind != "distance":
        return np.ones(distances.shape)
    nearest = distances[:, :1]
    if vote.similarity:
        return np.divide(
            distances.clip(max=0), nearest, np.ones(distances.shape), where=nearest < 0
        )
    # Relative to the nearest, nothing overflows, and exact matches take the whole vote.
    return np.divide(nearest, distances, np.ones(distances.shape), where=distances > 0)


@inlined
def offset_of(distances: Floats, at: int) -> float:
    """From 0 at the nearest listed row to 1 at the farthest."""
    return (distances[at] - distances[0]) / (distances[-1] - distances[0])


@inlined
def vote_terms(
    distances: Floats, closeness: Floats, taper: int, k: int, inside: int
) -> tuple[float, float, float]:
    """The vote at k, where so many rows lie `inside` the radius.

    Each of those counts closeness + b * offset + d * offset². The rest share `seats` equally.
    Returns b, d and seats.
    """
    if taper and inside:  # (1 - offset * unit)^taper, multiplied out.
        unit = min((distances[-1] - distances[0]) / (distances[k - 1] - distances[0]), 1e150)
        return -taper * unit, (taper - 1) * unit * unit, 0.0
    return 0.0, 0.0, (k - inside) * closeness[k - 1]


@inlined
def weight_of(poll: Poll, row: int) -> float:
    return poll.amounts[row, 0] if poll.amounts.shape[1] else 1.0


@inlined
def tied_amount(ties: Floats, amount: int) -> float:
    """Put together from one bin's tally. Where there are no amounts, it is the count."""
    return ties[1 + amount] + ties[1 + len(ties) // 2 + amount] if len(ties) > 1 else ties[0]


@kernel
def _share(poll: Poll, out: Floats) -> None:
    k = out.shape[1]
    for q in range(len(out)):
        distances, rows, ties = poll.found.distances[q], poll.found.indices[q], poll.found.ties[q]
        inside, n_tied, tied, radius = 0, 0.0, 0.0, distances[k - 1]
        for i in range(len(distances)):
            inside += distances[i] < radius
            if distances[i] == radius < distances[-1]:
                n_tied += 1
                tied += weight_of(poll, rows[i]) * poll.bin_weights[poll.bins[rows[i]]]
        for place in range(len(ties) if radius == distances[-1] else 0):
            n_tied += ties[place, 0]
            tied += tied_amount(ties[place], 0) * poll.bin_weights[place]
        b, d, seats = vote_terms(distances, poll.closeness[q], poll.taper, k, inside)
        total = seats / n_tied * tied
        for i in range(k):
            vote = seats / n_tied
            if i < inside:
                offset = offset_of(distances, i)
                vote = max(0.0, poll.closeness[q, i] + offset * (b + d * offset))
            out[q, i] = vote * weight_of(poll, rows[i]) * poll.bin_weights[poll.bins[rows[i]]]
            total += out[q, i] * (i < inside)
        for i in range(k):
            out[q, i] /= total
