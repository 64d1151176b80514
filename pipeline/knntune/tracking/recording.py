"""Write a study to MLflow: one parent run, and one child run for each trial.

Runs are started and ended on a thread of their own. The study goes on while a trial is stored and,
as signals reach only the main thread, Ctrl-C can cut short neither a trial's record nor the set-up
of a new store.
"""

import json
import math
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import mlflow
import yaml
from mlflow import MlflowClient
from mlflow.entities import Metric, Param, Run, RunTag
from mlflow.environment_variables import MLFLOW_RUN_ID
from mlflow.utils.mlflow_tags import MLFLOW_PARENT_RUN_ID, MLFLOW_RUN_NOTE

from knntune.tracking import store
from knntune.tracking.description import describe
from knntune.tracking.views import links, save_view
from knntune.tuning.assessment import Assessment
from knntune.tuning.study import Trial


@contextmanager
def record_study(
    data: Path | None, digest: str, settings: Mapping[str, Mapping[str, Any]]
) -> Iterator["Recorder"]:
    """Open the study's run, or take over the one of `mlflow run`, and end it whatever happens."""
    status = "FAILED"
    with ThreadPoolExecutor(1, "mlflow") as writer:
        try:
            with store.explained("start a run in MLflow"):
                run = writer.submit(_start, data, digest, settings).result()
            yield Recorder(run, writer)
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


class Recorder:
    def __init__(self, run: Run, writer: ThreadPoolExecutor) -> None:
        self.run = run
        self._writer = writer
        self._trial_ids: list[Future[str]] = []

    def log_trial(self, trial: Trial) -> None:
        ended = _now()

        def log() -> str:
            if trial.number:  # once the store has failed, do not wait for it again on every trial
                self._trial_ids[trial.number - 1].result()
            return _log_trial(self.run, trial, ended)

        self._trial_ids.append(self._writer.submit(log))

    def log_result(self, assessment: Assessment) -> None:
        """Wait for the trials' records, then mark the winner and complete the parent."""
        with store.explained("log the study"):
            trial_ids = [stored.result() for stored in self._trial_ids]
            _crown(trial_ids[assessment.study.best.number], assessment)
            _log_assessment(self.run, assessment)

    def log_artifacts(self, folder: Path) -> None:
        with store.explained("log the report"):
            MlflowClient().log_artifacts(self.run.info.run_id, str(folder))


def _start(data: Path | None, digest: str, settings: Mapping[str, Mapping[str, Any]]) -> Run:
    tags = {store.DIGEST: digest} | ({store.DATA: str(data.resolve())} if data else {})
    # The run of `mlflow run` keeps its name, which may be the user's.
    name = None if MLFLOW_RUN_ID.get() else f"study of {data.name if data else 'the sample'}"
    run = mlflow.start_run(run_name=name, tags=tags)
    save_view(run, settings["study"]["scoring"])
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


def _log_trial(study: Run, trial: Trial, ended: int) -> str:
    client, candidate = MlflowClient(), trial.candidate
    tags = {
        MLFLOW_PARENT_RUN_ID: study.info.run_id,
        store.TRIAL: str(trial.number),
        store.CANDIDATE: json.dumps(candidate.to_dict()),
    }
    started = ended - round(1000 * trial.seconds)
    run = client.create_run(study.info.experiment_id, started, tags, candidate.describe())
    # The UI sorts and plots parameters as text; as metrics, k and 1/p are finite numbers.
    metrics = _metrics(trial.metrics | {"k": candidate.k, "inverse_p": 1 / candidate.p})
    for name, curve in trial.curves.items():
        metrics += [
            Metric(f"curve/{name}", float(value), ended, int(k))
            for k, value in zip(trial.ks, curve, strict=True)
        ]
    note = f"For this trial's model, run `knntune export {run.info.run_id} --out model`"
    status = "FAILED"
    try:
        client.log_batch(
            run.info.run_id, metrics, _params(trial.params), [RunTag(MLFLOW_RUN_NOTE, note)]
        )
        status = "FINISHED"
    finally:
        client.set_terminated(run.info.run_id, status, ended)
    return run.info.run_id


def _crown(run_id: str, assessment: Assessment) -> None:
    trials, best = assessment.study.trials, assessment.study.best
    score = best.metrics[store.SELECTION_SCORE]
    # Of equal trials the first wins, but MLflow lists the last first: raise the winner by one ulp.
    tied = sum(trial.metrics[store.SELECTION_SCORE] == score for trial in trials) > 1
    raised = {store.SELECTION_SCORE: math.nextafter(score, math.inf)} if tied else {}
    MlflowClient().log_batch(run_id, _metrics(raised), tags=[RunTag(store.WINNER, "true")])


def _log_assessment(study: Run, assessment: Assessment) -> None:
    best, (low, high) = assessment.study.best, assessment.interval
    scores = {name: score for name, score in best.metrics.items() if name.startswith("cv_")} | {
        "test_error": assessment.test_error,
        "test_error_low": low,
        "test_error_high": high,
        f"test_{assessment.scoring}": assessment.test_score,
        **{f"baseline_error/{name}": error for name, error in assessment.baselines.items()},
    }
    tags = [
        RunTag("best_trial", str(best.number)),
        RunTag("assessment", assessment.method),
        RunTag(MLFLOW_RUN_NOTE, describe(assessment, links(study))),
    ]
    MlflowClient().log_batch(study.info.run_id, _metrics(scores), _params(best.params), tags)


def _metrics(values: Mapping[str, float]) -> list[Metric]:
    return [Metric(name, float(value), _now(), 0) for name, value in values.items()]


def _params(values: Mapping[str, Any]) -> list[Param]:
    return [Param(name, str(value)) for name, value in values.items()]


def _now() -> int:
    return round(1000 * time.time())
