"""Write the irrelevant-attribute experiment to MLflow."""

from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import Param

from knntune.tracking.runs import OpenRun, curve, now
from knntune.tuning.noise_experiment import Decline


def log_declines(
    opened: OpenRun, declines: list[Decline], pass_mark: float | None, plot: Path
) -> None:
    """Each table's errors are curves, with the number of noise columns as the step."""
    metrics, moment = [], now()
    for decline in declines:
        name, counts = decline.name, range(len(decline.plain))
        metrics += curve(f"{name}/knntune_error", decline.tuned, decline.tuned.values(), moment)
        metrics += curve(f"{name}/majority_error", [0], [decline.constant], moment)
        for summary, errors in decline.over_k.items():
            metrics += curve(f"{name}/{summary}", counts, errors, moment)
    params = [] if pass_mark is None else [Param("scores.pass_mark", str(pass_mark))]
    opened.write(lambda: MlflowClient().log_batch(opened.id, metrics, params))
    opened.write(lambda: MlflowClient().log_artifact(opened.id, str(plot)))
