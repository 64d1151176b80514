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
from knntune.tables.files import Table, file_of, name_of
from knntune.tracking import store
from knntune.tracking.registry import log_model, log_scores, log_table
from knntune.tracking.runs import OpenRun, Sections, metrics, now, open_run, set_params
from knntune.tracking.trial_runs import TrialRuns, list_numbers
from knntune.tracking.views import describe, links, save_views
from knntune.tuning.assessment import WINNER, Assessment
from knntune.tuning.result import StudyResult
from knntune.tuning.trials import Trial


@contextmanager
def record_study(
    data: Table | None,
    dependence: Dependence,
    journal: Path,
    settings: Sections,
    stop: Stop,
    seconds_left: Callable[[], float],
    run_id: str | None,
) -> Iterator["Recorder"]:
    tags = {store.DIGEST: digest(dependence.table), store.JOURNAL: str(journal.resolve())}
    tags |= {store.TASK: dependence.table.task.name, store.SCORING: settings["study"]["scoring"]}
    tags |= {store.DATA: str(file.resolve())} if (file := file_of(data)) else {}
    tags |= {store.TABLE: name_of(data) or "sample"}
    name = f"study of {name_of(data) or 'the sample'}"
    with open_run(name, tags, settings, stop, seconds_left, run_id) as opened:
        opened.write(lambda: save_views(opened.run, settings["study"]["scoring"]))
        opened.write(lambda: log_table(opened.id, opened.run))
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

    def log_model(self, folder: Path, study: StudyResult) -> None:
        run, members = self.opened.run, [(trial.candidate, share) for trial, share in study.members]

        def upload() -> None:
            self.model_uri = log_model(run, run, folder, members, list_numbers(study.members))

        # First, as `export` takes the study's latest model for the winner's.
        self.opened.write(self._trials.uncrown)
        self.opened.write(upload, folder.rglob("*"))

    def log_result(self, assessment: Assessment, stopped: bool) -> None:
        study, moment = assessment.study, now()

        def log_params() -> None:
            self.has_stale_params = not set_params(self.opened.id, study.best.params)

        self.opened.write(lambda: self._trials.crown(study.best, study.trials))
        self.opened.write(lambda: self._trials.log_blend(study.blend, str(self.model_uri), moment))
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
        study, scoring = assessment.study, assessment.card.chosen.name
        best, own, others = study.best, dict[str, float](), dict[str, float]()
        for name, values, (low, high) in (
            ("error", assessment.errors, assessment.interval),
            (scoring, assessment.scores, assessment.score_interval),
        ):
            own |= {
                f"test_{name}": values[WINNER],
                f"test_{name}_low": low,
                f"test_{name}_high": high,
            }
            others |= {
                f"baseline_{name}/{rival}": x for rival, x in values.items() if rival != WINNER
            }
        if study.task.threshold is not None:
            own["threshold"] = study.task.threshold
        # A blend's scores on the folds are on its own run.
        on_folds = {name: score for name, score in best.metrics.items() if name.startswith("cv_")}
        (others if study.blend else own).update(on_folds)
        others["test_score"] = assessment.test_score
        if assessment.shuffled_error is not None:
            others["shuffled_error"] = assessment.shuffled_error
        log_scores(self.opened.id, self.opened.run, str(self.model_uri), own)
        tags = [
            RunTag("split.reason", assessment.split["reason"]),
            RunTag(store.BEST_TRIAL, str(best.number)),
            *(RunTag(f"best.{name}", str(value)) for name, value in best.params.items()),
            RunTag(store.ASSESSMENT, assessment.method),
            RunTag(store.NOTE, describe(assessment, links(self.opened.run))),
        ]
        MlflowClient().log_batch(self.opened.id, metrics(others, moment), tags=tags)
