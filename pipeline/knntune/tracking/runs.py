"""Open a command's run, and end it whatever happens.

Runs are started and ended on a thread of their own. As signals reach only the main thread, Ctrl-C
can cut short neither the set-up of a new store nor anything else that is handed to that thread.
"""

import time
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from typing import Any

import mlflow
import yaml
from mlflow.entities import Metric, Run
from mlflow.environment_variables import MLFLOW_RUN_ID

from knntune.tracking import store

Sections = Mapping[str, Mapping[str, Any]]


@contextmanager
def open_run(
    name: str, tags: dict[str, str], settings: Sections
) -> Iterator[tuple[Run, ThreadPoolExecutor]]:
    """A new run or the one of `mlflow run`, with its settings logged; and the writing thread."""
    status = "FAILED"
    with ThreadPoolExecutor(1, "mlflow") as writer:
        try:
            with store.explained("start a run in MLflow"):
                run = writer.submit(_start, name, tags, settings).result()
            yield run, writer
            status = "FINISHED"
        except KeyboardInterrupt:
            status = "KILLED"
            raise
        finally:
            ended = writer.submit(mlflow.end_run, status)
            while not ended.done():
                with suppress(KeyboardInterrupt):  # a second Ctrl-C must not leave it RUNNING
                    wait([ended])
    with store.explained("end the run in MLflow"):
        ended.result()


def _start(name: str, tags: dict[str, str], settings: Sections) -> Run:
    # The run of `mlflow run` keeps its name, which may be the user's.
    run = mlflow.start_run(run_name=None if MLFLOW_RUN_ID.get() else name, tags=tags)
    # The dots keep these apart from the parameters that `mlflow run` has logged already.
    mlflow.log_params(
        {
            f"{section}.{key}": value
            for section, values in settings.items()
            for key, value in values.items()
            if value not in (None, [], {})
        }
    )
    text = yaml.safe_dump(dict(settings), sort_keys=False, allow_unicode=True)
    mlflow.log_text(text, store.SETTINGS_FILE)
    return run


def curve(name: str, steps: Iterable[int], values: Iterable[float]) -> list[Metric]:
    """Plain Python numbers: a NumPy step would be stored as a blob, and break run search."""
    moment = now()
    return [Metric(name, float(y), moment, int(x)) for x, y in zip(steps, values, strict=True)]


def now() -> int:
    return round(1000 * time.time())
