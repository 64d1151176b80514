"""Reading and typing a clean CSV beside pandas.read_csv, and encoding beside scikit-learn.

python benchmarks/reading.py [--rows N]
"""

import argparse
import tempfile
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.preprocessing import OrdinalEncoder

from knntune.datasets.loading import load_dataset, make_dataset
from knntune.tables.table_settings import TableSettings

WORDS = np.array(["north", "south", "east", "west", "centre"])


def tables(rows: int) -> Iterator[tuple[str, pd.DataFrame]]:
    rng = np.random.default_rng(0)
    decimals = pd.DataFrame(rng.normal(size=(rows, 20)).round(4)).add_prefix("d")
    integers = pd.DataFrame(rng.integers(0, 16, (rows, 20))).add_prefix("i")
    words = pd.DataFrame({f"w{at}": rng.choice(WORDS, rows) for at in range(5)})
    mixed = pd.concat([decimals.iloc[:, :8], integers.iloc[:, :6], words], axis=1)
    mixed["d0"] = mixed["d0"].mask(rng.random(rows) < 0.05)
    mixed["day"] = (np.datetime64("2020-01-01") + rng.integers(0, 2000, rows)).astype(str)
    mixed["id"] = np.arange(rows)
    label = rng.choice(WORDS, rows)
    for name, table in (("20 decimals", decimals), ("20 integers", integers), ("mixed", mixed)):
        yield name, table.assign(label=label)


def report(task: str, ours: Callable[[], object], peer: Callable[[], object], calls: int) -> None:
    mine, theirs = (min(timeit.repeat(f, number=calls, repeat=3)) / calls for f in (ours, peer))
    print(f"{task:28}{mine * 1e3:12.2f}{theirs * 1e3:12.2f}{mine / theirs:8.2f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    print(f"{'':28}{'knntune ms':>12}{'peer ms':>12}{'ratio':>8}")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for name, table in tables(parser.parse_args().rows):
            csv.write_csv(pa.table(table), path, csv.WriteOptions(quoting_style="none"))
            load = partial(load_dataset, path, TableSettings())
            report(f"read {name}", load, partial(pd.read_csv, path), calls=1)
    rows = table.head(100_000).drop(columns="id")
    labels = rows.pop("label")
    schema = make_dataset(rows, labels).schema
    words = (OrdinalEncoder(), make_column_selector(dtype_exclude="number"))
    peer = make_column_transformer(words, remainder="passthrough").fit(rows)
    for batch, calls in ((rows.head(1), 100), (rows, 1)):
        task = f"encode {len(batch):,} mixed row(s)"
        report(task, partial(schema.encode, batch), partial(peer.transform, batch), calls)


if __name__ == "__main__":
    main()
