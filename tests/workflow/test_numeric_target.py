"""A weighted regression through every command."""

import io
import json
from contextlib import chdir
from types import SimpleNamespace

import mlflow.pyfunc
import numpy as np
import pandas as pd
import pytest
from mlflow import MlflowClient

from job import QUICK, ROOT, clean_environment, houses, logged_trials, run
from knntune import TunedKNNRegressor

OPTIONS = "houses.csv", "--target=price", "--weight=share", "--config=quick.yaml", "--json"


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    folder = tmp_path_factory.mktemp("houses")
    houses(500).to_csv(folder / "houses.csv", index=False)
    houses(400, seed=1).to_csv(folder / "new.csv", index=False)
    (folder / "quick.yaml").write_text(QUICK)
    given = (
        "data=houses.csv target=price weight=share config=quick.yaml trials=5 out=model json=true"
    )
    done = run(
        folder, "mlflow", "run", ROOT, "--env-manager=local", *(f"-P{g}" for g in given.split())
    )
    return SimpleNamespace(folder=folder, log=done.stderr, **json.loads(done.stdout))


@pytest.fixture
def result(tuned):
    with chdir(tuned.folder), clean_environment():
        yield tuned


def predictions(knntune, model, *options):
    return pd.read_csv(io.StringIO(knntune("predict", model, "new.csv", *options).out))


def test_the_task_is_said_and_the_error_is_the_weighted_rmse(result):
    assert (result.task, result.scoring) == ("regression", "rmse")
    assert "The task is regression, because" in result.log and "RMSE:" in result.log
    assert list(result.baseline_errors)[1:] == ["mean", "linear regression", "random forest"]
    assert result.test_error < result.baseline_errors["mean"] / 2
    folder = mlflow.artifacts.download_artifacts(run_id=result.run_id)
    tested = pd.read_csv(f"{folder}/test_predictions.csv")
    np.testing.assert_array_equal(tested.weight, houses(500).share[tested.row - 1])
    rmse = np.average((tested.truth - tested.prediction) ** 2, weights=tested.weight) ** 0.5
    low, high = result.test_error_interval
    assert low < result.test_error < high and result.test_error == pytest.approx(rmse)
    files = {file.path for file in MlflowClient().list_artifacts(result.run_id)}
    assert {"predicted_against_true.png", "residuals.png", "r2_against_k.png"} <= files
    page = mlflow.artifacts.load_text(f"runs:/{result.run_id}/report.html")
    assert "test RMSE" in page and "accuracy" not in page and "classes" not in page


def test_predictions_have_intervals_everywhere_and_neighbours_that_add_up(result, knntune):
    table, new = predictions(knntune, "model", "--explain"), houses(400, seed=1)
    assert list(table)[:3] == ["prediction", "low", "high"]
    assert 0.84 < new.price.between(table.low, table.high).mean() < 0.96
    votes, prices = (table[f"neighbor_{name}"].map(json.loads) for name in ("votes", "labels"))
    whole = np.isclose(votes.map(sum), 1)  # Or rows that tie with the k-th hold the rest.
    sums = np.array([*map(np.dot, votes, prices)])
    assert whole.mean() > 0.5
    np.testing.assert_allclose(sums[whole], table.prediction[whole], rtol=1e-4)
    served = mlflow.pyfunc.load_model("model")
    np.testing.assert_allclose(served.predict(new), table.prediction)
    pd.testing.assert_frame_equal(served.predict(new, {"interval": True}), table.iloc[:, :3])
    estimator = served.get_raw_model()
    assert type(estimator) is TunedKNNRegressor
    np.testing.assert_allclose(estimator.predict_interval(new), table[["low", "high"]])


def test_any_trial_is_exported_with_intervals(result, knntune, tmp_path):
    its_first = f"tags.`mlflow.parentRunId` = '{result.run_id}' AND tags.trial = '0'"
    (trial,) = MlflowClient().search_runs(["0"], its_first)
    assert knntune("export", trial.info.run_id, "--out", tmp_path / "first").status == 0
    table = predictions(knntune, tmp_path / "first")
    assert 0.84 < houses(400, seed=1).price.between(table.low, table.high).mean() < 0.96


def test_a_study_cut_short_resumes_to_the_same_trials(result, knntune):
    part = json.loads(knntune("tune", *OPTIONS, "--trials=5", "--time-limit=0.001").out)
    assert part["trials"] < 5 and predictions(knntune, part["model_uri"]).notna().all(axis=None)
    assert knntune("tune", "--resume", part["run_id"], "--time-limit=inf").status == 0
    client = MlflowClient()
    assert logged_trials(client, part["run_id"]) == logged_trials(client, result.run_id)
    houses(500).assign(share=1).to_csv("other.csv", index=False)
    assert "the weights differ" in knntune("tune", "other.csv", "--resume", part["run_id"]).err


def test_a_scoring_names_its_task_and_a_test_file_is_weighed_too(result, knntune):
    done = knntune("tune", *OPTIONS, "--trials=1", "--scoring=mae", "--test=new.csv")
    found, new = json.loads(done.out), houses(400, seed=1)
    misses = abs(predictions(knntune, found["model_uri"]).prediction - new.price)
    assert found["test_score"] == pytest.approx(np.average(misses, weights=new.share))
    refused = knntune("tune", *OPTIONS, "--scoring=roc_auc", "--task=regression")
    assert refused.status == 2 and "Choose from rmse" in refused.err


def test_inspect_gives_the_task_and_the_range(result, knntune):
    found, prices = json.loads(knntune("inspect", *OPTIONS).out), houses(500).price
    assert (found["task"], found["columns"]["share"]) == ("regression", "dropped")
    assert found["numbers"] == {"min": prices.min(), "median": prices.median(), "max": prices.max()}
