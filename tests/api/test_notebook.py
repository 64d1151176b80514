import io
import json
import logging
import signal
from contextlib import chdir

import mlflow
import nbformat
import numpy as np
import pandas as pd
import pytest
import requests
from nbclient import NotebookClient
from sklearn.metrics import fbeta_score, make_scorer

from job import ROOT, clean_environment, free_port, loans, started, tickets, wait_for_port
from knntune import TunedKNNClassifier, TunedKNNRegressor, load, tune
from knntune.errors import UserError

QUICK = {"method": "holdout", "folds": 3}
LOANS = loans(1500, rate=0.1).drop(columns="loan")
PLAIN = {"space": {"metric_learning": "none", "k": [5, 31]}, "cv": 3, "split": "random"}


@pytest.fixture
def folder(tmp_path):
    with chdir(tmp_path), clean_environment():
        yield tmp_path


def test_python_the_command_and_http_give_one_answer(folder, knntune):
    table, new = tickets(300), tickets(40, seed=1).drop(columns="team")
    root = logging.getLogger()
    before = signal.getsignal(signal.SIGINT), root.level, root.handlers[:]
    mlflow.sklearn.autolog()
    with mlflow.start_run() as own:
        result = tune(table, target="team", trials=5, out="model", **QUICK)
        assert mlflow.active_run().info.run_id == own.info.run_id
    mlflow.sklearn.autolog(disable=True)
    assert before == (signal.getsignal(signal.SIGINT), root.level, root.handlers)
    assert mlflow.get_parent_run(result.run_id).info.run_id == own.info.run_id
    assert not mlflow.get_run(own.info.run_id).data.params and result.test_error < 0.3
    assert f"{result.test_error:.2%}" in result._repr_html_()
    assert "scikit-learn" in (folder / "model" / "requirements.txt").read_text()

    expected = result.model.predict_proba(new)
    table.to_csv("table.csv", index=False)
    new.to_csv("new.csv", index=False)
    (folder / "quick.yaml").write_text("assessment: {method: holdout}\nstudy: {folds: 3}")
    assert (
        knntune("tune", "table.csv", "--config=quick.yaml", "--trials=5", "--out=same").status == 0
    )
    answers = pd.read_csv(io.StringIO(knntune("predict", "same", "new.csv", "--explain").out))
    np.testing.assert_allclose(answers.filter(like="probability_"), expected, rtol=1e-12)
    assert answers["reason"].tolist() == result.model.explain(new)["reason"].tolist()

    new.to_parquet("new.parquet")
    new[:0].to_csv("none.csv", index=False)
    kept = pd.read_csv(
        io.StringIO(knntune("predict", "same", "new.parquet", "--keep=embedding").out)
    )
    assert kept["embedding"].dropna().map(json.loads).tolist() == new["embedding"].dropna().tolist()
    assert knntune("predict", "same", "none.csv", "--explain", "--out=none.parquet").status == 0

    command = f"mlflow models serve -m model --env-manager local --port {(port := free_port())}"
    with started(folder, *command.split()) as process:
        wait_for_port(port, process)
        url, records = (
            f"http://127.0.0.1:{port}/invocations",
            json.loads(new.to_json(orient="records")),
        )
        reply = requests.post(
            url, json={"dataframe_records": records, "params": {"probabilities": True}}
        )
        np.testing.assert_allclose(pd.DataFrame(reply.json()["predictions"]), expected, rtol=1e-12)
        reply = requests.post(
            url, new.to_csv(index=False).encode(), headers={"Content-Type": "text/csv"}
        )
        assert reply.json()["predictions"] == answers["prediction"].tolist()
        reply = requests.post(url, json={"dataframe_records": [records[0] | {"embedding": [1, 2]}]})
        assert reply.status_code == 400 and "Row 0" in reply.text

    assert "was a frame" in knntune("tune", "--resume", result.run_id).err
    assert tune(table, resume=result.run_id, trials=6).trials == 6
    with pytest.raises(UserError, match="Did you mean 'trials'"):
        tune(table, trails=3)


def test_an_estimator_saves_loads_explains_and_gives_its_neighbours(folder):
    x, y = LOANS.drop(columns="status"), LOANS["status"].mask(LOANS.index == 0)
    model = TunedKNNClassifier(2, class_weight={"bad": 4}, **PLAIN).fit(x, y)
    assert model.threshold_ == pytest.approx(0.2)
    model.save("model")
    for again in (load("model"), mlflow.pyfunc.load_model("model")):
        assert (again.predict(x) == model.predict(x)).all()
    distances, positions = load("model").kneighbors(x[1:9], 3)
    assert positions[:, 0].tolist() == list(range(1, 9)) and not distances[:, 0].any()
    why = model.explain(x[5:7])
    assert why.index.tolist() == [5, 6] and why["neighbor_rows"][5][0] == 6
    with pytest.raises(mlflow.MlflowException) as refused:
        mlflow.sklearn.save_model(model, "other", pip_requirements=[])
    assert "model.save(folder)" in str(refused.value.__cause__)


@pytest.mark.parametrize(
    ("kind", "label", "name", "scorer"),
    [
        (TunedKNNClassifier, "status", "roc_auc", "roc_auc_ovr"),
        (TunedKNNClassifier, "status", "f1", make_scorer(fbeta_score, beta=1, pos_label="bad")),
        (TunedKNNRegressor, "rate", "mae", make_scorer(lambda y, z: -np.abs(y - z).mean())),
    ],
)
def test_a_scorer_gives_the_curves_of_our_own_score(kind, label, name, scorer):
    x, y = LOANS.drop(columns=label), LOANS[label]
    ours, theirs = (kind(2, scoring=each, **PLAIN).fit(x, y) for each in (name, scorer))
    assert theirs.best_params_ == ours.best_params_
    assert theirs.best_score_ == pytest.approx(ours.best_score_)
    assert (theirs.predict(x) == ours.predict(x)).all()


def test_the_example_notebook_runs(folder):
    notebook = nbformat.read(ROOT / "examples" / "notebook.ipynb", 4)
    NotebookClient(notebook, resources={"metadata": {"path": folder}}).execute()
    tuned, explained, loaded = (notebook.cells[at].outputs[-1]["data"] for at in (3, 5, 7))
    assert "test error" in tuned["text/html"] and "voted" in explained["text/html"]
    assert loaded["text/plain"].startswith("array([")
