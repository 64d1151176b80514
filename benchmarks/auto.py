"""How near `algorithm="auto"` comes to the best back end, and the scan to the arithmetic peak.

python benchmarks/auto.py TABLES
"""

import math
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numba
import numpy as np

from knntune import kneighbors
from knntune.neighbors.index import ALGORITHMS, Index
from knntune.neighbors.records import aligned
from knntune.neighbors.simd import full, load, pair_products, repeat, total, view
from search import QUERIES, shapes
from timing import best_time, read_table

HOPELESS = 3  # A back end this many times slower than the best is timed once.


def more_shapes(tables: Path) -> Iterator[tuple[str, np.ndarray, np.ndarray, int]]:
    """Shapes near the border between tree and scan."""
    rng = np.random.default_rng(1)
    for rows, columns, k in [(5_000, 2, 9), (20_000, 6, 15), (100_000, 8, 5), (100_000, 10, 101)]:
        points = rng.normal(size=(rows + QUERIES, columns))
        yield f"{rows:,} x {columns}, k={k}", points[QUERIES:], points[:QUERIES], k
    for name in ("mammography", "page_blocks", "pendigits"):
        points = rng.permutation(read_table(tables, name)[0].to_numpy(float)).copy(order="C")
        yield f"{name}, k=15", points[QUERIES:], points[:QUERIES], 15


def compare(tables: Path) -> None:
    overheads = []
    for name, references, queries, k in [*shapes(tables), *more_shapes(tables)]:
        for p in (1, 2, math.inf, 1.5):
            search = partial(kneighbors, references, queries if p != 1.5 else queries[:400], k, p)
            times = dict.fromkeys(ALGORITHMS, math.inf)
            for _ in range(3):  # In turns, so that a slow moment hits all alike.
                for algorithm, seconds in times.items():
                    if not HOPELESS * min(times.values()) < seconds < math.inf:
                        took = best_time(partial(search, algorithm=algorithm), 0.04, pause=0)
                        times[algorithm] = min(seconds, took)
            overheads.append(times["auto"] / min(times[a] for a in ALGORITHMS if a != "auto"))
            shown = (f"{algorithm} {seconds * 1e3:.1f}" for algorithm, seconds in times.items())
            print(f"{name}, p={p}:", *shown, f"ms: {overheads[-1]:.2f}", flush=True)
    within = sum(overhead <= 1.2 for overhead in overheads)
    print(f"Within 20% of the best in {within} of {len(overheads)}; worst {max(overheads):.2f}.")


@numba.njit
def multiply_only(words: np.ndarray, rounds: int) -> int:
    """The integer screen's arithmetic and nothing else, on data that stays in the nearest cache."""
    a = b = c = d = full(np.int32(0), 16)
    for _ in range(rounds):
        for w in range(0, len(words), 16):
            rows = view(load(words, w, 16), np.int16)
            a += pair_products(rows, view(repeat(words, w, 16), np.int16))
            b += pair_products(rows, view(repeat(words, w + 1, 16), np.int16))
            c += pair_products(rows, view(repeat(words, w + 2, 16), np.int16))
            d += pair_products(rows, view(repeat(words, w + 3, 16), np.int16))
    return total((a * b) | (c * d))


def peak() -> None:
    words, rounds, rng = aligned(4096), 20_000, np.random.default_rng(0)
    multiply_only(words, 1)
    most = 8 * len(words) * rounds / best_time(lambda: multiply_only(words, rounds))
    print(f"Peak of one core: {most / 1e9:.0f} billion 16-bit multiply-adds a second.")
    for rows, columns in [(20_000, 16), (10_000, 64), (5_000, 784)]:
        points = rng.normal(size=(rows, columns))
        index = Index(points, algorithm="brute")
        seconds = best_time(partial(index.search, rng.normal(size=(QUERIES, columns)), 1))
        print(f"{rows:,} x {columns}, p=2, k=1: {points.size * QUERIES / seconds / most:.0%} of it")


if __name__ == "__main__":
    peak()
    compare(Path(sys.argv[1]))
