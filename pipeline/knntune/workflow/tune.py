"""The main job: from a file to a tracked study and a model."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from knntune.datasets.dataset import Dataset
from knntune.errors import UserError, exhaustion
from knntune.evaluation.design import make_design
from knntune.halting import Stop
from knntune.report import Source, write_artifacts
from knntune.second_process import SecondProcess
from knntune.tables.files import name_of
from knntune.threads import count_threads
from knntune.tracking.packaging import write_model
from knntune.tracking.recording import Recorder, record_study
from knntune.tuning.assessment import Assessment, assess, start_baselines
from knntune.tuning.budget import Budget
from knntune.tuning.cluster import connect
from knntune.tuning.result import Refit, StudyResult
from knntune.tuning.running import Studies
from knntune.tuning.study_settings import StudySettings
from knntune.tuning.trials import Trial
from knntune.workflow.destination import check_model_folder, describe_replacement, new_model_folder
from knntune.workflow.jobs import Job, Request, new_name, open_job


class Watcher(Protocol):
    """Whoever shows the run's progress."""

    def on_table(self, dataset: Dataset) -> None: ...
    def on_run(
        self, run_id: str, settings: StudySettings, seconds_left: Callable[[], float]
    ) -> None: ...
    def on_stage(self, text: str) -> None: ...
    def on_trial(self, trial: Trial) -> None: ...


@dataclass(frozen=True)
class Outcome:
    run_id: str
    model_uri: str  # In the store or, if that has gone away, the model's folder.
    out: Path | None
    journal: Path
    assessment: Assessment
    column_weights: NDArray[np.float64]
    report: str  # The page.
    logged: bool  # Whether the store has everything.
    has_stale_params: bool
    replaced: list[str]  # What was in `out`, in words.
    refusal: UserError | None  # Of the store's. It stopped the study, as Ctrl-C would.


def tune(
    request: Request, watcher: Watcher, stop: Stop, started: float, second: SecondProcess
) -> Outcome:
    """A time limit counts from `started`, on the monotonic clock."""
    if request.out:
        check_model_folder(request.out)
    replaced = describe_replacement(request.out)
    with ExitStack() as held, ExitStack() as connection:
        cluster = connection.enter_context(connect(request.scheduler))
        watcher.on_stage("Reading the table")
        job = held.enter_context(open_job(request))
        dataset, settings = job.dependence.dataset, job.request.settings
        watcher.on_table(dataset)
        if count_threads(settings.study.n_jobs) == 1:
            second.close()

        budget = Budget(settings.study.time_limit, stop, started).with_report(len(dataset))
        design = make_design(dataset, job.test, settings.assessment, settings.study.seed)
        studies = Studies.prepare(
            dataset, settings.study_in_space, design, job.journal, relate=job.relate
        )

        watcher.on_stage("Opening MLflow's store")
        pending = job.journal_file.with_name("pending")  # What waits to be logged.
        baselines = start_baselines(design, settings.study, budget, second)
        with _recording(job, budget) as recorder:
            watcher.on_run(recorder.opened.id, settings.study, budget.left)

            def on_trial(trial: Trial) -> None:
                recorder.log_trial(trial)
                watcher.on_trial(trial)

            stored = job.journal.count_trials()
            watcher.on_stage(f"Tuning, after {stored} stored trial(s)" if stored else "Tuning")
            results = studies.run(budget, cluster, on_trial)
            connection.close()

            watcher.on_stage("Saving the winner")
            folder = request.out or pending / "model"
            final = results[0].final_refit(budget)
            column_weights = _save(results[0], final, folder, recorder)

            watcher.on_stage("Testing the winner")
            assessment = assess(design, job.dependence, results, final, budget, baselines)
            recorder.log_result(assessment, stop.requested)

            watcher.on_stage("Writing the report")
            source = Source(
                name_of(job.request.data), name_of(job.request.test), recorder.opened.id
            )
            report = write_artifacts(pending / "report", assessment, column_weights, source, second)
            page = (pending / "report" / "report.html").read_text(encoding="utf-8")
            recorder.log_files([*report, job.journal_file])
        refusal = recorder.opened.refusal
        if logged := recorder.opened.complete and not refusal:
            shutil.rmtree(pending)
        else:  # The user is told of it, so no resume may touch it.
            kept = pending.rename(pending.with_name(f"unlogged-{new_name()}"))
            folder = request.out or kept / "model"
    return Outcome(
        run_id=recorder.opened.id,
        model_uri=recorder.model_uri or str(folder.resolve()),
        out=request.out,
        journal=job.journal_file,
        assessment=assessment,
        column_weights=column_weights,
        report=page,
        logged=logged,
        has_stale_params=recorder.has_stale_params,
        replaced=replaced,
        refusal=refusal and _with_resume(refusal, recorder.opened.id),
    )


@contextmanager
def _recording(job: Job, budget: Budget) -> Iterator[Recorder]:
    """The job is stored before its run exists, so any run that is found can be resumed."""
    job.store()
    data, sections = job.request.data, job.request.settings.sections()
    try:
        with record_study(
            data, job.dependence, job.journal_file, sections, budget.stop, budget.left, job.run_id
        ) as recorder:
            job.run_id = recorder.opened.id
            yield recorder
    except Exception as error:
        cause = error if isinstance(error, UserError) else exhaustion(error)
        if cause and job.journal.count_trials():
            raise _with_resume(cause, job.run_id) from None
        raise


def _with_resume(cause: UserError, run_id: str | None) -> UserError:
    return UserError(f"{cause} Then go on with --resume {run_id}.")


def _save(
    study: StudyResult, final: Refit, folder: Path, recorder: Recorder
) -> NDArray[np.float64]:
    """On disk first, so that a store that has gone away does not cost the model.

    Returns all that the report needs of it: a large one must make room for those of the test.
    """
    model = study.model(final)
    with new_model_folder(folder) as draft:
        write_model(model, draft, recorder.opened.id)
    recorder.log_model(folder, study)
    return model.column_weights
