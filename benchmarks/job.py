"""Wall time of the whole command on 150 rows, where start-up and logging are all that counts.

    python benchmarks/job.py [peer] [first]

`peer` sets a study over k and p beside a plain script. `first` sets the first run ever, with
nothing compiled, beside a later one. Each run is a new process with a new store.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import yaml
from sklearn.datasets import load_iris

ROOT = Path(__file__).resolve().parents[1]


def timed(scratch, *command, **variables):
    environment = {name: value for name, value in os.environ.items() if "MLFLOW" not in name}
    environment |= {"MLFLOW_DISABLE_TELEMETRY": "true", **variables}
    start = time.perf_counter()
    done = subprocess.run(
        command, cwd=mkdtemp(dir=scratch), env=environment, capture_output=True, check=True
    )
    return time.perf_counter() - start, done


def peer(scratch, table):
    settings = yaml.safe_load((ROOT / "conf" / "minkowski.yaml").read_text())
    config = scratch / "holdout.yaml"
    config.write_text(yaml.safe_dump(settings | {"assessment": {"method": "holdout"}}))
    command = ["knntune", "tune", table, "--config", config, "--json"]
    timed(scratch, *command, "--trials", "8")  # compile
    ours, done = timed(scratch, *command)
    trials = json.loads(done.stdout)["trials"]
    plain, _ = timed(
        scratch, sys.executable, ROOT / "benchmarks/plain_study.py", table, f"{trials}"
    )
    print(f"{trials} trials: knntune {ours:.1f} s, plain script {plain:.1f} s, {ours / plain:.2f}x")


def first(scratch, table):
    cache = {"NUMBA_CACHE_DIR": str(scratch / "cache")}
    (cold, _), (warm, _) = (timed(scratch, "knntune", "tune", table, **cache) for _ in range(2))
    print(f"default study: first {cold:.1f} s, later {warm:.1f} s, {cold / warm:.2f}x")


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        iris = Path(folder, "iris.csv")
        load_iris(as_frame=True).frame.to_csv(iris, index=False)
        for name in sys.argv[1:] or ["peer", "first"]:
            {"peer": peer, "first": first}[name](Path(folder), iris)
