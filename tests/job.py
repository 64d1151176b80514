"""What the tests of the commands share: a table, and ways to run real processes."""

import os
import re
import signal
import socket
import subprocess
import sysconfig
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest import mock

import numpy as np
import optuna
import pandas as pd
from optuna.storages.journal import JournalFileBackend

ROOT = Path(__file__).parents[1]
QUICK = "assessment: {method: holdout}\nstudy: {folds: 3}\n"
# Each of these means something to HTML, Markdown, rich, a spreadsheet or MLflow's metric names.
PLANS = ["<b>x</b>", "=1+1", "[red]"]
SPEND = "$5 to $9"


def customers(n, seed=0):
    """A mixed table with blanks, two columns that must be left out, and the label last."""
    random = np.random.default_rng(seed)
    plan = random.integers(len(PLANS), size=n)
    table = pd.DataFrame(
        {
            "customer_id": np.arange(n) + 70_001,
            "name": [f"Person {seed}-{row} of Somewhere" for row in range(n)],
            "age": pd.array(random.normal(30 + 9 * plan, 8).round(), "Int64"),
            SPEND: random.normal(50 + 12 * (plan == 1), 9).round(2),
            "region": np.array(["north", "south", "west"])[(plan + random.poisson(0.6, n)) % 3],
            "joined": pd.Timestamp("2020-01-01")
            + pd.to_timedelta(random.integers(900, size=n), "D"),
            "plan": np.array(PLANS)[plan],
        }
    )
    for column in ("age", "region"):
        table[column] = table[column].mask(random.random(n) < 0.1)
    return table


def houses(n, seed=0):
    """A mixed table with a price to predict, and a `share` that says how much each row counts."""
    random = np.random.default_rng(seed)
    area, town = random.lognormal(4.5, 0.4, n).round(1), random.integers(4, size=n)
    return pd.DataFrame(
        {
            "area": area,
            "town": np.array(["Ayr", "Bath", "Cork", "Derry"])[town],
            "age": np.where(random.random(n) < 0.1, np.nan, random.uniform(0, 90, n).round(1)),
            "share": random.integers(1, 5, n),
            "price": (area * (2000 + 500 * town) * random.lognormal(0, 0.1, n)).round(),
        }
    )


def loans(n, seed=0, rate=0.05):
    """About so many are bad, by their `rate` and their `term`."""
    random = np.random.default_rng(seed)
    bad = random.random(n) < rate
    return pd.DataFrame(
        {
            "loan": [f"{seed:02}{row:05}" for row in random.permutation(n)],
            "rate": random.normal(10 + 4 * bad, 3).round(3),
            "term": np.where(random.random(n) < 0.25 + 0.35 * bad, "long", "short"),
            "income": random.lognormal(11, 0.5, n).round(),
            "status": np.where(bad, "bad", "good"),
        }
    )


def tickets(n, seed=0):
    """A text, a vector, a number and a category, each of which says something of the `team`."""
    random = np.random.default_rng(seed)
    team, filler = (
        random.integers(3, size=n),
        ["my", "the", "is", "not", "please", "why", "when", "a", "it", "can", "help", "now"],
    )
    topics = [["card", "pin", "карта"], ["refund", "money", "返金"], ["login", "password", "app"]]

    def sentence(own):
        topic = topics[own if random.random() < 0.7 else random.integers(3)]
        return " ".join(random.permutation([*random.choice(filler, 6), random.choice(topic)]))

    vectors = (random.normal(size=(n, 12)) + 1.5 * np.eye(3, 12)[team]).round(4)
    return pd.DataFrame(
        {
            "question": [sentence(own) if random.random() > 0.05 else None for own in team],
            "embedding": [each.tolist() if random.random() > 0.05 else None for each in vectors],
            "wait": random.normal(team, 1).round(2),
            "plan": np.array(["free", "plus", "pro"])[(team + random.poisson(0.8, n)) % 3],
            "team": np.array(["cards", "payments", "accounts"])[team],
        }
    )


@contextmanager
def clean_environment(**variables):
    """Keep the developer's own MLflow store out of it, and find this interpreter's commands."""
    with mock.patch.dict(os.environ):
        for name in [name for name in os.environ if name.startswith("MLFLOW_")]:
            del os.environ[name]
        os.environ.update(variables, MLFLOW_DISABLE_TELEMETRY="true")
        os.environ["PATH"] = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]
        yield


def run(folder, *command, **variables):
    with clean_environment(**variables):
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


@contextmanager
def started(folder, *command, variables=None, **streams):
    """A process that is stopped, with all its children, at the end."""
    with clean_environment(**variables or {}):
        process = subprocess.Popen(command, cwd=folder, text=True, process_group=0, **streams)
    with process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_for_port(port, process):
    while not is_listening(port):
        assert process.poll() is None, "the server stopped"
        time.sleep(0.1)


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return found


@contextmanager
def server(folder, port, *options):
    command = f"mlflow server --host 127.0.0.1 --port {port} --workers 1"
    variables = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    store = "--backend-store-uri=sqlite:///server.db"
    with started(folder, *command.split(), store, *options, variables=variables) as process:
        wait_for_port(port, process)
        yield process
    wait_until(lambda: not is_listening(port))


def read_until(process, pattern):
    """The first match on standard error from here on."""
    lines = []
    for line in process.stderr:
        if found := re.search(pattern, line):
            return found
        lines.append(line)
    raise AssertionError(f"{pattern!r} never came:\n{''.join(lines)}")


def journals(folder):
    return sorted(Path(folder).glob("knntune-studies/*/optuna.log"))


def stored_trials(journal):
    """Through Optuna alone."""
    storage = optuna.storages.JournalStorage(JournalFileBackend(str(journal)))
    return optuna.load_study(study_name="study", storage=storage).trials


def count_trials(journal):
    return journal.read_bytes().count(b'"points"')


def logged_trials(client, run_id):
    """Each child run's number, settings and error, once all are whole and one is the winner."""
    parent = client.get_run(run_id)
    runs = client.search_runs([parent.info.experiment_id], f"tags.`mlflow.parentRunId`='{run_id}'")
    assert {run.info.status for run in runs} == {"FINISHED"}
    runs = [run for run in runs if "blend" not in run.data.tags]
    (winner,) = [run for run in runs if "winner" in run.data.tags]
    assert winner.data.tags["trial"] == parent.data.tags["best_trial"]
    for run in runs:
        steps = [point.step for point in client.get_metric_history(run.info.run_id, "curve/error")]
        assert len(set(steps)) == len(steps) > 1 and int(run.data.params["k"]) in steps
    return sorted(
        (int(r.data.tags["trial"]), r.data.params, r.data.metrics["cv_error"]) for r in runs
    )
