"""What runs on a worker, and on the scheduler."""

import asyncio
import hashlib
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from typing import Any

from distributed import Scheduler, SchedulerPlugin, WorkerPlugin, get_worker

from knntune.evaluation.curves import Evaluator, FoldScores
from knntune.halting import attempt
from knntune.learners.lineage import Fit, Step
from knntune.model.candidate import Geometry
from knntune.threads import one_blas_thread

# The name of a run's `Table` on the workers, a study's number in it, and a fold's.
Place = tuple[str, int, int]


@cache
def code_digest() -> str:
    """Other code could give other scores, and the version does not change with every commit."""
    sources = sorted(Path(__file__).parents[2].rglob("*.py"))
    texts = (path.read_text(encoding="utf-8") for path in sources)
    return hashlib.sha256("".join(texts).encode()).hexdigest()


class Table(WorkerPlugin):
    """A run's evaluators, with their one dataset. Dask sends it to workers that join later too."""

    def __init__(self, evaluators: list[Evaluator]) -> None:
        self.evaluators, self.closed = evaluators, False

    def setup(self, worker: Any) -> None:
        # The worker runs as many tasks at once as it has cores for.
        self._blas = ExitStack()
        self._blas.enter_context(one_blas_thread())

    def teardown(self, worker: Any) -> None:
        self.closed = True
        self._blas.close()


class Sweeper(SchedulerPlugin):
    """Takes a run's table off the cluster when its driver goes, even if it was killed."""

    def __init__(self, client: str, table: str) -> None:
        self._client, self._table = client, table

    def remove_client(self, scheduler: Scheduler, client: str) -> None:
        if client == self._client:
            scheduler.remove_plugin(self._table)
            self._sweeping = asyncio.create_task(self._sweep(scheduler))

    async def _sweep(self, scheduler: Scheduler) -> None:
        with suppress(ValueError):  # The driver went before it had sent one.
            await scheduler.unregister_worker_plugin(None, self._table)


def fit(place: Place, step: Step, basis: Fit | None) -> Fit | None:
    name, study, fold = place
    table = _table(name)
    lineage = table.evaluators[study].lineages[fold]
    return attempt(lambda: lineage.fit(step, basis), lambda: table.closed)


def score(place: Place, geometry: Geometry, fitted: Fit, ks: list[int]) -> FoldScores | None:
    name, study, fold = place
    table = _table(name)
    score_fold = table.evaluators[study].score_fold
    return attempt(
        lambda: score_fold(fold, geometry, fitted.embedding, ks, 1), lambda: table.closed
    )


def _table(name: str) -> Any:
    return get_worker().plugins[name]
