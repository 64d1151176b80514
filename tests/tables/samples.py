"""A small table of every kind of column, and the ways to save and read it."""

import numpy as np
import pandas as pd

from knntune.datasets.loading import load_dataset
from knntune.tables.files import read_chunks
from knntune.tables.table_settings import TableSettings

rng = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "income": rng.uniform(500, 90_000, 40).round(2),
        "visits": rng.integers(500, 30_000, 40),
        "score": np.where(np.arange(40) % 9 == 3, np.nan, rng.normal(size=40).round(3)),
        "city": rng.choice(["Zürich", "São Paulo", "Paris, TX"], 40),
        "joined": pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.integers(0, 900, 40), "D"),
        "member": rng.random(40) < 0.5,
        "plan": rng.choice(["café", "tea", "None"], 40),
    }
)
CLEAN = TABLE.to_csv(index=False, lineterminator="\n")
HEADER, *LINES = CLEAN.splitlines(keepends=True)
BODY = "".join(LINES)


def saved(table=TABLE, **options):
    return table.to_csv(**{"index": False, "lineterminator": "\n"} | options)


def among_rows(line):
    return HEADER + "".join([*LINES[:5], line, *LINES[5:]])


def load(tmp_path, content, name="table.csv", **settings):
    path = tmp_path / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return load_dataset(path, TableSettings(**settings))


def predicted(path, schema, **settings):
    chunks = read_chunks(path, schema, TableSettings(**settings))
    return np.vstack([chunk.values[chunk.is_data] for chunk in chunks])
