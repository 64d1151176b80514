"""Open a command's run, and end it whatever happens."""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future, wait
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import mlflow
import yaml
from mlflow import MlflowClient
from mlflow.entities import Metric, Param, Run
from mlflow.environment_variables import MLFLOW_RUN_ID
from mlflow.utils.autologging_utils import disable_autologging

from knntune.errors import UserError
from knntune.halting import Stop
from knntune.threads import in_background
from knntune.tracking import store
from knntune.tracking.database import forget_params
from knntune.tracking.moving import follow_move
from knntune.tracking.server import remote_server
from knntune.tracking.writer import Writer

Sections = Mapping[str, Mapping[str, Any]]

_PATIENCE = 30  # Seconds that the end of a run waits for a store that is away.
_SILENT_START = 20  # And that its start waits for a server that takes the call and says nothing.


@dataclass
class OpenRun:
    run: Run
    writer: Writer
    complete: bool = False  # Once it has ended: whether the store got everything.

    @property
    def id(self) -> str:
        return self.run.info.run_id

    def write(self, job: Callable[[], object], files: Iterable[Path] = ()) -> None:
        """After a refusal nothing more is written, so what is stored never has a gap."""
        self.writer.submit(lambda: self.writer.refusal or job(), files)

    @property
    def refusal(self) -> UserError | None:
        error = self.writer.refusal
        return store.explain(error, "log to MLflow") if error else None

    def check(self) -> None:
        """Wait for what has been written, unless the store is away, and raise any refusal."""
        self.writer.wait(lambda _: True)
        if self.refusal:
            raise self.refusal


@contextmanager
def open_run(
    name: str,
    tags: dict[str, str],
    settings: Sections,
    stop: Stop,
    seconds_left: Callable[[], float] = lambda: math.inf,
    run_id: str | None = None,
) -> Iterator[OpenRun]:
    """A new run, the one of `mlflow run`, or `run_id` again; with its settings logged.

    If the store refuses something, a stop is requested. The caller then tells `OpenRun.refusal`.
    """
    # On a thread, so that Ctrl-C cannot come between the run's start and our knowing of it.
    starting = in_background(partial(_start, name, tags, run_id, mlflow.active_run()))
    with store.explained("start a run in MLflow"):
        try:
            run = _started(starting)
        except KeyboardInterrupt:
            MlflowClient().set_terminated(_started(starting).info.run_id, "KILLED")
            raise
    opened, status = OpenRun(run, Writer(stop.request)), "FAILED"

    def end() -> None:
        MlflowClient().set_terminated(opened.id, "FAILED" if opened.writer.refusal else status)

    try:
        opened.write(lambda: _log_settings(opened.id, settings))
        yield opened
        status = "KILLED" if stop.requested else "FINISHED"
    except KeyboardInterrupt:
        status = "KILLED"
        stop.request()
        raise
    finally:
        opened.writer.submit(end)
        opened.complete = _drain(
            opened.writer, seconds_left, 0 if status == "FAILED" else _PATIENCE
        )


def _drain(writer: Writer, seconds_left: Callable[[], float], patience: float) -> bool:
    """Ctrl-C cuts short the wait for a store that is away, but leaves no run RUNNING."""
    try:
        return writer.wait(lambda waited: waited >= patience or seconds_left() <= 0)
    except KeyboardInterrupt:
        return _drain(writer, seconds_left, 0)
    finally:
        writer.close()


def _started(starting: Future[Run]) -> Run:
    if remote_server() and not wait([starting], _SILENT_START).done:
        raise TimeoutError(f"the server has not answered in {_SILENT_START} seconds")
    return starting.result()


def _start(name: str, tags: dict[str, str], run_id: str | None, active: Run | None) -> Run:
    """Under the caller's `active` run, which stays so: MLflow keeps one for each thread."""
    store.create_sqlite_store()
    MlflowClient()  # It gives a new store its default experiment, whose place may need mending.
    follow_move()
    # A run that exists keeps its name, which may be the user's.
    exists = run_id or MLFLOW_RUN_ID.get()
    experiment = None
    if active and not exists:
        tags, experiment = tags | {store.PARENT: active.info.run_id}, active.info.experiment_id
    return mlflow.start_run(run_id, experiment, None if exists else name, tags=tags)


def without_autologging() -> AbstractContextManager[None]:
    """The caller's autologging would record the baselines' fits."""
    return disable_autologging()


def _log_settings(run_id: str, settings: Sections) -> None:
    text = yaml.safe_dump(dict(settings), sort_keys=False, allow_unicode=True)
    MlflowClient().log_text(run_id, text, store.SETTINGS_FILE)
    # The dots keep these apart from the parameters that `mlflow run` has logged already.
    flat = {
        f"{section}.{key}": value
        for section, values in settings.items()
        for key, value in values.items()
        if value not in (None, [], {})
    }
    set_params(run_id, flat)


def set_params(run_id: str, values: Mapping[str, Any]) -> bool:
    """Whether the run now has these. A tracking server lets no parameter change."""
    client = MlflowClient()
    logged = client.get_run(run_id).data.params
    changed = [name for name, value in values.items() if logged.get(name, str(value)) != str(value)]
    stuck = [] if forget_params(run_id, changed) else changed
    client.log_batch(run_id, params=[p for p in params(values) if p.key not in stuck])
    return not stuck


def params(values: Mapping[str, Any]) -> list[Param]:
    return [Param(name, str(value)) for name, value in values.items()]


def metrics(values: Mapping[str, float], moment: int) -> list[Metric]:
    """A metric that is logged again at the same moment is stored once."""
    return [Metric(name, float(value), moment, 0) for name, value in values.items()]


def curve(name: str, steps: Iterable[int], values: Iterable[float], moment: int) -> list[Metric]:
    """Plain Python numbers: a NumPy step would be stored as a blob, and break run search."""
    return [Metric(name, float(y), moment, int(x)) for x, y in zip(steps, values, strict=True)]


def now() -> int:
    return round(1000 * time.time())
