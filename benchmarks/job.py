"""Wall time of the whole command on 150 rows, where start-up and logging are all that counts.

    python benchmarks/job.py

It sets a study over k and p beside a plain script. Each run is a new process with a new store.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml
from sklearn.datasets import load_iris

from commands import timed

ROOT = Path(__file__).resolve().parents[1]


def peer(scratch, table):
    settings = yaml.safe_load((ROOT / "conf" / "minkowski.yaml").read_text())
    config = scratch / "holdout.yaml"
    config.write_text(yaml.safe_dump(settings | {"assessment": {"method": "holdout"}}))
    command = ["knntune", "tune", table, "--config", config, "--json"]
    timed(scratch, *command, "--trials", "8")  # compile
    done = timed(scratch, *command)
    ours, trials = done.seconds, done.result["trials"]
    plain = timed(
        scratch, sys.executable, ROOT / "benchmarks/plain_study.py", table, trials
    ).seconds
    print(f"{trials} trials: knntune {ours:.1f} s, plain script {plain:.1f} s, {ours / plain:.2f}x")


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        iris = Path(folder, "iris.csv")
        load_iris(as_frame=True).frame.to_csv(iris, index=False)
        peer(Path(folder), iris)
