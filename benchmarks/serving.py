"""An exported model beside the same pipeline in MLflow's sklearn flavour, and under load.

    python benchmarks/serving.py speed FOLDER TABLE...
    python benchmarks/serving.py blend FOLDER TABLE...
    python benchmarks/serving.py load FOLDER TABLE...

Both models have a signature, k=7, p=2 and standard scaling, and are called through `mlflow.pyfunc`.
With `blend`, ours is the model of a default study instead, and a second peer has its winner's k.
"""

import json
import os
import socket
import subprocess
import sys
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ["MLFLOW_LOGGING_LEVEL"] = "ERROR"

import mlflow.pyfunc
import mlflow.sklearn
import requests
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from knntune import TunedKNNClassifier
from knntune.datasets.loading import make_dataset
from knntune.model.candidate import Candidate
from knntune.model.fitted import fit_model
from knntune.tracking.packaging import write_model
from timing import best_time, read_table

warnings.filterwarnings("ignore", "Hint: Inferred schema")

K, CLIENTS, REQUESTS = 7, 8, 2000


def sklearn_flavour(X, y, k, folder):
    numbers = X.select_dtypes("number").columns.tolist()
    prepare = make_pipeline(SimpleImputer(), StandardScaler())
    if words := X.columns.difference(numbers).tolist():
        one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
        prepare = make_column_transformer((prepare, numbers), (one_hot, words))
    pipeline = make_pipeline(prepare, KNeighborsClassifier(k)).fit(X, y)
    signature = mlflow.models.infer_signature(X, y)
    options = {"serialization_format": "cloudpickle", "pip_requirements": []}
    mlflow.sklearn.save_model(pipeline, folder, signature=signature, **options)
    return mlflow.pyfunc.load_model(folder)


def speed(X, y, folder):
    ours = mlflow.pyfunc.load_model(folder / "ours")
    for k in dict.fromkeys([K, ours.get_raw_model().best_params_["k"]]):
        peer = sklearn_flavour(X, y, k, folder / f"theirs{k}")
        for count in (1, 100_000):
            rows = X.sample(count, replace=True, random_state=0, ignore_index=True)
            ours.predict(rows[:99])  # compile
            slow, fast = (1000 * best_time(partial(m.predict, rows), 1, 200) for m in (peer, ours))
            times = f"sklearn {slow:.2f} ms, knntune {fast:.2f} ms, {slow / fast:.1f}x"
            print(f"{count:>9,} rows, k={k}: {times}")


def load(X, y, folder):
    rows = X.sample(REQUESTS, replace=True, random_state=0)
    expected = mlflow.pyfunc.load_model(folder / "ours").predict(rows).tolist()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]

    def ask(row):
        url = f"http://127.0.0.1:{port}/invocations"
        return requests.post(url, json={"dataframe_records": [row]}).json().get("predictions")

    records = json.loads(rows.to_json(orient="records", double_precision=15))
    command = f"mlflow models serve -m ours --env-manager local --port {port}".split()
    streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=folder, **streams) as server:
        try:
            next(line for line in server.stderr if "running on" in line)
            ask(records[0])  # compile
            start = time.perf_counter()
            with ThreadPoolExecutor(CLIENTS) as clients:
                replies = list(clients.map(ask, records))
            seconds = time.perf_counter() - start
        finally:
            server.terminate()
    wrong = sum(reply != [label] for reply, label in zip(replies, expected, strict=True))
    print(f"  {CLIENTS} clients, {REQUESTS} requests: {wrong} wrong, {REQUESTS / seconds:.0f}/s")


if __name__ == "__main__":
    _, mode, tables, *names = sys.argv
    for name in names:
        X, y = read_table(Path(tables), name)
        if mode == "blend":
            model = TunedKNNClassifier(split="random").fit(X, y).model_
        else:
            model = fit_model(make_dataset(X, y), Candidate(k=K))
        print(f"{name}: {len(X):,} rows, {len(model.schema.names)} columns; {model.describe()}")
        with TemporaryDirectory() as scratch:
            write_model(model, Path(scratch, "ours"), run_id="benchmark")
            {"speed": speed, "blend": speed, "load": load}[mode](
                X[model.schema.names], y, Path(scratch)
            )
