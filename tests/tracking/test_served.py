import io
import json
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor

import mlflow.pyfunc
import numpy as np
import pandas as pd
import pytest
import requests
from sklearn.dummy import DummyClassifier

from job import PLANS, SPEND, customers, free_port, run, started, wait_for_port
from knntune import TunedKNNClassifier


@pytest.fixture
def model(study, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())  # MLflow adds the model's code to it
    return mlflow.pyfunc.load_model(study.model_uri)


@pytest.fixture
def rows(study):
    return pd.read_csv("new.csv")


@pytest.fixture(scope="module")
def post(shared_study):
    port = free_port()
    command = f"mlflow models serve -m model --env-manager local --port {port}"
    with started(shared_study.folder, *command.split()) as process:
        wait_for_port(port, process)
        yield lambda **body: requests.post(f"http://127.0.0.1:{port}/invocations", json=body)


def records(rows):
    return json.loads(rows.drop(columns=["customer_id", "name"]).to_json(orient="records"))


def test_every_way_to_predict_gives_the_same_answers(study, model, rows, post, knntune):
    estimator = model.get_raw_model()
    labels, probabilities = estimator.predict(rows).tolist(), estimator.predict_proba(rows)
    assert isinstance(estimator, TunedKNNClassifier)
    assert rows.isna().any(axis=None) and set(labels) == set(PLANS)

    printed = knntune("predict", "model", "new.csv").out
    table = pd.read_csv(io.StringIO(printed))
    assert table.pop("prediction").str.removeprefix("'").tolist() == labels
    np.testing.assert_array_equal(table, probabilities)

    assert post(dataframe_records=records(rows)).json()["predictions"] == labels
    reply = post(dataframe_records=records(rows), params={"probabilities": True})
    np.testing.assert_array_equal(pd.DataFrame(reply.json()["predictions"])[PLANS], probabilities)

    # With -S the checkout, which a .pth file adds, is out of reach.
    script = """
import json, sys, mlflow.pyfunc, pandas
model, rows = mlflow.pyfunc.load_model("model"), pandas.read_csv("new.csv")
answers = model.predict(rows).tolist(), model.predict(rows, {"probabilities": True}).values.tolist()
print(json.dumps([*answers, sys.modules["knntune"].__file__, list(sys.modules)]))
"""
    libraries = sysconfig.get_path("purelib")
    done = run(study.folder, sys.executable, "-S", "-c", script, PYTHONPATH=libraries)
    *answers, code, modules = json.loads(done.stdout)
    assert answers == [labels, probabilities.tolist()]
    assert "model/code/knntune" in code
    assert not {"optuna", "sklearn", "typer"} & set(modules)


def test_the_server_holds_eight_clients(model, rows, post):
    asked, expected = records(rows), model.predict(rows).tolist()
    with ThreadPoolExecutor(8) as clients:
        replies = clients.map(lambda row: post(dataframe_records=[row]).json(), asked * 50)
        assert [reply["predictions"][0] for reply in replies] == expected * 50


@pytest.mark.parametrize("age", [{}, {"age": "old"}, {"age": [1, 2]}])
def test_a_bad_request_gets_a_400_that_names_the_column(rows, post, age):
    reply = post(dataframe_records=[records(rows.drop(columns="age"))[0] | age])
    assert reply.status_code == 400
    assert "'age'" in reply.json()["message"].rpartition("Error:")[2]


def test_the_signature_takes_ordinary_rows(model):
    rows = pd.DataFrame({"region": ["unheard of", None], "age": [25, None], SPEND: [50, 60]})
    rows = rows.assign(joined=pd.Timestamp("2021-01-01")).astype({"region": "category"})
    assert set(model.predict(rows)) <= set(PLANS)
    assert len(model.predict(model.input_example)) == len(model.input_example)
    assert model.metadata.get_input_schema().input_names() == ["age", SPEND, "region", "joined"]


def test_our_frames_skip_mlflows_check_but_other_models_keep_it(model, rows, tmp_path):
    assert model.predict(rows.rename(columns=str.upper)).tolist() == model.predict(rows).tolist()
    assert model.predict(records(rows)[0]).tolist() == model.predict(rows[:1]).tolist()

    ages = pd.DataFrame({"age": [1.5]})
    signature = mlflow.models.infer_signature(ages)
    options = {"signature": signature, "serialization_format": "pickle", "pip_requirements": []}
    mlflow.sklearn.save_model(DummyClassifier().fit(ages, [0]), tmp_path, **options)
    with pytest.raises(mlflow.MlflowException, match="Failed to enforce schema"):
        mlflow.pyfunc.load_model(tmp_path).predict(ages.astype(str))


def test_the_folder_holds_no_pickle_no_left_out_column_and_few_requirements(study):
    files = [path for path in (study.folder / "model").rglob("*") if path.is_file()]
    stored = b"".join(path.read_bytes() for path in files if "code" not in path.parts)
    assert not [path for path in files if path.suffix in (".pkl", ".pickle", ".joblib")]
    assert b"Somewhere" not in stored and b"70001" not in stored
    requirements = (study.folder / "model/requirements.txt").read_text().split()
    assert [line.partition("==")[0] for line in requirements] == [
        "mlflow",
        "numba",
        "numpy",
        "pandas",
    ]


@pytest.mark.parametrize("classes", [[-1, 10, 2], [False, True, True], ["<=50K", ">50K", ">50K"]])
def test_labels_keep_their_type(study, knntune, classes, tmp_path, monkeypatch):
    table = customers(90).replace({"plan": dict(zip(PLANS, map(str, classes), strict=True))})
    table.to_csv(data := tmp_path / "table.csv", index=False)
    knntune("tune", data, "--config", "quick.yaml", "--trials", 1, "--out", tmp_path / "model")
    monkeypatch.setattr(sys, "path", sys.path.copy())
    labels = mlflow.pyfunc.load_model(str(tmp_path / "model")).predict(table).tolist()
    assert {(type(label), label) for label in labels} == {(type(c), c) for c in classes}
