"""A tuned model: raw rows in, labels out."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from knntune.errors import UserError
from knntune.model.candidate import Candidate, Geometry
from knntune.model.embedding import Embedding
from knntune.model.learning import Learner, Step
from knntune.model.voters import Voters
from knntune.model.votes import Vote, balance, count_votes, neighbor_votes
from knntune.neighbors.records import Neighbors
from knntune.tables.dataset import Dataset
from knntune.tables.schema import Schema
from knntune.threads import count_threads, one_blas_thread, using_cores

Floats = NDArray[np.float64]

# A row is far if its nearest training row is farther than this many times the gap within which
# this share of the training rows find another, on a sample of this size.
_FAR_FACTOR, _FAR_QUANTILE, _FAR_SAMPLE = 1.5, 0.99, 2000


class Explanation(NamedTuple):
    """For each query, its k neighbours from the nearest."""

    probabilities: Floats
    rows: NDArray[np.int64]  # Their numbers in the training file.
    labels: NDArray[np.int32]  # Positions among the classes.
    distances: Floats
    votes: Floats  # Shares of the vote. Rows tied with the k-th but not listed hold the rest.
    far: NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Model:
    schema: Schema
    classes: NDArray[Any]
    class_names: tuple[str, ...]  # As the training file spells them.
    candidate: Candidate
    embedding: Embedding
    voters: Voters
    rows: NDArray[np.int64]  # Each reference's number in the training file.
    n_jobs: int | None = -1

    @property
    def column_weights(self) -> Floats:
        """How much each used column counts: 1 for the most, and 0 if it was dropped."""
        return self.embedding.column_weights

    def predict(self, frame: Any) -> NDArray[Any]:
        return self.classes[self.predict_proba(frame).argmax(axis=1)]

    def predict_proba(self, frame: Any) -> Floats:
        return self.probabilities(self._encode(frame))

    def probabilities(self, values: Floats) -> Floats:
        """The same, for rows that the schema has encoded."""
        candidate, threads = self.candidate, count_threads(self.n_jobs)
        queries = embed(values, candidate, self.embedding, self.rows, threads)
        return self.voters.probabilities(
            queries, candidate.k, self._vote, threads, candidate.smoothing
        )

    def explain(self, frame: Any) -> Explanation:
        return self.explanation(self._encode(frame))

    def explanation(self, values: Floats) -> Explanation:
        """The same, for rows that the schema has encoded."""
        candidate, labels = self.candidate, self.voters.labels

        def read(found: Neighbors, _: slice) -> Explanation:
            count = count_votes(found, labels, self._vote, np.array([candidate.k]))
            return Explanation(
                count.probabilities(candidate.smoothing)[:, 0],
                self.rows[found.indices],
                labels[found.indices],
                found.distances,
                neighbor_votes(found, labels, self._vote),
                found.distances[:, 0] > far,
            )

        far = self._far
        queries = embed(values, candidate, self.embedding, self.rows)
        blocks = self.voters.poll(queries, candidate.k, read, count_threads(self.n_jobs))
        why = Explanation._make(map(np.concatenate, zip(*blocks, strict=True)))
        # A value that was drawn in to the edge of the known range is still far.
        unbounded = embed(values, candidate, self.embedding.unbounded, self.rows)
        if len(moved := np.flatnonzero((unbounded != queries).any(axis=1))):
            why.far[moved] = self.voters.index.search(unbounded[moved], 1).distances[:, 0] > far
        return why

    def _encode(self, frame: Any) -> Floats:
        with using_cores(self.n_jobs):
            return self.schema.encode(frame)

    @cached_property
    def _vote(self) -> Vote:
        class_weights = balance(self.voters.labels, len(self.classes), self.candidate.class_weight)
        return self.voters.vote(self.candidate.weights, class_weights)

    @cached_property
    def _far(self) -> float:
        references = self.voters.references
        own = np.arange(0, len(references), -(-len(references) // _FAR_SAMPLE))
        gaps = self.voters.index.search_others(references[own], own, 1).distances
        gap = float(np.quantile(gaps, _FAR_QUANTILE))
        return max(gap * _FAR_FACTOR, gap / _FAR_FACTOR)  # A similarity's gaps are negative.


def fit_model(dataset: Dataset, candidate: Candidate, n_jobs: int | None = -1) -> Model:
    """Fit a candidate on all rows, just as a study fits it on a fold's."""
    if candidate.k > len(dataset):
        raise UserError(f"k is {candidate.k}, but there are only {len(dataset)} rows. Lower k.")
    return make_model(dataset, candidate, fit_embedding(dataset, candidate), n_jobs)


def fit_embedding(dataset: Dataset, geometry: Geometry) -> Embedding:
    with one_blas_thread(geometry.metric_learning != "none"):
        return Learner(dataset, np.arange(len(dataset))).fit(Step.of(geometry)).embedding


def make_model(
    dataset: Dataset, candidate: Candidate, embedding: Embedding, n_jobs: int | None
) -> Model:
    voters = make_voters(dataset, candidate, embedding, count_threads(n_jobs))
    return Model(
        dataset.schema,
        dataset.classes,
        dataset.class_names,
        candidate,
        embedding,
        voters,
        dataset.rows,
        n_jobs,
    )


def make_voters(
    training: Dataset, geometry: Geometry, embedding: Embedding, threads: int
) -> Voters:
    references = embed(training.values, geometry, embedding, training.rows, threads)
    return Voters(references, training.labels, geometry.metric, geometry.p)


def embed(
    values: Floats,
    geometry: Geometry,
    embedding: Embedding,
    rows: NDArray[np.int64],
    threads: int = 1,
) -> Floats:
    """Encoded rows as the search takes them, for references with these numbers in the file."""
    if geometry.metric == "precomputed":
        return values[:, rows - 1]
    # An angle, or the user's own function, needs the row as it is.
    is_distance = isinstance(geometry.metric, str) and geometry.metric != "cosine"
    return (embedding if is_distance else embedding.unbounded).apply(values, threads)
