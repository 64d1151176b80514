"""Write a study to MLflow: one parent run, and one child run for each trial.

Trials are stored by the run's writing thread, so the study goes on meanwhile.
"""

import json
import math
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, Run, RunTag
from mlflow.utils.mlflow_tags import MLFLOW_PARENT_RUN_ID, MLFLOW_RUN_NOTE

from knntune.tracking import store
from knntune.tracking.description import describe
from knntune.tracking.runs import Sections, curve, now, open_run
from knntune.tracking.views import links, save_view
from knntune.tuning.assessment import Assessment
from knntune.tuning.study import Trial


@contextmanager
def record_study(data: Path | None, digest: str, settings: Sections) -> Iterator["Recorder"]:
    tags = {store.DIGEST: digest} | ({store.DATA: str(data.resolve())} if data else {})
    name = f"study of {data.name if data else 'the sample'}"
    with open_run(name, tags, settings) as (run, writer):
        with store.explained("start a run in MLflow"):
            writer.submit(save_view, run, settings["study"]["scoring"]).result()
        yield Recorder(run, writer)


class Recorder:
    def __init__(self, run: Run, writer: ThreadPoolExecutor) -> None:
        self.run = run
        self._writer = writer
        self._trial_ids: list[Future[str]] = []

    def log_trial(self, trial: Trial) -> None:
        ended = now()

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
    for name, values in trial.curves.items():
        metrics += curve(f"curve/{name}", trial.ks, values)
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
    return [Metric(name, float(value), now(), 0) for name, value in values.items()]


def _params(values: Mapping[str, Any]) -> list[Param]:
    return [Param(name, str(value)) for name, value in values.items()]
