"""Reach the store that MLflow's own settings name, and find studies and trials in it."""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import mlflow
from filelock import FileLock
from mlflow import MlflowClient, MlflowException
from mlflow.entities import Run, ViewType
from sqlalchemy import URL
from sqlalchemy.exc import SQLAlchemyError

from knntune.caching import cache_folder, keep
from knntune.errors import UserError, exhaustion
from knntune.tracking.database import forget_experiments, sqlite_file
from knntune.tracking.moving import follow_move
from knntune.tuning.trials import SELECTION_SCORE

# Tags that MLflow's docs reserve.
PARENT, NOTE = "mlflow.parentRunId", "mlflow.note.content"
COLOUR = "mlflow.runColor"
# Tags of a study's run.
DIGEST = "data_digest"
DATA = "data_path"
TABLE = "table"  # The name of its file, or else what it is.
JOURNAL = "optuna_journal"
SPLIT = "split"
TASK = "task"
ASSESSMENT = "assessment"
BEST_TRIAL = "best_trial"
MEMBERS = "knntune.members"  # The settings and shares of the model that it logged last.
SHIPPED = "shipped_trials"  # Their numbers.
SCORING = "scoring"
# Tags of a refit's run: the model whose settings it took, and the digest of its table.
REFIT, REFIT_DIGEST = "refit_of", "refit_digest"
# Tags of a trial's run.
TRIAL = "trial"
CANDIDATE = "knntune.candidate"
WINNER = "winner"
PROVISIONAL = "provisional"
PRUNED = "pruned"
# The tag of a blend's run, with its members' trials.
BLEND = "blend"

SETTINGS_FILE, SPLIT_FILE = "settings.yaml", "split.json"
_CHECK_STORE = "Check the store that MLFLOW_TRACKING_URI names."
_MOST_RUNS = 50_000  # That MLflow returns at once.


@contextmanager
def explained(action: str, remedy: str = _CHECK_STORE) -> Iterator[None]:
    """Turn a refusal by MLflow or its storage into a one-line message."""
    try:
        yield
    except (MlflowException, OSError, SQLAlchemyError, sqlite3.Error) as error:
        raise explain(error, action, remedy) from None


def explain(error: Exception, action: str, remedy: str = _CHECK_STORE) -> UserError:
    cause = exhaustion(error) or f"{' '.join(str(error).split()).rstrip('.')}. {remedy}"
    return UserError(f"Cannot {action}: {cause}")


def create_sqlite_store() -> None:
    """Whole or not at all: killed while it makes its tables, MLflow leaves a file of no use."""
    if (file := sqlite_file()) and file.name and not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".knntune-", dir=file.parent) as scratch:
            _write_empty_store(draft := Path(scratch, file.name))
            lock = Path(f"{file}.lock")
            with FileLock(lock):  # Another study may have made one meanwhile.
                if not file.exists():
                    draft.rename(file)
            lock.unlink(missing_ok=True)


def _write_empty_store(file: Path) -> None:
    """MLflow takes a second to make its tables, so a copy is kept for each of its versions."""
    kept = cache_folder() / f"mlflow-{mlflow.__version__}.db"
    with suppress(OSError):
        shutil.copyfile(kept, file)
        return
    # MLflow keeps its file open, and Windows lets no open file be renamed or removed.
    with TemporaryDirectory(ignore_cleanup_errors=True) as elsewhere:
        made = Path(elsewhere, file.name)
        MlflowClient(URL.create("sqlite", database=str(made)).render_as_string())
        with closing(sqlite3.connect(made)) as source, closing(sqlite3.connect(file)) as copy:
            source.backup(copy)
    forget_experiments(file)
    keep(kept, file.read_bytes())


def existing_store() -> MlflowClient:
    """A client for reading. MLflow itself would answer a wrong folder by making a new store."""
    if (file := sqlite_file()) and not file.exists():
        raise UserError(
            f"There is no MLflow store at {file}. Run this in the folder where you ran "
            "`knntune tune`, or set MLFLOW_TRACKING_URI."
        )
    follow_move()
    return MlflowClient()


def find_runs(run_id: str | None, or_refit: bool = False) -> tuple[Run, Run | None]:
    """The study, and the trial, that a run's id names. With no id, the latest study."""
    with explained("find the run", "Take its id from `knntune tune` or from MLflow's UI."):
        client = existing_store()
        run = client.get_run(run_id) if run_id else _latest_study(client)
        if BLEND in run.data.tags:  # The study holds its model.
            run = client.get_run(run.data.tags[PARENT])
        if CANDIDATE in run.data.tags:
            return client.get_run(run.data.tags[PARENT]), run
    if DIGEST not in run.data.tags and not (or_refit and REFIT in run.data.tags):
        raise UserError(f"Run {run_id} is neither a study nor a trial: give the id of one.")
    return run, None


def trials_filter(study: Run) -> str:
    return f"tags.`{PARENT}` = '{study.info.run_id}'"


def trial_runs(study: Run, among: int = ViewType.ACTIVE_ONLY) -> list[Run]:
    """Best first, and the earlier of equals."""
    return MlflowClient().search_runs(
        [study.info.experiment_id],
        f"{trials_filter(study)} AND tags.{TRIAL} LIKE '%'",
        among,
        order_by=[f"metrics.{SELECTION_SCORE} DESC", "start_time ASC"],
        max_results=_MOST_RUNS,
    )


def best_trial(study: Run) -> Run:
    """The winner, even if its run has been deleted; or else the best trial so far."""
    for trial in trial_runs(study, ViewType.ALL):
        if WINNER in trial.data.tags and trial.data.tags[TRIAL] == study.data.tags.get(BEST_TRIAL):
            return trial
    if not (trials := trial_runs(study)):
        raise UserError(f"Study {study.info.run_id} logged no trial: use `tune --resume`.")
    return trials[0]


def fetch_journal(study: Run, folder: Path) -> Path:
    """The copy that was logged when the study last ended."""
    missing = Path(study.data.tags[JOURNAL])
    try:
        return Path(MlflowClient().download_artifacts(study.info.run_id, missing.name, str(folder)))
    except (MlflowException, OSError):
        shutil.rmtree(folder)
        raise UserError(
            f"The study's journal, {missing}, is missing. Restore it, or resume where it ran."
        ) from None


def settings_text(study: Run) -> str:
    with explained("read the study's settings"):
        return mlflow.artifacts.load_text(f"{study.info.artifact_uri}/{SETTINGS_FILE}")


def dependence_record(study: Run) -> dict[str, Any] | None:
    """Which rows the study kept together. None for one that began before that was logged."""
    if SPLIT not in study.data.tags:
        return None
    with explained("read the study's split"):
        return mlflow.artifacts.load_dict(f"{study.info.artifact_uri}/{SPLIT_FILE}")


def _latest_study(client: MlflowClient) -> Run:
    experiments = [experiment.experiment_id for experiment in client.search_experiments()]
    studies = client.search_runs(experiments, f"tags.{DIGEST} LIKE '%'", max_results=1)
    if not studies:
        raise UserError("This MLflow store holds no study yet: run `knntune tune` first.")
    return studies[0]
