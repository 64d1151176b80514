"""The main job: from a file to a tracked study and a model."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Protocol

from knntune.model.fitted import Model, fit_model
from knntune.report import write_artifacts
from knntune.tables.dataset import Dataset
from knntune.tables.files import load_like
from knntune.tracking.packaging import write_model
from knntune.tracking.recording import record_study
from knntune.tracking.registry import log_model
from knntune.tuning.assessment import Assessment, assess
from knntune.tuning.study import Trial
from knntune.workflow.data import load_data
from knntune.workflow.destination import check_model_folder, new_model_folder
from knntune.workflow.settings import Settings


class Watcher(Protocol):
    """Whoever shows the run's progress."""

    def on_table(self, dataset: Dataset) -> None: ...
    def on_stage(self, text: str) -> None: ...
    def on_trial(self, trial: Trial) -> None: ...


@dataclass(frozen=True)
class Outcome:
    run_id: str
    model_uri: str
    out: Path | None
    dataset: Dataset
    assessment: Assessment
    model: Model


def tune(
    data: Path | None, test: Path | None, out: Path | None, settings: Settings, watcher: Watcher
) -> Outcome:
    if out:
        check_model_folder(out)
    watcher.on_stage("Reading the table")
    dataset = load_data(data, settings.table)
    test_rows = load_like(test, dataset, settings.table) if test else None
    watcher.on_table(dataset)

    watcher.on_stage("Opening MLflow's store")
    with record_study(data, dataset.digest, settings.sections()) as recorder:
        run = recorder.run

        def on_trial(trial: Trial) -> None:
            recorder.log_trial(trial)
            watcher.on_trial(trial)

        assessment = assess(
            dataset,
            settings.study_in_space,
            settings.assessment,
            test_rows,
            on_trial,
            watcher.on_stage,
        )

        watcher.on_stage("Fitting the winner on all rows")
        model = fit_model(dataset, assessment.study.best.candidate, settings.study.n_jobs)
        if out:  # first, so that a store that has gone away does not cost the model
            with new_model_folder(out) as folder:
                write_model(model, folder, run.info.run_id)
        model_uri = log_model(run, model)
        recorder.log_result(assessment)

        watcher.on_stage("Writing the report")
        with TemporaryDirectory() as artifacts:
            write_artifacts(Path(artifacts), dataset, assessment, model)
            recorder.log_artifacts(Path(artifacts))
    return Outcome(run.info.run_id, model_uri, out, dataset, assessment, model)
