"""What users wait for, beside an earlier commit: a default run, compiling, and a model's load.

    python benchmarks/waiting.py TABLES OLD [NAME ...] [--only tune|compile|load] [--repeats N]

OLD is a checkout of that commit, whose own requirements can be imported. Each run is a new process
with a new store. The two take turns, and a figure is the median of their ratios.
"""

import argparse
import os
import sys
from pathlib import Path
from statistics import geometric_mean, median
from tempfile import TemporaryDirectory, mkdtemp

from commands import timed

ROOT = Path(__file__).resolve().parents[1]
NAMES = ("sample", "churn", "letter", "adult")
SMALL = """
from sklearn.datasets import load_iris
from knntune import KNNClassifier
x, y = load_iris(return_X_y=True)
KNNClassifier().fit(x, y).predict(x)
"""
# With "alone", the model runs its own copy of the code, as where knntune is not installed.
LOAD = """
import sys, mlflow.pyfunc
if sys.argv[2] == "alone":
    sys.modules["knntune"] = None
mlflow.pyfunc.load_model(sys.argv[1])
"""


def seconds(scratch: Path, checkout: Path, cache: str, *arguments) -> float:
    paths = os.pathsep.join([str(checkout / "pipeline"), os.environ.get("PYTHONPATH", "")])
    variables = {"PYTHONPATH": paths, "NUMBA_CACHE_DIR": cache, "PYTHONDONTWRITEBYTECODE": ""}
    return timed(scratch, sys.executable, *arguments, **variables).seconds


def tuning(args, name: str) -> list:
    table = [] if name == "sample" else [args.tables.resolve() / f"{name}.csv.gz"]
    return ["-c", "from knntune.cli import main; main()", "tune", *table]


def report(title: str, pairs: list[list[float]]) -> float:
    old, new = map(median, zip(*pairs, strict=True))
    ratio = median(old / new for old, new in pairs)
    print(f"{title}: {old:.1f} s then, {new:.1f} s now, {ratio:.2f} times as fast", flush=True)
    return ratio


def tune(scratch: Path, args) -> None:
    caches, ratios = {each: mkdtemp(dir=scratch) for each in (args.old, ROOT)}, []
    for name in ("sample", "churn"):  # Between them, they compile the scan and the tree.
        for each in caches.items():
            seconds(scratch, *each, *tuning(args, name))
    for name in args.names or NAMES:
        command = tuning(args, name)
        pairs = [
            [seconds(scratch, *each, *command) for each in caches.items()]
            for _ in range(args.repeats)
        ]
        ratios.append(report(name, pairs))
    print(f"Geometric mean {geometric_mean(ratios):.2f}")


def compiling(scratch: Path, args) -> None:
    def added(checkout: Path, command: list) -> float:
        cache = mkdtemp(dir=scratch)
        first, later = (seconds(scratch, checkout, cache, *command) for _ in range(2))
        return first - later

    commands = {name: tuning(args, name) for name in args.names or NAMES[:2]}
    for name, command in (commands | {"KNNClassifier": ["-c", SMALL]}).items():
        pairs = [[added(each, command) for each in (args.old, ROOT)] for _ in range(args.repeats)]
        report(f"Compiling for {name}", pairs)


def load(scratch: Path, args) -> None:
    cache = mkdtemp(dir=scratch)
    for way in ("installed", "alone"):
        ratios = []
        for _ in range(args.repeats):
            model = Path(mkdtemp(dir=scratch), "model")
            seconds(scratch, ROOT, cache, *tuning(args, "sample"), "--out", model)
            first, later = (seconds(scratch, ROOT, cache, "-c", LOAD, model, way) for _ in range(2))
            ratios.append(first / later)
        print(f"A new model's first load, {way}: {median(ratios):.2f} times {later:.1f} s")


if __name__ == "__main__":
    parts = {"tune": tune, "compile": compiling, "load": load}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path)
    parser.add_argument("old", type=lambda path: Path(path).resolve())
    parser.add_argument("names", nargs="*")
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    with TemporaryDirectory() as folder:
        for name in [args.only] if args.only else parts:
            parts[name](Path(folder), args)
