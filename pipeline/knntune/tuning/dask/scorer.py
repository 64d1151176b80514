"""One study's tasks on a cluster."""

from collections.abc import Callable, Sequence
from itertools import count
from typing import Any
from uuid import uuid4

from distributed import Client, Future

from knntune.evaluation.curves import FoldScores
from knntune.learners.embedding import Embedding
from knntune.learners.lineage import Step
from knntune.model.candidate import Geometry
from knntune.tuning.dask import worker

_Search = tuple[Geometry, tuple[int, ...]]


class DaskScorer:
    """Dask forgets a task, run or not, once its future is dropped."""

    def __init__(
        self,
        client: Client,
        result: Callable[[Future], Any],
        places: list[worker.Place],
    ) -> None:
        self._client, self._result = client, result
        self._places = places
        self._fits: dict[Step, list[Future]] = {}
        self._searches: dict[_Search, list[Future]] = {}
        self._priorities = count(0, -1)  # Trials end in their order, as the study needs them.

    def expect(self, searches: Sequence[tuple[Geometry, list[int]]]) -> None:
        self._searches = {
            search: self._searches.get(search) or self._start(*search, next(self._priorities))
            for search in ((geometry, tuple(ks)) for geometry, ks in searches)
        }

    def score(self, geometry: Geometry, ks: list[int], folds: slice) -> list[FoldScores]:
        # If the range of k has grown, this goes ahead of all that is expected.
        scores = self._searches.get((geometry, tuple(ks))) or self._start(geometry, ks, 1)
        return [*map(self._result, scores[folds])]

    def embeddings(self, geometry: Geometry) -> list[Embedding]:
        return [self._result(fit).embedding for fit in self._fit(geometry.step, 1)]

    def _start(self, geometry: Geometry, ks: Sequence[int], priority: int) -> list[Future]:
        fits = self._fit(geometry.step, priority)
        return [
            self._submit(worker.score, place, geometry, fit, list(ks), priority=priority)
            for place, fit in zip(self._places, fits, strict=True)
        ]

    def _fit(self, step: Step, priority: int) -> list[Future]:
        if step not in self._fits:
            bases = self._fit(step.before, priority) if step.before else [None] * len(self._places)
            self._fits[step] = [
                self._submit(worker.fit, place, step, basis, priority=priority)
                for place, basis in zip(self._places, bases, strict=True)
            ]
        return self._fits[step]

    def _submit(self, task: Callable[..., Any], *arguments: Any, priority: int) -> Future:
        # A group of its own. Dask queues the tasks of a large group behind all others, whatever
        # their priority.
        key = (f"{task.__name__}-{uuid4().hex}", 0)
        return self._client.submit(task, *arguments, key=key, priority=priority)
