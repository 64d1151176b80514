"""What the search for related rows finds, and what it costs.

python benchmarks/dependence.py FOLDER    how each of the folder's tables is split
python benchmarks/dependence.py --cost    its time, as a share of a default `knntune tune`
"""

import argparse
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np

from knntune.datasets.loading import load_dataset
from knntune.evaluation.dependence import Dependence, find_dependence
from knntune.evaluation.leaks import find_leaks
from knntune.tables.table_settings import TableSettings
from knntune.threads import count_threads

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from related import shuffled, visits, weak

TABLES = {
    "independent": weak,
    "named visits": lambda rng, rows: visits(rng, rows // 5, 5, name="S{}_{}".format),
    "near copies": lambda rng, rows: shuffled(visits(rng, rows // 4, 4, 0.01), rng),
}


def check(path: Path) -> tuple[Dependence, float]:
    table = load_dataset(path, TableSettings())
    start = perf_counter()
    found = find_dependence(table, threads=count_threads(-1))
    find_leaks(found.dataset)
    return found, perf_counter() - start


def show_costs(sizes: list[int]) -> None:
    print("| Table | Rows | Split by | Check | Whole run | Share |\n|---|---|---|---|---|---|")
    for rows in sizes:
        for name, draw in TABLES.items():
            with TemporaryDirectory() as folder:
                draw(np.random.default_rng(0), rows).to_parquet(path := Path(folder, "t.parquet"))
                start = perf_counter()
                subprocess.run(
                    ["knntune", "tune", path], cwd=folder, check=True, capture_output=True
                )
                whole, (found, seconds) = perf_counter() - start, check(path)
            figures = f"{seconds:.2f} s | {whole:.0f} s | {seconds / whole:.1%}"
            print(f"| {name} | {rows:,} | {found.by} | {figures} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--cost", action="store_true")
    parser.add_argument("--rows", type=int, nargs="+", default=[1000, 1_000_000])
    arguments = parser.parse_args()
    for path in sorted(arguments.folder.glob("*.csv*")) if arguments.folder else ():
        print(f"{path.name}: {check(path)[0].describe()}")
    if arguments.cost:
        show_costs(arguments.rows)


if __name__ == "__main__":
    main()
