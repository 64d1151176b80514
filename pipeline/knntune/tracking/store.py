"""Reach the store that MLflow's own settings name, and find studies and trials in it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import mlflow
from mlflow import MlflowClient, MlflowException
from mlflow.entities import Run
from mlflow.utils.mlflow_tags import MLFLOW_PARENT_RUN_ID
from sqlalchemy import make_url
from sqlalchemy.exc import SQLAlchemyError

from knntune.errors import UserError

# Tags of a study's run.
DIGEST = "data_digest"
DATA = "data_path"
# Tags of a trial's run.
TRIAL = "trial"
CANDIDATE = "knntune.candidate"
WINNER = "winner"

SELECTION_SCORE = "selection_score"
SETTINGS_FILE = "settings.yaml"


@contextmanager
def explained(action: str, remedy: str = "Check MLFLOW_TRACKING_URI.") -> Iterator[None]:
    """Turn a refusal by MLflow or its storage into a one-line message."""
    try:
        yield
    except (MlflowException, OSError, SQLAlchemyError) as error:
        cause = " ".join(str(error).split()).rstrip(".")
        raise UserError(f"Cannot {action}: {cause}. {remedy}") from None


def sqlite_file() -> Path | None:
    """The store's file, unless it is a server or another kind of database."""
    uri = mlflow.get_tracking_uri()
    return Path(make_url(uri).database or "") if uri.startswith("sqlite:") else None


def existing_store() -> MlflowClient:
    """A client for reading. MLflow itself would answer a wrong folder by making a new store."""
    if (file := sqlite_file()) and not file.exists():
        raise UserError(
            f"There is no MLflow store at {file}. Run this in the folder where you ran "
            "`knntune tune`, or set MLFLOW_TRACKING_URI."
        )
    return MlflowClient()


def find_runs(run_id: str | None) -> tuple[Run, Run | None]:
    """The study, and the trial, that a run's id names. With no id, the latest study."""
    with explained("find the run", "Take its id from `knntune tune` or from MLflow's UI."):
        client = existing_store()
        run = client.get_run(run_id) if run_id else _latest_study(client)
        if CANDIDATE in run.data.tags:
            return client.get_run(run.data.tags[MLFLOW_PARENT_RUN_ID]), run
    if DIGEST not in run.data.tags:
        raise UserError(f"Run {run_id} is neither a study nor a trial: give the id of one.")
    return run, None


def trials_filter(study: Run) -> str:
    return f"tags.`{MLFLOW_PARENT_RUN_ID}` = '{study.info.run_id}'"


def best_trial(study: Run) -> Run:
    """The best trial so far of a study that did not finish."""
    trials = MlflowClient().search_runs(
        [study.info.experiment_id],
        trials_filter(study),
        order_by=[f"metrics.{SELECTION_SCORE} DESC", "start_time ASC"],
        max_results=1,
    )
    if not trials:
        raise UserError(f"Study {study.info.run_id} finished no trial: run `knntune tune` again.")
    return trials[0]


def settings_text(study: Run) -> str:
    with explained("read the study's settings"):
        return mlflow.artifacts.load_text(f"{study.info.artifact_uri}/{SETTINGS_FILE}")


def _latest_study(client: MlflowClient) -> Run:
    experiments = [experiment.experiment_id for experiment in client.search_experiments()]
    studies = client.search_runs(experiments, f"tags.{DIGEST} LIKE '%'", max_results=1)
    if not studies:
        raise UserError("This MLflow store holds no study yet: run `knntune tune` first.")
    return studies[0]
