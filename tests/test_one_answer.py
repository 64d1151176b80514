"""One random mixed table gets the same answers, row for row, through every interface."""

import io
import json
import sys

import mlflow.pyfunc
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import requests

from job import free_port, started, wait_for_port
from knntune import KNNClassifier, TunedKNNClassifier

pytestmark = pytest.mark.filterwarnings("ignore::knntune.StudyWarning")

SPACE = {"metric_learning": ["none"], "weights": ["distance"], "k": [7]}


def mixed(rng, rows):
    """Every column counts in the distance, so one that is misread changes the probabilities."""
    table = pd.DataFrame(
        {
            "size": rng.normal(size=rows).round(6),
            "count": pd.array(rng.integers(50, size=rows), "Int64"),
            "postcode": rng.choice(["01234", "1234", "80331"], rows),
            "region": rng.choice(["NA", "EU", "São Paulo, SP", 'say "no"'], rows),
            "grade": pd.Categorical(rng.choice(list("abc"), rows)),
            "member": pd.array(rng.random(rows) < 0.5, "boolean"),
            "born": pd.Timestamp("1960") + pd.to_timedelta(rng.integers(9000, size=rows), "D"),
            "seen": pd.Timestamp("2024", tz="CET")
            + pd.to_timedelta(rng.integers(10**7, size=rows), "s"),
            "wait": pd.to_timedelta(rng.integers(-(10**4), 10**6, size=rows), "s"),
            "stay": pd.to_timedelta(rng.integers(9, size=rows), "D"),
        }
    )
    table = table.mask(rng.random(table.shape) < 0.1)
    return table, rng.choice(["x", "y", "z"], rows)


LIBRARIES = {
    "pandas": lambda frame: frame,
    "polars": pl.from_pandas,
    "arrow": lambda frame: pa.Table.from_pandas(frame, preserve_index=False),
}


@pytest.mark.filterwarnings("ignore:The default formatting of datetime")
@pytest.mark.parametrize(("seed", "saved_as"), [(0, "t.parquet"), (1, "t.csv")])
def test_every_interface_gives_the_same_answers(
    study, knntune, tmp_path, monkeypatch, seed, saved_as
):
    rng = np.random.default_rng(seed)
    (table, labels), new = mixed(rng, 200), mixed(rng, 60)[0]
    new = new[rng.permutation(new.columns)]
    save = pd.DataFrame.to_csv if saved_as.endswith("csv") else pd.DataFrame.to_parquet
    save(table.assign(y=labels), tmp_path / saved_as, index=False)
    settings = {"space": SPACE, "assessment": {"baselines": False}}
    (config := tmp_path / "c.yaml").write_text(json.dumps(settings))
    options = "--config", config, "--trials", 1, "--out", (folder := tmp_path / "model")
    options += "--test", tmp_path / saved_as  # Then the study has all rows, like an estimator's.
    assert (done := knntune("tune", tmp_path / saved_as, *options)).status == 0, done.err

    answers = {}
    for fitted_on, convert in LIBRARIES.items():
        model = TunedKNNClassifier(n_trials=1, space=SPACE).fit(convert(table), labels)
        assert model.feature_weights_.all()
        for library, other in LIBRARIES.items():
            answers[fitted_on, library] = model.predict_proba(other(new))
    expected = answers["pandas", "pandas"]

    files = {
        "n.csv": lambda path: new.to_csv(path, index=False),
        "n.parquet": new.to_parquet,
        "n.json": lambda path: new.to_json(path, orient="records"),
        "n.jsonl": lambda path: new.to_json(path, orient="records", lines=True, date_format="iso"),
    }
    for name, write in files.items():
        write(tmp_path / name)
        done = knntune("predict", folder, tmp_path / name)
        assert done.status == 0, done.err
        answers[name] = pd.read_csv(io.StringIO(done.out)).drop(columns="prediction")

    monkeypatch.setattr(sys, "path", sys.path.copy())
    loaded = mlflow.pyfunc.load_model(str(folder))
    for library, convert in LIBRARIES.items():
        answers["pyfunc", library] = loaded.predict(convert(new), {"probabilities": True})
    answers["one by one"] = pd.concat(
        loaded.predict(new[at : at + 1], {"probabilities": True}) for at in range(len(new))
    )

    command = f"mlflow models serve -m model --env-manager local --port {(port := free_port())}"
    with started(tmp_path, *command.split()) as process:
        wait_for_port(port, process)
        url, winners = f"http://127.0.0.1:{port}/invocations", model.predict(new).tolist()
        for key, orient in (("dataframe_records", "records"), ("dataframe_split", "split")):
            body = {key: json.loads(new.to_json(orient=orient)), "params": {"probabilities": True}}
            answers[key] = pd.DataFrame(requests.post(url, json=body).json()["predictions"])
        text, headers = new.to_csv(index=False).encode(), {"Content-Type": "text/csv"}
        assert requests.post(url, text, headers=headers).json()["predictions"] == winners

    for way, shares in answers.items():
        np.testing.assert_allclose(np.asarray(shares, float), expected, atol=1e-9, err_msg=str(way))


@pytest.mark.parametrize("fitted_on", LIBRARIES)
@pytest.mark.parametrize("asked_in", LIBRARIES)
def test_the_plain_estimator_matches_columns_by_name(fitted_on, asked_in):
    rng = np.random.default_rng(0)
    table, new = (pd.DataFrame(rng.normal(size=(99, 2)), columns=["a", "b"]) for _ in range(2))
    model = KNNClassifier().fit(LIBRARIES[fitted_on](table), pl.Series(table.a > 0))
    expected = KNNClassifier().fit(table.to_numpy(), table.a > 0).predict(new.to_numpy())
    np.testing.assert_array_equal(model.predict(LIBRARIES[asked_in](new[["b", "a"]])), expected)
    with pytest.raises(ValueError, match="feature names"):
        model.predict(LIBRARIES[asked_in](new.rename(columns={"a": "c"})))


@pytest.mark.parametrize("as_number", [False, True])
def test_a_value_far_past_the_known_range_does_not_drown_the_other_columns(as_number):
    def draw(rng, rows, first_day):
        days, labels = first_day + rng.integers(30, size=rows), rng.integers(2, size=rows)
        days = days if as_number else pd.Timestamp("2024") + pd.to_timedelta(days, "D")
        frame = pd.DataFrame(rng.normal(size=(rows, 2)) + 1.2 * labels[:, None]).add_prefix("v")
        return frame.assign(day=days), labels

    for rng in map(np.random.default_rng, range(12)):
        space = {"metric_learning": ["none"], "scaler": ["standard"]}
        model = TunedKNNClassifier(n_trials=3, space=space).fit(*draw(rng, 300, 0))
        later, labels = draw(rng, 1000, 365)
        assert model.score(later, labels) > 0.73
        assert model.model_.explain(model.model_.encode(later)).far.all()
