"""`kneighbors` beside the fastest exact search of each cell, with index building counted.

    python benchmarks/search.py TABLES [--vectors FILE] [--only TEXT] [--p P] [--plot FILE]

TABLES is a folder with letter, shuttle and zip as .csv.gz. The vectors are banking77_minilm.npz,
whose rows are all searched against all, at p = 2. It needs the `peers` extra. Each setting
of each peer gets a pilot on a few queries, and the most promising are then timed on all of them.
A cell has 2,000 queries, or fewer where even the fastest peer would need over two seconds.
"""

import argparse
import math
import time
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from llvmlite.binding import get_host_cpu_features
from matplotlib.figure import Figure
from scipy.spatial.distance import cdist

from knntune import kneighbors
from peers import peers
from timing import best_time, read_table

POWERS = (1, 2, math.inf, 1.5, 2.7)
VECTOR_FEATURES = ("avx2", "fma", "avxvnni", "avx512f", "avx512vnni", "neon", "sve")
SYNTHETIC = {
    (2_000, 16): (5,),
    (20_000, 16): (1, 141),
    (200_000, 3): (5, 447),
    (200_000, 16): (447,),
    (10_000, 64): (101,),
    (5_000, 784): (71,),
}
QUERIES, FEWEST_QUERIES, SECONDS, CHECKED = 2000, 200, 2.0, 8


def shapes(tables: Path) -> Iterator[tuple[str, np.ndarray, np.ndarray, int]]:
    rng = np.random.default_rng(0)
    for (rows, columns), ks in SYNTHETIC.items():
        points = rng.normal(size=(rows + QUERIES, columns))
        for k in ks:
            yield f"{rows:,} x {columns}, k={k}", points[QUERIES:], points[:QUERIES], k
    for name in ("letter", "shuttle", "zip"):
        points = rng.permutation(read_table(tables, name)[0].to_numpy(float)).copy(order="C")
        k = math.isqrt(len(points) - QUERIES)
        yield f"{name}, k={k}", points[QUERIES:], points[:QUERIES], k


def pilot(search, references: np.ndarray, queries: np.ndarray) -> float:
    """Projected seconds for all the queries, from runs of growing size."""
    seconds = {}
    for size in (8, 64, 512):
        start = time.perf_counter()
        search(references, queries[:size])
        seconds[size] = time.perf_counter() - start
        if size > 8 and seconds[size] > 0.15:
            break
    each = max(seconds[size] - seconds[size // 8], 0) / (size - size // 8)
    return seconds[size] + each * (len(queries) - size)


def race(references: np.ndarray, queries: np.ndarray, k: int, p: float) -> dict[str, object]:
    field = []
    for name, precision, search in peers(references.shape[1], k, p):
        rows, points = references.astype(precision), queries.astype(precision)
        field.append((pilot(search, rows, points), name, search, rows, points))
    field.sort(key=lambda entry: entry[0])
    count = int(np.clip(len(queries) * SECONDS / field[0][0], FEWEST_QUERIES, len(queries)))
    # A pilot overrates the cost of a peer that needs many queries to reach its speed.
    finalists = [entry for entry in field if entry[0] <= max(1.5 * field[0][0], 0.5)]
    ours = partial(kneighbors, references, queries[:count], k, p)
    check(references, queries, p, *ours())
    before = best_time(ours)
    theirs, peer = min(
        (best_time(partial(search, rows, points[:count]), budget=0.3), name)
        for _, name, search, rows, points in finalists
    )
    seconds = min(before, best_time(ours, budget=0.2))
    return {"queries": count, "peer": peer, "ms": seconds * 1e3, "ratio": theirs / seconds}


def check(references, queries, p, distances, indices) -> None:
    metric = {"metric": "chebyshev"} if p == math.inf else {"metric": "minkowski", "p": p}
    everything = cdist(queries[:CHECKED], references, **metric)
    for found in (np.sort(everything), np.take_along_axis(everything, indices[:CHECKED], 1)):
        np.testing.assert_allclose(distances[:CHECKED], found[:, : indices.shape[1]], rtol=1e-12)


def plot(results: pd.DataFrame, path: Path) -> None:
    figure = Figure(figsize=(8, 4.5), layout="constrained")
    axes = figure.subplots()
    for (p, cells), marker in zip(results.groupby("p", sort=False), "osD^v", strict=True):
        axes.scatter(cells["ratio"], cells["shape"], label=f"p = {p:g}", marker=marker, zorder=3)
    axes.axvline(1, color="black")
    axes.axvline(2, color="grey", linestyle=":")
    axes.set(xscale="log", xlabel="Speed of knntune over the fastest peer")
    axes.set_xticks(ticks := [1, 2, 4, 8, 16, 32, 64], [f"{tick}×" for tick in ticks])
    axes.invert_yaxis()
    axes.grid(axis="y", alpha=0.3)
    figure.legend(loc="outside upper center", ncols=5, frameon=False)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path)
    parser.add_argument("--only", default="", help="only the shapes whose name has this text")
    parser.add_argument("--p", type=float, action="append", help="only this p")
    parser.add_argument("--vectors", type=Path)
    parser.add_argument("--plot", type=Path)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    cells = []

    def run(name, references, queries, k, p) -> dict[str, object]:
        cell = {"shape": name, "p": p, **race(references, queries, k, p)}
        print(*(f"{v:.2f}" if isinstance(v, float) else v for v in cell.values()), flush=True)
        return cell

    print("Vector instructions:", *(f for f in VECTOR_FEATURES if get_host_cpu_features().get(f)))
    if args.vectors:
        with np.load(args.vectors) as parts:
            points = np.vstack([parts["train"], parts["test"]]).astype(float)
        for k in (5, 101):
            run(f"MiniLM, k={k}", points, points, k, 2)
    for name, *shape in shapes(args.tables):
        cells += [run(name, *shape, p) for p in args.p or POWERS if args.only in name]
    results = pd.DataFrame(cells)
    print(results.pivot_table("ratio", "shape", "p", sort=False).round(1).to_string())
    mean, least = np.exp(np.log(results["ratio"]).mean()), results["ratio"].min()
    print(f"Geometric mean {mean:.1f} times the fastest peer; least {least:.2f}.")
    if args.plot:
        plot(results, args.plot)


if __name__ == "__main__":
    main()
