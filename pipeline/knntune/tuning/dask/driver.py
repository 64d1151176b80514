"""Connect to a scheduler, check its workers, hand them the table and wait for them."""

from collections.abc import Iterator
from concurrent.futures import CancelledError, wait
from contextlib import contextmanager, suppress
from time import monotonic
from typing import Any
from uuid import uuid4

from distributed import Client, Future, KilledWorker

from knntune.errors import UserError
from knntune.evaluation.curves import Evaluator
from knntune.halting import checkpoint
from knntune.threads import in_background
from knntune.tuning.dask import worker
from knntune.tuning.dask.scorer import DaskScorer

# Seconds: for the scheduler to answer and to take our leave, for a first worker to join and for one
# to replace the last that was lost, and between two looks at the clock.
_CONNECTING, _CLOSING, _JOINING, _REJOINING, _POLLING = 5, 1, 15, 60, 0.5
_INSTALL = "Install the same knntune, with its dask extra, on the scheduler and every worker."


@contextmanager
def open_cluster(address: str) -> Iterator["DaskCluster"]:
    try:
        client = Client(address, timeout=_CONNECTING, set_as_default=False, name="knntune")
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        reasons = (" ".join(str(each).split()) for each in (error, error.__cause__) if each)
        raise UserError(
            f"Cannot reach a Dask scheduler at {address}: {'; '.join(reasons).rstrip('.')}. If "
            "none is running, start `dask scheduler`, and give the address that it prints."
        ) from None
    try:
        cluster = DaskCluster(client, address)
        cluster.check()
        yield cluster
    finally:
        wait([in_background(client.close)], _CLOSING)


class DaskCluster:
    def __init__(self, client: Client, address: str) -> None:
        self._client, self._address = client, address

    def check(self) -> None:
        try:
            self._client.wait_for_workers(1, _JOINING)
        except TimeoutError:
            raise UserError(
                f"The Dask scheduler has no worker. Start `dask worker {self._address}`."
            ) from None
        digests = self._client.run(worker.code_digest, on_error="return")
        try:
            digests["the scheduler"] = self._client.run_on_scheduler(worker.code_digest)
        except Exception as error:
            digests["the scheduler"] = error
        for name, digest in digests.items():
            if isinstance(digest, BaseException):
                raise UserError(f"knntune cannot be imported on {name} ({digest}). {_INSTALL}")
            if digest != worker.code_digest():
                raise UserError(f"knntune on {name} is another version than here. {_INSTALL}")

    def take_over(self, evaluators: list[Evaluator]) -> list[DaskScorer]:
        name = f"knntune-{uuid4().hex}"
        with self._explained():
            self._client.register_plugin(worker.Sweeper(self._client.id, name), name)
            self._client.register_plugin(worker.Table(evaluators), name)
        return [
            DaskScorer(
                self._client,
                self._result,
                [(name, study, fold) for fold in range(len(evaluator.folds))],
            )
            for study, evaluator in enumerate(evaluators)
        ]

    def _result(self, future: Future) -> Any:
        """A frozen machine must hold up neither a stop nor the time limit."""
        fetching, last_seen = in_background(future.result), monotonic()
        with self._explained():
            while not wait([fetching], _POLLING).done:
                checkpoint()
                with suppress(TimeoutError):
                    if self._client.nthreads(callback_timeout=4 * _POLLING):
                        last_seen = monotonic()
                if monotonic() - last_seen > _REJOINING:
                    raise UserError(
                        f"The Dask cluster at {self._address} has shown no worker for "
                        f"{_REJOINING} seconds. Start one, or leave the scheduler out."
                    )
            return fetching.result()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except KilledWorker:
            raise UserError(
                "One task has killed several Dask workers, most likely for lack of memory. Give "
                "each more, or fewer threads."
            ) from None
        except (CancelledError, OSError):
            raise UserError(
                f"The Dask scheduler at {self._address} has gone away. Start it again, or leave "
                "it out."
            ) from None
        except (ImportError, RuntimeError) as error:
            if isinstance(error, RuntimeError) and "deserialization" not in str(error):
                raise
            raise UserError(
                "The Dask cluster cannot import knntune, or the module of your metric's function. "
                "Install both on the scheduler and every worker."
            ) from error
