"""Every feature through each interface that has it, beside the same job in scikit-learn.

    python benchmarks/interfaces.py DATA [KIND ...] [--size small|large]

DATA has the folders `tables`, `numeric` and `text`. A small case trains on 1,200 rows and answers
100; a large one trains on 10,000 and answers 20,000, drawn from other rows, or half as many
texts or vectors. The peer is `plain_job.py`. A figure is its time over knntune's.
"""

import argparse
import json
import os
import shlex
import sys
import time
import warnings
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

os.environ |= {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_LOGGING_LEVEL": "ERROR"}

import mlflow.pyfunc
import numpy as np
import pandas as pd

import knntune
import plain_job
from commands import timed
from timing import best_time, read_table

ROOT = Path(__file__).resolve().parents[1]
KINDS = ("classes", "numbers", "text", "vectors")
SIZES = {"small": (1200, 100), "large": (10_000, 20_000)}


def whole_table(data: Path, kind: str) -> pd.DataFrame:
    if kind in ("classes", "numbers"):
        folder, name = ("tables", "mammography") if kind == "classes" else ("numeric", "diamonds")
        x, y = read_table(data / folder, name)
        return x.assign(target=y)
    parts = ("train", "test")
    table = pd.concat(pd.read_csv(data / "text" / f"banking77_{part}.csv.gz") for part in parts)
    if kind == "vectors":
        with np.load(data / "text" / "banking77_minilm.npz") as vectors:
            column = list(np.vstack([vectors[part] for part in parts]).astype(np.float32))
        return pd.DataFrame({"vector": column, "target": table["category"].to_numpy()})
    return table.rename(columns={"category": "target"})[["text", "target"]]


def seconds(work) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def commands(scratch: Path, kind: str, known: Path, new: Path):
    """Each feature and interface, with the peer's seconds and ours."""

    script = sys.executable, ROOT / "benchmarks" / "plain_job.py"

    def peer(command: str, table: Path) -> float:
        return own(*script, command, kind, table, scratch / "peer")

    def own(*command) -> float:
        return timed(scratch, *command).seconds

    model = scratch / "model"
    yield "Tune", "command", peer("tune", known), own("knntune", "tune", known, "--out", model)
    line = shlex.join(map(str, [*script, "tune", kind, known, scratch / "again"]))
    (scratch / "MLproject").write_text(json.dumps({"entry_points": {"main": {"command": line}}}))
    run = "mlflow", "run", "--env-manager", "local"
    yield "Tune", "`mlflow run`", own(*run, scratch), own(*run, ROOT, "-P", f"data={known}")
    predict = "knntune", "predict", model, new, "--out", "answers.csv"
    yield "Predict", "command", peer("predict", new), own(*predict)
    yield "Explain", "command", peer("explain", new), own(*predict, "--explain")
    yield "Evaluate", "command", peer("evaluate", new), own("knntune", "evaluate", new, model)
    refit = "knntune", "refit", model, known, "--out", "refitted"
    yield "Refit", "command", peer("refit", known), own(*refit)
    yield "Read", "`inspect`", peer("inspect", known), own("knntune", "inspect", known)


def in_python(scratch: Path, kind: str, known: Path, new: Path):
    (x, y), (rows, _) = plain_job.read(known), plain_job.read(new)
    ours = (knntune.TunedKNNRegressor if kind == "numbers" else knntune.TunedKNNClassifier)()
    theirs = seconds(partial(plain_job.tune, kind, x, y))
    yield "Tune", "estimator", theirs, seconds(partial(ours.fit, x, y))
    served = [mlflow.pyfunc.load_model(str(scratch / name)) for name in ("peer", "model")]
    peer, ours = (each.get_raw_model() for each in served)
    for *names, contenders in (
        ("Predict", "estimator", [partial(each.predict, rows) for each in (peer, ours)]),
        (
            "Explain",
            "estimator",
            [partial(plain_job.explain, peer, rows), partial(ours.explain, rows)],
        ),
        ("Serve all rows", "pyfunc", [partial(each.predict, rows) for each in served]),
        ("Serve one row", "pyfunc", [partial(each.predict, rows[:1]) for each in served]),
    ):
        yield *names, *(best_time(each, budget=1) for each in contenders)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("kinds", nargs="*", default=KINDS)
    parser.add_argument("--size", choices=SIZES)
    args, cells = parser.parse_args(), {}
    warnings.simplefilter("ignore")
    for kind in args.kinds:
        table = whole_table(args.data, kind).sample(frac=1, random_state=0, ignore_index=True)
        for size in [args.size] if args.size else SIZES:
            halved = size == "large" and kind in ("text", "vectors")
            trained, answered = (rows // (1 + halved) for rows in SIZES[size])
            parts = table[:trained], table[trained:].sample(answered, replace=True, random_state=0)
            with TemporaryDirectory() as folder:
                suffix, write = (
                    (".parquet", pd.DataFrame.to_parquet)
                    if kind == "vectors"
                    else (".csv", pd.DataFrame.to_csv)
                )
                files = [Path(folder, name + suffix) for name in ("known", "new")]
                for part, file in zip(parts, files, strict=True):
                    write(part, file, index=False)
                for measure in (commands, in_python):
                    for *names, theirs, ours in measure(Path(folder), kind, *files):
                        print(kind, size, *names, f"{theirs:.3g} s, ours {ours:.3g} s", flush=True)
                        cells.setdefault(f"{kind}, {size}", {})[tuple(names)] = theirs / ours
    print(pd.DataFrame(cells).round(1).to_string())


if __name__ == "__main__":
    main()
