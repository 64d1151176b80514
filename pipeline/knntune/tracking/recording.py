"""Write a study to MLflow: one parent run, and one child run for each trial.

Nothing here waits for the store, so files that are handed over must outlast the run.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import RunTag

from knntune.datasets.identity import digest
from knntune.evaluation.dependence import Dependence
from knntune.halting import Stop
from knntune.model.fitted import Model
from knntune.tracking import store
from knntune.tracking.registry import log_model
from knntune.tracking.runs import OpenRun, Sections, metrics, now, open_run, set_params
from knntune.tracking.trial_runs import TrialRuns
from knntune.tracking.views import describe, links, save_view
from knntune.tuning.assessment import Assessment
from knntune.tuning.trials import Trial


@contextmanager
def record_study(
    data: Path | None,
    dependence: Dependence,
    journal: Path,
    settings: Sections,
    stop: Stop,
    seconds_left: Callable[[], float],
    run_id: str | None,
) -> Iterator["Recorder"]:
    tags = {store.DIGEST: digest(dependence.table), store.JOURNAL: str(journal.resolve())}
    tags |= {store.TASK: dependence.table.task.name}
    tags |= {store.DATA: str(data.resolve())} if data else {}
    name = f"study of {data.name if data else 'the sample'}"
    with open_run(name, tags, settings, stop, seconds_left, run_id) as opened:
        opened.write(lambda: save_view(opened.run, settings["study"]["scoring"]))
        opened.write(lambda: _log_split(opened.id, dependence))
        recorder = Recorder(opened, resumed=run_id is not None)
        opened.check()  # A store that refuses says so now, and not after the study.
        yield recorder


def _log_split(run_id: str, dependence: Dependence) -> None:
    MlflowClient().log_dict(run_id, dependence.to_dict(), store.SPLIT_FILE)
    tags = {store.SPLIT: dependence.by, "split.column": dependence.column or ""}
    MlflowClient().log_batch(run_id, tags=[RunTag(*tag) for tag in tags.items()])


class Recorder:
    def __init__(self, opened: OpenRun, resumed: bool) -> None:
        self.opened = opened
        self.model_uri: str | None = None  # Once the store has it.
        self.has_stale_params = False
        self._trials = TrialRuns(opened.run)
        if resumed:
            opened.write(self._trials.drop_provisional)

    def log_trial(self, trial: Trial) -> None:
        self.opened.write(lambda: self._trials.log(trial))
        # A backlog would hold up the end of the run, unless the store is away in any case.
        self.opened.writer.wait(lambda _: True, backlog=3)

    def log_model(self, folder: Path, model: Model) -> None:
        members = [(member.candidate, member.share) for member in model.members]

        def upload() -> None:
            self.model_uri = log_model(self.opened.run, folder, members)

        # First, as `export` takes the study's latest model for the winner's.
        self.opened.write(self._trials.uncrown)
        self.opened.write(upload, folder.rglob("*"))

    def log_result(self, assessment: Assessment, stopped: bool) -> None:
        study, moment = assessment.study, now()

        def log_params() -> None:
            self.has_stale_params = not set_params(self.opened.id, study.best.params)

        self.opened.write(lambda: self._trials.crown(study.best, study.trials))
        self.opened.write(lambda: self._trials.log_blend(study.blend, moment))
        self.opened.write(lambda: self._log_assessment(assessment, moment))
        if not stopped or store.sqlite_file():  # On a server, they wait for the final winner.
            self.opened.write(log_params)

    def log_files(self, files: list[Path]) -> None:
        """One by one, as MLflow then replaces each whole or not at all."""

        def upload() -> None:
            for file in files:
                MlflowClient().log_artifact(self.opened.id, str(file))

        self.opened.write(upload, files)

    def _log_assessment(self, assessment: Assessment, moment: int) -> None:
        best, (low, high) = assessment.study.best, assessment.interval
        scores = {name: score for name, score in best.metrics.items() if name.startswith("cv_")} | {
            "test_error": assessment.test_error,
            "test_error_low": low,
            "test_error_high": high,
            f"test_{assessment.card.chosen.name}": assessment.test_score,
            **{f"baseline_error/{name}": error for name, error in assessment.baselines.items()},
        }
        if assessment.shuffled_error is not None:
            scores["shuffled_error"] = assessment.shuffled_error
        tags = [
            RunTag("split.reason", assessment.split["reason"]),
            RunTag(store.BEST_TRIAL, str(best.number)),
            *(RunTag(f"best.{name}", str(value)) for name, value in best.params.items()),
            RunTag(store.ASSESSMENT, assessment.method),
            RunTag(store.NOTE, describe(assessment, links(self.opened.run))),
        ]
        MlflowClient().log_batch(self.opened.id, metrics(scores, moment), tags=tags)
