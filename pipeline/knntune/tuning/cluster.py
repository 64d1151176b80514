"""Where trials run: the choice between this process and a Dask cluster.

Dask is an extra, so nothing imports it until a scheduler is named.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Protocol

from knntune.errors import UserError
from knntune.evaluation.curves import Evaluator, FoldScores
from knntune.learners.embedding import Embedding
from knntune.model.candidate import Geometry


class Scorer(Protocol):
    """What a study asks of its `Evaluator`, or of the workers that hold copies of it."""

    def expect(self, searches: Sequence[tuple[Geometry, list[int]]]) -> None: ...
    def score(self, geometry: Geometry, ks: list[int], folds: slice) -> list[FoldScores]: ...
    def embeddings(self, geometry: Geometry) -> list[Embedding]: ...


class Cluster(Protocol):
    def take_over(self, evaluators: list[Evaluator]) -> Sequence[Scorer]: ...


@contextmanager
def connect(address: str | None) -> Iterator[Cluster | None]:
    if not address:
        yield None
        return
    if not find_spec("distributed"):
        raise UserError('A scheduler needs Dask. In knntune\'s clone, run pip install -e ".[dask]"')
    from knntune.tuning.dask.driver import open_cluster

    with open_cluster(address) as cluster:
        yield cluster
