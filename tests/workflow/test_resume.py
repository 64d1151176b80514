import json
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from job import (
    QUICK,
    count_trials,
    customers,
    free_port,
    journals,
    logged_trials,
    read_until,
    run,
    server,
    started,
    stored_trials,
    wait_until,
)
from knntune.workflow.models import read_model
from related import as_table

TUNE = ["tune", "customers.csv", "--config", "quick.yaml"]


@pytest.fixture
def begun(study, knntune, tmp_path):
    """A finished study of two trials, on a table of its own."""
    data = shutil.copy("customers.csv", tmp_path / "table.csv")
    done = knntune("tune", data, "--config", "quick.yaml", "--trials", 2, "--json")
    return json.loads(done.out) | {"data": data}


def test_a_study_killed_again_and_again_is_the_study_that_was_never_killed(study, client, knntune):
    options = ["--trials", "12", "--json"]
    before = set(journals(study.folder))
    for moment in ("Tuning", 1, 7, "Saving", "Writing"):
        with started(study.folder, "knntune", *TUNE, *options, stderr=subprocess.PIPE) as process:
            run_id = read_until(process, r"--resume (\w+)")[1]
            (journal,) = set(journals(study.folder)) - before
            if isinstance(moment, str):
                read_until(process, moment)
            else:
                wait_until(lambda: count_trials(journal) >= moment)  # noqa: B023
            process.kill()
        options = ["--trials", "12", "--json", "--resume", run_id]
    kept = [trial.datetime_complete for trial in stored_trials(journal)]

    result = json.loads(knntune("tune", "--resume", run_id, "--json").out)
    assert (result["run_id"], result["trials"]) == (run_id, 12)
    assert (result["best"], result["test_error"]) == (study.best, study.test_error)
    assert logged_trials(client, run_id) == logged_trials(client, study.run_id)
    assert [trial.datetime_complete for trial in stored_trials(journal)] == kept
    assert client.get_run(run_id).info.status == "FINISHED"


def test_more_trials_extend_a_finished_study(begun, study, client, knntune, tmp_path):
    run_id, first = begun["run_id"], logged_trials(client, begun["run_id"])
    result = json.loads(knntune("tune", "--resume", run_id, "--trials", 12, "--json").out)
    assert result["best"] == study.best != begun["best"]
    assert logged_trials(client, run_id)[:2] == first
    parent = client.get_run(run_id).data
    winner = {name: str(value) for name, value in result["best"].items()}
    assert (winner | {"study.trials": "12"}).items() <= parent.params.items()
    assert parent.metrics["test_error"] == result["test_error"]
    assert knntune("export", run_id, "--out", tmp_path / "model").status == 0
    old, new = (client.get_logged_model(each["model_uri"][8:]) for each in (begun, result))
    assert old.tags["superseded_by"] == result["model_uri"] and "superseded_by" not in new.tags
    for model, own in ((old, begun), (new, result)):
        (error,) = (each for each in model.metrics if each.key == "test_error")
        assert (error.value, error.dataset_name) == (own["test_error"], "table.csv")
        assert model.tags["trial"] == ", ".join(str(each["trial"]) for each in own["members"])
    for model in (tmp_path / "model", result["model_uri"]):
        assert read_model(str(model)).candidate.params == result["best"]


@pytest.mark.parametrize(
    ("change", "difference"),
    [
        (lambda table: table[:-1], "299 rows, not 300"),
        (lambda table: table.assign(age=table["age"] + 1), "differ in column 'age'"),
        (lambda table: table.replace("south", "sud"), "differ in column 'region'"),
        (lambda table: table.drop(columns="region"), "no longer uses column 'region'"),
        (lambda table: table.assign(plan=table["plan"][::-1].array), "the labels differ"),
        (lambda table: table.iloc[:, [0, 1, 3, 2, 4, 5, 6]], "columns are in another order"),
    ],
)
def test_changed_data_is_refused_with_what_differs(begun, knntune, change, difference):
    stored = Path(begun["journal"]).read_bytes()
    change(pd.read_csv(begun["data"])).to_csv(begun["data"], index=False)
    done = knntune("tune", "--resume", begun["run_id"], "--trials", 3)
    assert done.status == 2 and difference in done.err
    assert Path(begun["journal"]).read_bytes() == stored


def test_the_same_table_may_move_and_be_saved_another_way(begun, knntune, tmp_path):
    pd.read_csv(begun["data"]).to_csv(moved := tmp_path / "moved.tsv", sep="\t", index=False)
    Path(begun["data"]).unlink()
    assert "table.csv" in knntune("tune", "--resume", begun["run_id"]).err
    assert knntune("tune", moved, "--resume", begun["run_id"], "--target", "plan").status == 0


def test_settings_that_would_spoil_the_comparison_are_refused(begun, knntune):
    for options, cause in [
        (["--scoring", "f1_macro"], "study.scoring 'accuracy', not 'f1_macro'"),
        (["--seed", 1], "study.seed"),
        (["--drop", "age"], "no longer uses column 'age'"),
        (["--test", "customers.csv"], "began without a test file"),
    ]:
        done = knntune("tune", "--resume", begun["run_id"], *options)
        assert done.status == 2 and cause in done.err


def test_a_trial_cut_short_while_its_k_grew_is_run_and_logged_again(
    study, knntune, client, tmp_path
):
    labels, values = np.arange(600) % 2, np.random.default_rng(0).normal(size=(600, 4))
    table = as_table(values + 0.2 * labels[:, None] * [1, 1, 0, 0], labels)
    table.to_csv(data := tmp_path / "weak.csv", index=False)
    space = "space: {weights: uniform, metric_learning: none}"
    (config := tmp_path / "plain.yaml").write_text(QUICK.replace("3", "2") + space)
    options = data, "--config", config, "--trials=3", "--scoring=log_loss", "--json"
    whole = json.loads(knntune("tune", *options).out)
    part = json.loads(knntune("tune", *options, "--time-limit=0.001").out)
    its_trials = f"tags.`mlflow.parentRunId` = '{part['run_id']}'"
    assert client.search_runs(["0"], f"{its_trials} AND tags.provisional = 'true'")
    assert knntune("tune", "--resume", part["run_id"], "--time-limit=inf").status == 0
    assert logged_trials(client, part["run_id"]) == logged_trials(client, whole["run_id"])


def test_half_a_line_in_the_journal_costs_nothing(begun, knntune):
    journal = Path(begun["journal"])
    journal.write_bytes(journal.read_bytes() + b'{"op_code":4,"worker_id":"cut o')
    assert knntune("tune", "--resume", begun["run_id"], "--trials", 4).status == 0
    assert [trial.state.name for trial in stored_trials(journal)] == ["COMPLETE"] * 4


def test_the_logged_journal_serves_where_the_first_is_missing_unless_it_is_behind(
    begun, knntune, client
):
    early = Path(begun["journal"]).read_bytes()
    shutil.rmtree(Path(begun["journal"]).parent)
    result = json.loads(knntune("tune", "--resume", begun["run_id"], "--trials", 4, "--json").out)
    assert len(logged_trials(client, begun["run_id"])) == len(stored_trials(result["journal"])) == 4
    Path(result["journal"]).write_bytes(early)
    assert "lacks trials" in knntune("tune", "--resume", begun["run_id"]).err


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_stop_ends_with_the_best_model_so_far(study, client, knntune, stop, tmp_path):
    command = ["knntune", *TUNE, "--trials", "9999", "--json", "--out", tmp_path / "model"]
    with started(study.folder, *command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        run_id = read_until(process, r"--resume (\w+)")[1]
        read_until(process, "trial +0")
        assert "still running" in knntune("tune", "--resume", run_id).err
        process.send_signal(stop)
        process.send_signal(signal.SIGTERM)  # as `mlflow run` adds to a Ctrl-C
        out, err = process.communicate()
    result = json.loads(out)
    assert process.returncode == 130 and f"Continue: knntune tune --resume {run_id}" in err
    assert len(logged_trials(client, run_id)) == result["trials"] < 200
    assert client.get_run(run_id).info.status == "KILLED"
    for model in (tmp_path / "model", result["model_uri"]):
        assert read_model(str(model)).candidate.k == result["best"]["k"]


def test_two_studies_start_at_once_on_a_new_store(study, tmp_path):
    from mlflow import MlflowClient

    for name in ("customers.csv", "quick.yaml"):
        shutil.copy(name, tmp_path)
    command = ["knntune", *TUNE, "--trials", "12", "--json"]
    with (
        started(tmp_path, *command, stdout=subprocess.PIPE) as one,
        started(tmp_path, *command, stdout=subprocess.PIPE) as other,
    ):
        results = [json.loads(process.communicate()[0]) for process in (one, other)]
    client = MlflowClient(f"sqlite:///{tmp_path}/mlflow.db")
    assert [len(logged_trials(client, result["run_id"])) for result in results] == [12, 12]
    assert len(client.search_runs(["0"])) == 26


def test_a_full_disk_is_named_and_damages_nothing(study, tmp_path):
    """A limit on the size of files fails writes as a full disk does, half-way through."""
    from mlflow import MlflowClient

    customers(300).to_csv(tmp_path / "customers.csv", index=False)
    (tmp_path / "quick.yaml").write_text(
        json.dumps({"space": {"k": list(range(1, 160, 2))}, "assessment": {"method": "holdout"}})
    )
    port = free_port()  # The store is a server, so that the limit is met in mid-study.
    variables = {"MLFLOW_TRACKING_URI": (uri := f"http://127.0.0.1:{port}")}
    with server(tmp_path, port):
        begin = ["knntune", *TUNE, "--trials=2", "--out=model", "--json"]
        first = json.loads(run(tmp_path, *begin, **variables).stdout)
        model = read_model(str(tmp_path / "model")).candidate
        resume = ["tune", "--resume", first["run_id"], "--trials=9"]
        blocks = Path(first["journal"]).stat().st_size // 512 + 100
        limited = ["sh", "-c", f'ulimit -f {blocks}; exec knntune "$@"', "sh", *resume]
        streams = {"variables": variables, "stderr": subprocess.PIPE}
        with started(tmp_path, *limited, "--out=model", **streams) as full:
            err = full.communicate()[1]
        assert full.returncode == 2 and "Traceback" not in err
        assert "The disk is full" in err.splitlines()[-1]
        assert count_trials(Path(first["journal"])) > 2
        assert read_model(str(tmp_path / "model")).candidate == model

        run(tmp_path, "knntune", *resume, **variables)
        assert len(logged_trials(MlflowClient(uri), first["run_id"])) == 9
