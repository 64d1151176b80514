import io
import json
import re
import shutil
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor

import mlflow.pyfunc
import numpy as np
import pandas as pd
import pytest
import requests
from sklearn.dummy import DummyClassifier

from job import PLANS, QUICK, SPEND, customers, free_port, run, started, wait_for_port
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
print(json.dumps([*answers, sys.modules[model.loader_module].__file__, list(sys.modules)]))
"""
    libraries = sysconfig.get_path("purelib")
    done = run(study.folder, sys.executable, "-S", "-c", script, PYTHONPATH=libraries)
    *answers, code, modules = json.loads(done.stdout)
    assert answers == [labels, probabilities.tolist()]
    assert "model/code/knntune_" in code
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


def test_a_csv_request_gets_the_commands_answers_or_a_400(study, knntune, tmp_path):
    sizes = enumerate(np.random.default_rng(0).integers(100, 9000, 120))
    lines = [f"{size:_};{at},5;{size > 3000}".replace("_", ".") for at, size in sizes]
    (data := tmp_path / "t.csv").write_text("\n".join(["size;z;y", *lines]))
    knntune("tune", data, "--config=quick.yaml", "--trials=2", "--out", tmp_path / "m")
    command = f"mlflow models serve -m m --env-manager local --port {(port := free_port())}"
    with started(tmp_path, *command.split()) as process:
        wait_for_port(port, process)

        def post(text):
            url = f"http://127.0.0.1:{port}/invocations"
            return requests.post(url, text, headers={"Content-Type": "text/csv"})

        assert post('size,z\n8.281,"60,5"\n850,"60,5"\n').json() == {"predictions": [True, False]}
        assert post("size,z\n8.281,60.5\n8281,60.5\n").json() == {"predictions": [False, True]}
        for text, cause in (("size,z\n8.281,60\n", "thousands"), ("size,z\n1,2,3\n", "2 cells")):
            assert (reply := post(text)).status_code == 400 and cause in reply.json()["message"]


def test_each_model_runs_its_own_code_and_leaves_the_installed_package(study, knntune, tmp_path):
    shutil.copytree("model", tmp_path / "older")
    (served,) = (tmp_path / "older").glob("code/*/tracking/served.py")
    served.write_text(served.read_text().replace("return model.decide(", 'return ["older"]  #'))
    knntune(
        "tune", "customers.csv", "--config=quick.yaml", "--trials=1", "--out", tmp_path / "newer"
    )
    script = f"""
import json, mlflow.pyfunc, pandas
older, newer = (mlflow.pyfunc.load_model(name) for name in ("older", "newer"))
import knntune
rows = pandas.read_csv({str(study.folder / "new.csv")!r})
assert all(type(each.get_raw_model()) is knntune.TunedKNNClassifier for each in (older, newer))
print(json.dumps([older.predict(rows)[0], newer.predict(rows)[0], knntune.__file__]))
"""
    older, newer, package = json.loads(run(tmp_path, sys.executable, "-c", script).stdout)
    assert older == "older" and newer in PLANS and not package.startswith(str(tmp_path))


def test_the_report_and_the_example_quote_no_cell(study, knntune, client, tmp_path):
    wards = ["Oncology", "ONCOLOGY", "Oncology", "Surgery", "Psychiatry"] * 18
    table = customers(90).assign(ward=wards, dose=["withheld", *map(str, np.arange(89) / 7)])
    table.to_csv(tmp_path / "t.csv", index=False)
    (config := tmp_path / "c.yaml").write_text(QUICK + "table: {kinds: {dose: numeric}}")
    options = "--target=plan", "--config", config, "--trials=1", "--json", "--out", tmp_path / "m"
    done = knntune("tune", tmp_path / "t.csv", *options)
    assert "'ONCOLOGY' is read as 'Oncology'" in done.err and "'withheld'" in done.err
    client.download_artifacts(json.loads(done.out)["run_id"], "", str(tmp_path))
    for name in ("report.html", "columns.csv", "m/input_example.json"):
        text = (tmp_path / name).read_text()
        assert "ward" in text and not re.search("(?i)oncology|surgery|psychiatry|withheld", text)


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
    assert b"Somewhere" not in stored
    # Scaled or not, an identifier that counts the rows would rise with their numbers.
    with np.load(study.folder / "model/data/knntune/arrays.npz") as arrays:
        assert len(arrays["0.column_weights"]) == 4
        assert not any(((a > 70_000) & (a < 70_301)).any() for a in arrays.values())
        assert not (np.diff(arrays["0.references"], axis=0) > 0).all(axis=0).any()
    requirements = (study.folder / "model/requirements.txt").read_text().split()
    assert [line.partition("==")[0] for line in requirements] == [
        "joblib",
        "mlflow",
        "numba",
        "numpy",
        "pandas",
        "threadpoolctl",
    ]


@pytest.mark.parametrize("classes", [[-1, 10, 2], [False, True, True], ["<=50K", ">50K", ">50K"]])
def test_labels_keep_their_type(study, knntune, classes, tmp_path, monkeypatch):
    table = customers(90).replace({"plan": dict(zip(PLANS, map(str, classes), strict=True))})
    table.to_csv(data := tmp_path / "table.csv", index=False)
    knntune("tune", data, "--config", "quick.yaml", "--trials", 1, "--out", tmp_path / "model")
    monkeypatch.setattr(sys, "path", sys.path.copy())
    model = mlflow.pyfunc.load_model(str(tmp_path / "model"))
    labels, (output,) = model.predict(table).tolist(), model.metadata.get_output_schema().inputs
    assert output.type.to_python() is type(classes[0])  # Spark infers its type from this.
    assert {(type(label), label) for label in labels} == {(type(c), c) for c in classes}
