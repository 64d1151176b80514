"""How the time and memory of a default `knntune tune` grow with ten times the table.

    python benchmarks/growth.py [--only TEXT]

Start-up would flatter the ratios, so they are also given for what a run needs beyond one on 60 rows
of 2 columns. That is meaningful only where the smaller table needs much more than those do.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from commands import timed, write_table


def numbers(rows: int, columns: int, classes: int = 2) -> pd.DataFrame:
    rng, labels = np.random.default_rng(0), np.arange(rows) % classes
    values = rng.normal(size=(rows, columns))
    values[:, :8] += 1.5 * rng.normal(size=(classes, min(8, columns)))[labels]
    table = pd.DataFrame(values.round(4)).add_prefix("x").assign(label=[f"c{c}" for c in labels])
    return table.sample(frac=1, random_state=0)


def texts(rows: int, words: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    vocabulary = np.array(["".join(each) for each in rng.choice([*"aeioubdklmnprst"], (20_000, 6))])
    labels = rng.integers(10, size=rows)
    drawn = rng.zipf(1.2, (rows, words)) + labels[:, None] * (rng.random((rows, words)) < 0.3) * 97
    sentences = [" ".join(each) for each in vocabulary[drawn % len(vocabulary)]]
    return pd.DataFrame({"text": sentences, "label": [f"c{c}" for c in labels]})


PAIRS = {
    "Rows: 20,000 to 200,000, of 16 columns": lambda times: numbers(20_000 * times, 16),
    "Columns: 2,000 to 20,000, in 60 rows": lambda times: numbers(60, 2000 * times),
    "Columns: 100 to 1,000, in 5,000 rows": lambda times: numbers(5000, 100 * times),
    "Classes: 100 to 1,000, in 20,000 rows": lambda times: numbers(20_000, 16, 100 * times),
    "Texts: 2,000 to 20,000, of 15 words": lambda times: texts(2000 * times, 15),
    "Words: 30 to 300, in 2,000 texts": lambda times: texts(2000, 30 * times),
}


def measure(scratch: str, table: pd.DataFrame) -> np.ndarray:
    done = timed(scratch, "knntune", "tune", write_table(table, Path(scratch, "table.csv")))
    return np.array([done.seconds, done.peak_bytes / 1e9])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="only the pairs whose name has this text")
    only = parser.parse_args().only
    with TemporaryDirectory() as scratch:
        for _ in range(2):  # The first may compile.
            least = measure(scratch, numbers(60, 2))
        for name in (name for name in PAIRS if only in name):
            small, large = (measure(scratch, PAIRS[name](times)) for times in (1, 10))
            whole, beyond = large / small, (large - least) / (small - least)
            print(
                f"{name}: {small[0]:.0f} to {large[0]:.0f} s, {whole[0]:.1f}x ({beyond[0]:.1f}x); "
                f"{small[1]:.2f} to {large[1]:.2f} GB, {whole[1]:.1f}x ({beyond[1]:.1f}x)",
                flush=True,
            )
