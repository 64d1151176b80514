"""Tables whose rows depend on each other, and some that only seem to.

Each takes a random generator, and returns a frame with the label in `y`. Another call gives fresh
subjects, or later days. The coverage benchmark draws them too.
"""

import numpy as np
import pandas as pd


def as_table(values, labels, **columns):
    return pd.DataFrame(values).add_prefix("v").assign(**columns, y=labels)


def shuffled(table, rng):
    return table.iloc[rng.permutation(len(table))].reset_index(drop=True)


def weak(rng, rows, gap=0.6):
    """Eight normal columns, two of them shifted for one class. A good model errs on 35%."""
    labels, values = rng.permutation(rows) % 2, rng.normal(size=(rows, 8))
    values[:, :2] += gap * labels[:, None]
    return as_table(values, labels)


def noise(rng, labels):
    return as_table(rng.normal(size=(len(labels), 8)), labels)


def visits(rng, patients, each, jitter=0.15, **keys):
    """In order. Each of `keys` makes a column from a row's patient and visit."""
    table = weak(rng, patients).iloc[np.arange(patients).repeat(each)].reset_index(drop=True)
    table.iloc[:, :-1] += jitter * rng.normal(size=(len(table), 8))
    pairs = [divmod(row, each) for row in range(len(table))]
    for name, key in keys.items():
        table.insert(0, name, [key(*pair) for pair in pairs])
    return table


def windows(rng, rows, width=20):
    """Rolling means of a random series, and whether its next steps are high."""
    series = pd.Series(rng.normal(size=rows + 5 * width))
    means = [
        series.rolling(span).mean() for span in np.linspace(width / 4, 3 * width, 8, dtype=int)
    ]
    labels = series.rolling(width).mean().shift(-width) > 0
    kept = slice(3 * width, 3 * width + rows)
    return as_table(np.column_stack(means)[kept], labels.to_numpy(int)[kept])


def dated(table):
    return table.assign(date=pd.date_range("1990-01-01", periods=len(table)))[["date", *table]]


def smote(rng, rare=60, made=340, common=400):
    """Noise. The last `made` rows lie between a rare row and one of its five nearest."""
    table = noise(rng, np.repeat([0, 1], [common, rare]))
    real = table.to_numpy()[common:, :-1]
    nearest = np.linalg.norm(real[:, None] - real, axis=2).argsort(axis=1)[:, 1:6]
    first = rng.integers(rare, size=made)
    second = nearest[first, rng.integers(5, size=made)]
    between = real[first] + rng.random((made, 1)) * (real[second] - real[first])
    return pd.concat([table, as_table(between, 1)], ignore_index=True)


def oversampled(rng, rare=80, common=400):
    """Noise, balanced by repeating the rare rows, and with pandas' index as a column."""
    table = noise(rng, np.repeat([0, 1], [common, rare]))
    more = table[table.y == 1].sample(common, replace=True, random_state=rng)
    return pd.concat([table[table.y == 0], more]).reset_index(names="Unnamed: 0")


def numbered(rng, rows):
    """Noise, sorted by its label, with a rising record number that has gaps."""
    table = noise(rng, np.arange(rows) * 2 // rows)
    table.insert(0, "entry", 5000 + rng.integers(1, 9, size=rows).cumsum())
    return table


def shops(rng, rows):
    """Independent rows from 40 shops. The shop tells the label 88% of the time."""
    shop = rng.integers(40, size=rows)
    table = noise(rng, shop % 2 ^ (rng.random(rows) < 0.12))
    table.insert(0, "shop", [f"shop {number}" for number in shop])
    return table
