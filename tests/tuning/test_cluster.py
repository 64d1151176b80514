"""A real scheduler, and real workers, on loopback."""

import json
import os
import signal
import subprocess
from collections import Counter
from contextlib import ExitStack, contextmanager

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from job import (
    count_trials,
    free_port,
    houses,
    journals,
    logged_trials,
    read_until,
    started,
    tickets,
    wait_for_port,
    wait_until,
)
from knntune import TunedKNNClassifier, TunedKNNRegressor
from knntune.learners.lineage import Step

distributed = pytest.importorskip("distributed")
key_split = pytest.importorskip("dask.utils").key_split

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@pytest.fixture(scope="module")
def scheduler(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("cluster"), free_port()
    with started(folder, "dask", "scheduler", *LOOPBACK, "--port", str(port)) as process:
        wait_for_port(port, process)
        with distributed.Client(f"tcp://127.0.0.1:{port}", set_as_default=False) as client:
            yield client


@contextmanager
def workers(scheduler, folder, count, **variables):
    """In a folder of their own, with no store and no credentials."""
    command = [
        "dask",
        "worker",
        scheduler.scheduler.address,
        *LOOPBACK,
        "--no-nanny",
        "--nthreads=1",
    ]
    with ExitStack() as stack:
        processes = [
            stack.enter_context(started(folder, *command, variables=variables))
            for _ in range(count)
        ]
        scheduler.wait_for_workers(count, 60)
        yield processes
    wait_until(lambda: not scheduler.nthreads())


def tables_held(scheduler):
    plugins = scheduler.run(lambda dask_worker: list(dask_worker.plugins))
    return sum(name.startswith("knntune") for names in plugins.values() for name in names)


def test_a_cluster_runs_the_very_study_of_one_process_and_fits_each_step_once(scheduler, tmp_path):
    rng = np.random.default_rng(0)
    frame = (
        pd.DataFrame(rng.normal(size=(300, 5)))
        .add_prefix("x")
        .assign(kind=rng.choice(list("abcd"), 300))
        .join(tickets(300)[["question", "embedding"]])
    )
    labels = frame["x0"] * frame["x1"] + (frame["kind"] == "a") > rng.normal(size=300) / 3
    settings = {"n_trials": 14, "cv": 5, "scoring": "f1_macro"}
    local = TunedKNNClassifier(**settings).fit(frame, labels)
    with workers(scheduler, tmp_path, 2), distributed.get_task_stream(scheduler) as stream:
        remote = TunedKNNClassifier(**settings, scheduler=scheduler.scheduler.address)
        remote.fit(frame, labels)
        wait_until(lambda: not tables_held(scheduler))
    np.testing.assert_equal(remote.cv_results_, local.cv_results_)
    np.testing.assert_array_equal(remote.predict_proba(frame), local.predict_proba(frame))

    names = "scaler", "metric_learning", "penalty"
    steps = {tuple(params[name] for name in names) for params in local.cv_results_["params"]}
    steps = {Step(*step) for step in steps}
    for _ in range(2):  # Each starts from at most two others.
        steps |= {step.before for step in steps if step.before}
    tasks = Counter(key_split(task["key"]) for task in stream.data)
    assert tasks["fit"] == 5 * len(steps)
    assert len({task["worker"] for task in stream.data}) == 2
    # Dask would queue the tasks of a large group, the first trial's too, behind all others.
    groups = {distributed.utils.key_split_group(task["key"]) for task in stream.data}
    assert len(groups) == len(stream.data)


def test_a_cluster_runs_a_weighted_regression(scheduler, tmp_path):
    table = houses(200)
    given = {"X": table.iloc[:, :3], "y": table.price, "sample_weight": table.share}
    local = TunedKNNRegressor(n_trials=4, scoring="r2").fit(**given)
    with workers(scheduler, tmp_path, 1):
        remote = clone(local).set_params(scheduler=scheduler.scheduler.address).fit(**given)
    np.testing.assert_equal(remote.cv_results_, local.cv_results_)
    np.testing.assert_array_equal(remote.predict_interval(table), local.predict_interval(table))


def test_a_lost_workers_trials_run_again_elsewhere(scheduler, study, client, tmp_path):
    command = ["knntune", "tune", "customers.csv", "--config=quick.yaml", "--trials=12", "--json"]
    command += ["--scheduler", scheduler.scheduler.address]
    pipes, before = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}, journals(study.folder)
    with workers(scheduler, tmp_path, 2) as (doomed, _):
        with started(study.folder, *command, **pipes) as tuning:
            read_until(tuning, "Tuning")
            (journal,) = set(journals(study.folder)) - set(before)
            wait_until(lambda: count_trials(journal))  # The whole first round is then under way.
            os.killpg(doomed.pid, signal.SIGKILL)
            result = json.loads(tuning.communicate()[0])
        assert logged_trials(client, result["run_id"]) == logged_trials(client, study.run_id)

        # A driver that is killed leaves no table behind.
        with started(study.folder, *command, "--trials=999", **pipes) as killed:
            wait_until(lambda: tables_held(scheduler))
            run_id = read_until(killed, r"--resume (\w+)")[1]
        wait_until(lambda: not tables_held(scheduler))
        client.delete_run(run_id)
        for child in client.search_runs(["0"], f"tags.`mlflow.parentRunId` = '{run_id}'"):
            client.delete_run(child.info.run_id)


def test_a_frozen_worker_does_not_hold_up_a_stop(scheduler, study, tmp_path):
    command = ["knntune", "tune", "customers.csv", "--config=quick.yaml", "--trials=999", "--json"]
    command += ["--scheduler", scheduler.scheduler.address]
    with (
        workers(scheduler, tmp_path, 1) as (worker,),
        started(study.folder, *command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as tuning,
    ):
        read_until(tuning, "trial +0")
        os.killpg(worker.pid, signal.SIGSTOP)
        tuning.terminate()
        out, _ = tuning.communicate(timeout=45)  # It would wait 60 seconds for a worker.
    assert json.loads(out)["model_uri"].startswith("models:")


def test_a_worker_without_knntune_is_named(scheduler, study, knntune, tmp_path):
    (tmp_path / "knntune.py").write_text("raise ModuleNotFoundError(\"No module named 'knntune'\")")
    with workers(scheduler, tmp_path, 1, PYTHONPATH=str(tmp_path)):
        (address,) = scheduler.nthreads()
        done = knntune("tune", "customers.csv", "--scheduler", scheduler.scheduler.address)
    assert done.status == 2 and f"knntune cannot be imported on {address}" in done.err


@pytest.mark.parametrize("address", ["tcp://127.0.0.1:{port}", "pigeon://127.0.0.1:{port}"])
def test_an_address_with_no_scheduler_is_a_mistake(study, knntune, address):
    before = journals(study.folder)
    done = knntune("tune", "customers.csv", "--scheduler", address.format(port=free_port()))
    assert done.status == 2 and "Cannot reach a Dask scheduler" in done.err.splitlines()[-1]
    done = knntune("tune", "--scheduler", f"tls://127.0.0.1:{free_port()}")
    assert done.status == 2 and "TLS" in done.err.splitlines()[-1]
    assert journals(study.folder) == before
