"""Write the irrelevant-attribute experiment to MLflow."""

from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import Param, Run

from knntune.tracking import store
from knntune.tracking.runs import curve
from knntune.tuning.noise import Decline


def log_declines(run: Run, declines: list[Decline], pass_mark: float | None, plots: Path) -> None:
    """Each table's errors are curves, with the number of noise columns as the step."""
    metrics = []
    for decline in declines:
        name, counts = decline.name, range(len(decline.plain))
        metrics += curve(f"{name}/knntune_error", decline.tuned, decline.tuned.values())
        metrics += curve(f"{name}/majority_error", [0], [decline.majority])
        for summary, errors in decline.over_k.items():
            metrics += curve(f"{name}/{summary}", counts, errors)
    params = [] if pass_mark is None else [Param("scores.pass_mark", str(pass_mark))]
    with store.explained("log the experiment"):
        MlflowClient().log_batch(run.info.run_id, metrics, params)
        MlflowClient().log_artifacts(run.info.run_id, str(plots))
