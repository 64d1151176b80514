"""What the benchmarks of whole commands share: their table, and running a process."""

import json
import os
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp

import pandas as pd
import pyarrow as pa
from pyarrow import csv
from sklearn.datasets import make_classification


def make_table(rows: int) -> pd.DataFrame:
    values, labels = make_classification(rows, 16, n_informative=8, n_classes=4, random_state=0)
    return pd.DataFrame(values).add_prefix("x").assign(label=labels)


def write_table(table: pd.DataFrame, path: Path) -> Path:
    csv.write_csv(pa.Table.from_pandas(table, preserve_index=False), path)
    return path


def start(folder, *command, variables=None, **streams) -> subprocess.Popen:
    """With the store in `folder`, whatever the caller's MLflow settings."""
    environment = {name: value for name, value in os.environ.items() if "MLFLOW" not in name}
    environment |= {"MLFLOW_DISABLE_TELEMETRY": "true", **(variables or {})}
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL} | streams
    return subprocess.Popen(map(str, command), cwd=folder, env=environment, text=True, **streams)


@dataclass(frozen=True)
class Timed:
    seconds: float
    cpu_seconds: float
    output: str
    peak_bytes: float  # Of the largest of its processes.

    @property
    def result(self) -> dict:
        return json.loads(self.output)


def timed(scratch, *command, **variables) -> Timed:
    """A new process, in a new folder."""
    began = time.perf_counter()
    with start(mkdtemp(dir=scratch), *command, variables=variables) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{command} failed")
    return Timed(
        time.perf_counter() - began, usage.ru_utime + usage.ru_stime, output, 1024 * usage.ru_maxrss
    )
