"""A real tracking server, stopped and started again in the middle of a study."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

from mlflow import MlflowClient

from job import (
    count_trials,
    free_port,
    journals,
    logged_trials,
    read_until,
    run,
    server,
    started,
    wait_until,
)
from knntune.workflow.models import read_model

PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}


def test_a_server_that_is_up_and_refuses_is_told_at_once_with_what_there_is(study, tmp_path):
    for name in ("customers.csv", "quick.yaml"):
        shutil.copy(name, tmp_path)
    port, blocked = free_port(), tmp_path / "artifacts"
    variables = {"MLFLOW_TRACKING_URI": f"http://127.0.0.1:{port}"}
    command = ["knntune", "tune", "customers.csv", "--config=quick.yaml", "--json"]
    with server(tmp_path, port, "--artifacts-destination=artifacts"):
        blocked.mkdir(exist_ok=True)
        (blocked / "0").touch()  # A file, where the experiment's folder should be.
        with started(tmp_path, *command, variables=variables, **PIPES) as tuning:
            out, err = tuning.communicate()
        assert (tuning.returncode, out) == (2, "") and "Tuning" not in err
        assert (
            "Cannot log to MLflow" in err
            and "It says: Internal Server Error" in err.splitlines()[-1]
        )

        (blocked / "0").unlink()
        (blocked / "0").mkdir()
        (blocked / "0" / "models").touch()
        with started(tmp_path, *command, "--trials=2", variables=variables, **PIPES) as tuning:
            out, err = tuning.communicate()
    result = json.loads(out)
    assert tuning.returncode == 2 and not result["logged"] and result["test_error"] < 0.6
    assert read_model(result["model_uri"]).candidate.k == result["best"]["k"]
    assert f"--resume {result['run_id']}" in err.splitlines()[-1]


def test_a_study_outlasts_its_tracking_server(study, tmp_path):
    for name in ("customers.csv", "quick.yaml"):
        shutil.copy(name, tmp_path)
    port = free_port()
    client, variables = (
        MlflowClient(uri := f"http://127.0.0.1:{port}"),
        {"MLFLOW_TRACKING_URI": uri},
    )

    def tune(*options):
        command = ["knntune", "tune", "customers.csv", "--config=quick.yaml", "--json", *options]
        return started(tmp_path, *command, variables=variables, **PIPES)

    # It returns while the study waits at its end.
    with server(tmp_path, port) as first, tune("--trials=20") as tuning:
        run_id = read_until(tuning, r"--resume (\w+)")[1]
        (journal,) = journals(tmp_path)
        wait_until(lambda: count_trials(journal) >= 6)
        os.killpg(first.pid, signal.SIGKILL)
        read_until(tuning, "Writing the report")
        with server(tmp_path, port) as second:
            result = json.loads(tuning.communicate()[0])
            assert result["logged"] and result["model_uri"].startswith("models:/")
            assert [trial[0] for trial in logged_trials(client, run_id)] == list(range(20))

            # It stays away, and a stop gives up on it.
            with tune("--trials=999", "--resume", run_id) as more:
                wait_until(lambda: count_trials(journal) >= 22)
                os.killpg(second.pid, signal.SIGKILL)
                wait_until(lambda: count_trials(journal) >= 30)
                more.terminate()
                out, err = more.communicate()
    result = json.loads(out)
    assert not result["logged"] and f"tune --resume {run_id}" in err.splitlines()[-1]
    assert read_model(result["model_uri"]).candidate.k == result["best"]["k"]

    with server(tmp_path, port):
        trials = f"--trials={result['trials']}"
        run(tmp_path, "knntune", "tune", "--resume", run_id, trials, **variables)
        assert [t[0] for t in logged_trials(client, run_id)] == list(range(result["trials"]))
        parent = client.get_run(run_id)
        assert (parent.info.status, parent.data.tags["best.k"]) == (
            "FINISHED",
            str(result["best"]["k"]),
        )
    assert Path(result["model_uri"]).exists()
