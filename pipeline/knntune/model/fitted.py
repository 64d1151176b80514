"""A tuned model: raw rows in, answers out."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from knntune.datasets.dataset import Dataset
from knntune.errors import UserError
from knntune.learners import LEARNERS
from knntune.learners.embedding import Embedding
from knntune.learners.lineage import Lineage
from knntune.learners.stack import Stack
from knntune.model.candidate import Candidate, Geometry, describe_blend
from knntune.model.voters import Voters
from knntune.neighbors.records import Neighbors
from knntune.neighbors.votes import Vote, neighbor_shares
from knntune.tables.cells import naming_rows
from knntune.tables.encoded import Inputs, values_of
from knntune.tables.schema import Schema
from knntune.tasks.task import Targets, Task
from knntune.threads import count_threads, one_blas_thread, spread, using_cores

Floats = NDArray[np.float64]

# A row is far if its nearest training row is farther than this many times the gap within which
# this share of the training rows find another, on a sample of this size.
_FAR_FACTOR, _FAR_QUANTILE, _FAR_SAMPLE = 1.5, 0.99, 2000
_SUMMED_ROWS = 512  # Of an explanation, whose lists then stay in cache.
_FEWEST_AVERAGED = 3  # Folds. Fewer have each learned from too few of the rows.


class Explanation(NamedTuple):
    """For each query, its neighbours: from the nearest or, in a blend, from the largest vote."""

    estimates: Floats
    rows: NDArray[np.int64]  # Their numbers in the training file. 0s fill the end of a line.
    targets: Targets
    distances: Floats
    votes: Floats  # Shares of the vote. Rows tied with the k-th but not listed hold the rest.
    far: NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Member:
    """One setting, fitted: an embedding, the training rows in it, and their vote."""

    candidate: Candidate
    embedding: Embedding | Stack
    voters: Voters
    rows: NDArray[np.int64]  # Each reference's number in the training file.
    share: float = 1.0  # Of its model's vote.

    @classmethod
    def of(
        cls,
        training: Dataset,
        candidate: Candidate,
        embedding: Embedding | Stack,
        threads: int,
        share: float = 1.0,
    ) -> "Member":
        references = _embed(training.inputs, candidate, embedding, training.rows, threads)
        known = training.task, training.targets, training.weights
        voters = Voters(references, *known, *distance_of(candidate, embedding))
        return cls(candidate, embedding, voters, training.rows, share)

    def embed(self, values: Inputs, threads: int) -> Floats:
        return _embed(values, self.candidate, self.embedding, self.rows, threads)

    def averages(self, values: Inputs, threads: int) -> Floats:
        """Of each row's neighbours, as the task counts them."""
        return np.concatenate(self._query(self.embed(values, threads), self._average, threads))

    def explain(self, values: Inputs, threads: int) -> Explanation:
        """Its estimates are still this member's averages."""
        voters, k, far = self.voters, self.candidate.k, self._far

        def read(found: Neighbors) -> Explanation:
            (poll,) = voters.ballots.polls(found, [self._vote], in_order=False)
            nearest, distances = found.indices[:, :k], found.distances[:, :k]
            listed = self.rows[nearest], voters.targets[nearest], distances
            shares = self.share * neighbor_shares(poll, k)
            return Explanation(self._average(found), *listed, shares, distances[:, 0] > far)

        queries = self.embed(values, threads)
        blocks = self._query(queries, read, threads)
        why = _joined(blocks)
        # A value that was drawn in to the edge of the known range is still far, also for trees.
        drawn_in, far_out = self.embedding.overshoots(values_of(values))
        if len(moved := np.flatnonzero(drawn_in)):
            points = _embed(values[moved], self.candidate, self.embedding.unbounded, self.rows, 1)
            why.far[moved] = far_out[moved] | (voters.index.search(points, 1).distances[:, 0] > far)
        return why

    def _query(self, queries: Floats, read: Callable[[Neighbors], Any], threads: int) -> list[Any]:
        k = min(self.voters.task.reach(self.candidate.k), len(self.rows))
        return self.voters.query(queries, k, lambda found, _: read(found), threads)

    def _average(self, found: Neighbors) -> Floats:
        (poll,) = self.voters.ballots.polls(found, [self._vote])
        return self.voters.task.averages(poll, self.candidate.k, self.candidate.smoothing)

    @cached_property
    def _vote(self) -> Vote:
        return self.voters.vote(self.candidate.vote)

    @cached_property
    def _far(self) -> float:
        if (learner := LEARNERS.get(self.candidate.metric_learning)) and learner.memorises:
            return np.inf  # Only a value far out of range then makes a row far.
        references = self.voters.references
        own = np.arange(0, len(references), -(-len(references) // _FAR_SAMPLE))
        gaps = self.voters.index.search_others(references[own], own, 1).distances
        gap = float(np.quantile(gaps, _FAR_QUANTILE))
        return max(gap * _FAR_FACTOR, gap / _FAR_FACTOR)  # A similarity's gaps are negative.


@dataclass(frozen=True, eq=False)
class Origin:
    """What a model was fitted on, and how. One of format 2 or earlier does not say."""

    target: str | None = None  # The name of the label.
    values: Floats | None = None  # The encoded training rows.
    key: str | None = None
    keys: NDArray[np.object_] | None = None
    settings: dict[str, Any] = field(default_factory=dict)  # Of its study, to fit it again.

    @classmethod
    def of(cls, training: Dataset, settings: dict[str, Any]) -> "Origin":
        return cls(training.target, training.values, training.key, training.keys, settings)


@dataclass(frozen=True, eq=False)
class Model:
    """Its members hold the same training rows, and their shares sum to 1."""

    schema: Schema
    task: Task
    members: tuple[Member, ...]  # The best single one comes first.
    origin: Origin = field(default_factory=Origin)
    n_jobs: int | None = -1

    @property
    def candidate(self) -> Candidate:
        return self.members[0].candidate

    @property
    def column_weights(self) -> Floats:
        """How much each used column counts: 1 for the most, and 0 if it was dropped."""
        weights = np.sum([m.share * m.embedding.column_weights for m in self.members], axis=0)
        return weights / weights.max()

    @property
    def shares(self) -> list[tuple[Candidate, float]]:
        return [(member.candidate, member.share) for member in self.members]

    def describe(self) -> str:
        return describe_blend(self.shares)

    def encode(self, frame: Any) -> Inputs:
        with using_cores(self.n_jobs), naming_rows():
            return self.schema.encode(frame)

    def estimate(self, values: Inputs) -> Floats:
        """For encoded rows: the probabilities of classes, or a number and its interval."""
        threads = count_threads(self.n_jobs)
        return self._conclude([member.averages(values, threads) for member in self.members])

    def decide(self, estimates: Floats) -> NDArray[Any]:
        """The answers, as the user's labels."""
        return self.task.decode(self.task.decide(estimates))

    def predict(self, frame: Any) -> NDArray[Any]:
        return self.decide(self.estimate(self.encode(frame)))

    def explain(self, values: Inputs) -> Explanation:
        """For encoded rows. A row is far if any member finds it so."""
        threads = count_threads(self.n_jobs)
        each = (member.explain(values, threads) for member in self.members)
        averages, *lists, far = zip(*each, strict=True)
        why = Explanation._make([self._conclude(averages), *map(np.hstack, lists), np.any(far, 0)])
        if len(self.members) == 1:
            return why
        starts = range(0, max(1, len(values)), _SUMMED_ROWS)
        blocks = (Explanation._make(part[at : at + _SUMMED_ROWS] for part in why) for at in starts)
        return _joined(spread(_summed, blocks, threads))

    def _conclude(self, averages: Sequence[Floats]) -> Floats:
        parts = (member.share * own for member, own in zip(self.members, averages, strict=True))
        return self.task.conclude(reduce(np.add, parts))


def _joined(blocks: list[Explanation]) -> Explanation:
    return Explanation._make(map(np.concatenate, zip(*blocks, strict=True)))


def _summed(why: Explanation) -> Explanation:
    """Each row once, with its votes summed, and its distance in the member that gave it most."""

    def sort(lists: Iterable[Any], order: Any) -> list[Any]:
        places = order + order.shape[1] * np.arange(len(order))[:, None]
        return [each.take(places) for each in lists]

    rows, targets, distances, votes = sort(why[1:5], np.lexsort((-why.votes, why.rows)))
    is_first = np.diff(rows, axis=1, prepend=-1) > 0
    sums = np.zeros_like(votes)
    if sums.size:
        sums[is_first] = np.add.reduceat(votes.ravel(), np.flatnonzero(is_first))
    lists = rows * (sums > 0), targets, distances, sums
    return Explanation._make([why.estimates, *sort(lists, np.argsort(-sums, 1, "stable")), why.far])


def distance_of(geometry: Geometry, embedding: Embedding | Stack) -> tuple[Any, float]:
    """Its metric and p. Along one dimension every p gives the same distance, and 2 is fastest."""
    return geometry.searched_by, 2.0 if embedding.dimensions == 1 else geometry.p


def fit_model(dataset: Dataset, candidate: Candidate, n_jobs: int | None = -1) -> Model:
    """Fit a candidate on all rows, as a study does on a fold's: with no calibration or rule."""
    if candidate.k > len(dataset):
        raise UserError(f"k is {candidate.k}, but there are only {len(dataset)} rows. Lower k.")
    member = Member.of(dataset, candidate, embedder(dataset)(candidate), count_threads(n_jobs))
    return Model(dataset.schema, dataset.task, (member,), Origin.of(dataset, {}), n_jobs)


def embedder(dataset: Dataset) -> Callable[[Geometry], Embedding]:
    """It fits geometries on all rows, and the steps that they share only once."""
    lineage = Lineage(dataset, np.arange(len(dataset)))

    def fit(geometry: Geometry) -> Embedding:
        with one_blas_thread(geometry.metric_learning != "none"):
            return lineage.fit(geometry.step).embedding

    return fit


def average_folds(
    dataset: Dataset, geometry: Geometry, in_folds: Callable[[], Sequence[Embedding]]
) -> Stack | None:
    """The folds' metrics as one, or None where a refit on all rows is better.

    Folds in time never learn from the latest rows, narrowing would spoil an angle, and each fold
    has a large model of any text.
    """
    learner = LEARNERS.get(geometry.metric_learning)
    if not (learner and learner.averages_folds and _is_distance(geometry)):
        return None
    if dataset.blocks or dataset.times is not None or len(parts := in_folds()) < _FEWEST_AVERAGED:
        return None
    return Stack(tuple(parts), None) if learner.metric else Stack.narrowed(parts, dataset.values)


def _is_distance(geometry: Geometry) -> bool:
    return isinstance(geometry.metric, str) and geometry.metric != "cosine"


def _embed(
    values: Inputs,
    geometry: Geometry,
    embedding: Embedding | Stack,
    rows: NDArray[np.int64],
    threads: int,
) -> Floats:
    """Encoded rows as the search takes them, for references with these numbers in the file."""
    if geometry.metric == "precomputed":
        return values_of(values)[:, rows - 1]
    # An angle, or the user's own function, needs the row as it is.
    return (embedding if _is_distance(geometry) else embedding.unbounded).apply(values, threads)
