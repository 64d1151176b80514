import html
import json
import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from job import PLANS, SPEND, customers, read_until, run, started
from knntune.errors import UserError
from knntune.workflow import tune
from knntune.workflow.models import read_model
from related import visits

QUICK = ["--config", "quick.yaml", "--trials", "2"]


def running(client):
    return client.search_runs(["0"], "attributes.status = 'RUNNING'")


def test_json_holds_the_result(study):
    low, high = study.test_error_interval
    assert study.trials == 12
    assert study.best["k"] % 2 == 1 and float(study.best["p"]) > 0
    assert low < study.test_error < high < 0.6  # guessing errs on two thirds
    assert 0 < study.cv_error < 0.5


def test_the_log_shows_the_reading_the_result_and_the_next_steps(study):
    lines = study.log.splitlines()
    assert any(line.split()[:2] == ["customer_id", "dropped"] for line in lines)
    assert any("last column" in line and "plan" in line for line in lines)
    for text in (*PLANS, SPEND, "Recall", "textbook k-NN", "random forest", "training rows"):
        assert text in study.log
    assert study.model_uri in study.log
    assert lines[-1].endswith("knntune ui")


def test_with_no_table_the_sample_is_used(study, knntune):
    done = knntune("tune", *QUICK)
    assert done.status == 0
    assert "breast cancer" in done.err and "malignant" in done.out


def test_scoring_test_file_and_drop_reach_the_study(study, knntune, client, tmp_path):
    customers(50, seed=2).to_csv(test := tmp_path / "test.csv", index=False)
    options = ["--scoring", "f1_macro", "--test", test, "--drop", "age", "--seed", 3, "--json"]
    result = json.loads(knntune("tune", "customers.csv", *QUICK, *options).out)
    logged = client.get_run(result["run_id"]).data
    assert result["assessment"] == "test file"
    assert read_model(result["model_uri"]).schema.names == [SPEND, "region", "joined"]
    assert {"cv_f1_macro", "test_f1_macro"} <= set(logged.metrics)
    assert (logged.params["table.drop"], logged.params["study.seed"]) == ("['age']", "3")
    predictions = client.download_artifacts(result["run_id"], "test_predictions.csv", tmp_path)
    assert len(pd.read_csv(predictions)) == 50


def test_a_time_column_tests_on_the_latest_rows(study, knntune, client, tmp_path):
    done = knntune("tune", "customers.csv", *QUICK, "--time", "joined", "--json")
    run_id = json.loads(done.out)["run_id"]
    tested = pd.read_csv(client.download_artifacts(run_id, "test_predictions.csv", tmp_path))
    joined = pd.read_csv("customers.csv")["joined"]
    is_tested = joined.index.isin(tested["row"] - 1)
    assert joined[is_tested].min() > joined[~is_tested].max()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["absent.csv"], "absent.csv"),
        (["empty.csv"], "The file is empty"),
        (["one_class.csv"], "has one class, 'a'"),
        (["customers.csv", "--target", "plna"], "'plan'"),
        (["customers.csv", "--group", "regoin"], "'region'"),
        (["customers.csv", "--test", "absent.csv"], "absent.csv"),
        (["customers.csv", "--config", "absent.yaml"], "absent.yaml"),
        (["customers.csv", "--trials", "0"], "study.trials"),
        (["customers.csv", "--scoring", "f1"], "f1_macro"),
        (["customers.csv", "--out", "mlruns"], "not overwritten"),
        (["customers.csv", "--out", "new.csv"], "not a folder"),
        (["customers.csv", "--config", "huge_k.yaml"], "rows of a fold. Lower k"),
    ],
)
def test_a_mistake_gets_one_line_and_status_2(study, knntune, arguments, cause):
    Path("empty.csv").touch()
    Path("one_class.csv").write_text("x,y\n1.5,a\n2.5,a\n0.1,a\n")
    Path("huge_k.yaml").write_text("space: {k: [9999]}")
    done = knntune("tune", *arguments)
    message = done.err.splitlines()[-1]
    assert (done.status, done.out) == (2, "")
    assert message.startswith("Error: ") and cause in message


def test_a_mistake_in_mid_study_ends_its_run(study, knntune, client, monkeypatch):
    def write_model(*_):
        assert len(running(client)) > before
        raise UserError("It cannot be saved.")

    before = len(running(client))
    monkeypatch.setattr(tune, "write_model", write_model)
    done = knntune("tune", "customers.csv", *QUICK)
    run_id = re.search(r"It cannot be saved. Then go on with --resume (\w+)", done.err)[1]
    assert done.status == 2 and client.get_run(run_id).info.status == "FAILED"


def test_an_unknown_experiment_is_a_mistake(study, knntune):
    done = knntune("tune", "customers.csv", MLFLOW_EXPERIMENT_ID="99")
    assert done.status == 2 and "99" in done.err.splitlines()[-1]


def test_a_stop_before_any_trial_ends_the_run_at_once(study, client, tmp_path):
    (slow := tmp_path / "slow.yaml").write_text("space: {metric_learning: nonlinear}")
    customers(20_000).to_csv(data := tmp_path / "large.csv", index=False)
    command = ["knntune", "tune", data, "--config", slow]
    with started(study.folder, *command, stderr=subprocess.PIPE) as process:
        run_id = read_until(process, r"--resume (\w+)")[1]
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.communicate()[1]
    assert (process.returncode, client.get_run(run_id).info.status) == (130, "KILLED")
    assert not client.search_runs(["0"], f"tags.`mlflow.parentRunId` = '{run_id}'")


def test_telemetry_is_off_before_mlflow_is_imported(tmp_path):
    script = """
import os, sys
del os.environ["MLFLOW_DISABLE_TELEMETRY"]
from knntune.cli import main
try:
    main(["--help"])
finally:
    print(os.environ["MLFLOW_DISABLE_TELEMETRY"], {"mlflow", "numba", "pandas"} & set(sys.modules))
"""
    assert run(tmp_path, sys.executable, "-c", script).stdout.endswith("true set()\n")


def test_the_split_is_told_everywhere_and_a_trial_is_exported_without_the_key(
    study, client, knntune, tmp_path
):
    table = visits(np.random.default_rng(0), 60, 20, who=lambda patient, _: f"<i>{patient}")
    table.to_csv(path := tmp_path / "visits.csv", index=False)
    options = path, "--config", "quick.yaml", "--trials", 3, "--json"
    done = knntune("tune", *options)
    result = json.loads(done.out)
    split, run = result["split"], client.get_run(result["run_id"])
    assert (split["by"], split["column"]) == ("group", "who")
    assert split["shuffled_error"] < 0.02 < 0.2 < result["test_error"]
    assert f"claimed {split['shuffled_error']:.1%} error" in split["reason"]
    assert split["reason"] in done.err and split["reason"] == run.data.tags["split.reason"]
    assert "kept together" in run.data.tags["mlflow.note.content"]
    report = Path(client.download_artifacts(run.info.run_id, "report.html", str(tmp_path)))
    assert split["reason"] in html.unescape(report.read_text())
    assert json.loads(knntune("inspect", path, "--json").out)["columns"]["who"] == "dropped"

    trials = client.search_runs(["0"], f"tags.`mlflow.parentRunId` = '{run.info.run_id}'")
    loser = next(trial for trial in trials if "winner" not in trial.data.tags)
    assert knntune("export", loser.info.run_id, "--out", tmp_path / "model").status == 0
    table.drop(columns="who").to_csv(new := tmp_path / "new.csv", index=False)
    assert knntune("predict", tmp_path / "model", new).status == 0

    overruled = json.loads(knntune("tune", *options, "--split", "random").out)
    assert (overruled["split"]["by"], overruled["split"]["shuffled_error"]) == ("random", None)
    assert overruled["test_error"] < 0.1
